"""Topics, services and actions, turned into plain values."""
