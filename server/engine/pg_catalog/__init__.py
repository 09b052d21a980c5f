"""Builds the system tables that clients browse, from only what a connection may see."""
