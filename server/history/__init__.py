"""Records who read a share, and who changed what it exposes. It runs in the front process."""
