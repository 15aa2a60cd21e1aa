"""Runs drawn into one self-contained page."""
