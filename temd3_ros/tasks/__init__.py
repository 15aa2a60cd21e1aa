"""Gymnasium tasks and what is known about them, in plain numpy."""
