"""Answers from the log: what an agent had, what went wrong, why, and the way back."""
