"""The records of who read a share, and of who changed what it exposes."""
