"""Holds compiled shares, queries, slices and snapshots. The promise in docs/security.md rests on this folder."""
