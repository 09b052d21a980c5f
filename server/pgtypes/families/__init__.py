"""One file for each family of types, with its text and binary forms."""
