"""What any goal task reveals about itself, for shaping its rewards."""
