"""What both processes use. It imports nothing else of `server`."""
