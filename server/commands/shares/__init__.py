"""The statements that make, change, check and list shares. The front process runs them, with an engine's help."""
