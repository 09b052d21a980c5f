"""Copies, imports and replaces whole databases."""
