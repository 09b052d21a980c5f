"""Starts, watches and stops the engines. It runs in the front process."""
