"""Converge one home: observe, plan, apply."""
