"""Runs SQL as a user, whatever the protocol. It runs in the front process."""
