"""The catalog that clients browse, built from what a connection may see."""
