"""What the other packages share: errors, settings, storage and plain values."""
