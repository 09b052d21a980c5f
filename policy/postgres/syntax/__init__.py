"""Reads a statement into a tree, and writes back only what the rules have changed in it."""
