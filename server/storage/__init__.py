"""Database files, as the front process makes, copies and removes them."""
