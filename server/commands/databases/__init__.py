"""The statements that make, copy, replace and drop databases."""
