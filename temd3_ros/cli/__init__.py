"""The `temd3` command."""
