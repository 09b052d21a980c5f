"""Finds and replaces the names in a statement. It is not trusted, because the gate checks its output."""
