"""Trusted: the path of a reader's statement."""
