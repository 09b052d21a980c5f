"""The primary publishes snapshot files, and read replicas download and serve them. It runs in the front process."""
