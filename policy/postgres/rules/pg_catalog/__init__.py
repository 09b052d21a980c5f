"""The rules for the types and columns that only the system catalog of PostgreSQL has."""
