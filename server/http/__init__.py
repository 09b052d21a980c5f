"""The HTTP API, the console, and the health and metrics routes. It runs in the front process."""
