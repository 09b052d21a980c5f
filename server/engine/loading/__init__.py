"""Loads rows from a client or a CSV file: right, or not at all, with the line and the cause."""
