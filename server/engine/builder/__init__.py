"""Runs a builder's own SQL on their own databases. It does not pass the gate."""
