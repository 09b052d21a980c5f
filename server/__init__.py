"""What runs: the wire, sessions, engines, the catalog that clients browse, and the command line."""
