"""The rows of each relation. A relation with no entry here has its columns and no rows."""
