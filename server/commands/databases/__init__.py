"""The statements that make, copy, replace and drop databases. The front process runs them, with an engine's help."""
