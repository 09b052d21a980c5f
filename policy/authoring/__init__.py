"""Writes, reads back and edits the definitions of shares, for the owner's statements and tools."""
