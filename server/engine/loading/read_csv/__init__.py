"""Checks that a builder's `read_csv` stores what the file holds."""
