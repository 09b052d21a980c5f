"""Trusted: what confines an engine to its owner's folders."""
