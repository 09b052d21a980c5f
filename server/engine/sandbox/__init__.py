"""Confines an engine to its owner's folders. The promise in docs/security.md rests on this folder."""
