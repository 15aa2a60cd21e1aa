"""One guard to a file. Each either limits a motion, or raises GuardError."""
