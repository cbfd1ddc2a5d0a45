"""Scripted starts: the real engine, in a scratch folder, on a virtual clock."""
