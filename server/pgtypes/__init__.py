"""Writes results and reads parameters of every DuckDB type, in the text and binary forms of the Postgres wire."""
