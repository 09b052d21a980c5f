"""The messages between the front process and an engine, and the channel that carries them. Both processes use it."""
