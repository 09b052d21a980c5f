"""Keeps track of the database files that an engine has open, and of the disk space that they take."""
