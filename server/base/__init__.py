"""Settings, logging, metrics and TLS, for the front process and the engines. It imports nothing else of `server`."""
