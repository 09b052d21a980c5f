"""Read replicas: the primary publishes snapshots, and a replica serves them."""
