"""The statements that the server runs itself: accounts, databases and shares."""
