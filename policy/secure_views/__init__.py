"""Trusted: compiles the body of a secure view into SQL that DuckDB runs."""
