"""Plans and runs the statement of a reader. The promise in docs/security.md rests on this folder."""
