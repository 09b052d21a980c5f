"""Compiles the body of a secure view into SQL. The promise in docs/security.md rests on this folder."""
