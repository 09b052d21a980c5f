"""The database files that an engine has open."""
