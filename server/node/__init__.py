"""Puts the parts of a running server together."""
