"""Databases, shares, grants and their histories, as the catalog keeps them."""
