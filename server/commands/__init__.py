"""The statements that the front process runs itself: those on accounts, databases and shares."""
