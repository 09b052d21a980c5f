"""Databases, shares, grants and their histories, as the catalog store keeps them."""
