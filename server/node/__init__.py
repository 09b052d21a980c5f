"""Puts the parts of the front process together, and starts and stops them."""
