"""The statements that make, change, check and list shares."""
