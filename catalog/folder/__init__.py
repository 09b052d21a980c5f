"""The data folder and where its files are."""
