"""Plugins that are added one by one, from a folder or a git repository."""
