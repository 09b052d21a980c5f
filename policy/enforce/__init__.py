"""Trusted: who may read a share, what it shows, and what may run on it."""
