"""Copying a whole server, running or not, and filling a folder from the copy."""
