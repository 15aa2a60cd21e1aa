"""The arm, its bench and the part, as data."""
