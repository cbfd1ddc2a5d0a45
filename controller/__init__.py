"""Decide when to reconcile, and talk to the outside."""
