"""What exists: accounts, roles, databases, shares, grants and snapshots, and the store that keeps them."""
