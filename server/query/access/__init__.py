"""Decides which databases and shares a session has. The promise in docs/security.md rests on this folder."""
