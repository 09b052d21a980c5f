"""Our own statements, parsed from tokens. `parse.parse_statement` is the way in."""
