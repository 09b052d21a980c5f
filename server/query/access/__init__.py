"""Decides which databases and shares a session has, in the front process. docs/security.md rests on this folder."""
