"""Makes, copies and removes database files and snapshot files. It runs in the front process."""
