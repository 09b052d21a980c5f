"""One rule a file. Each changes a tree in place, and `policy.postgres.translate` lists them in order."""
