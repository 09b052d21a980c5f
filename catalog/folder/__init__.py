"""The data folder: where its files are, and which catalog store it belongs to."""
