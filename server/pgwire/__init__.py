"""Version 3 of the PostgreSQL protocol, in the front process. `session.py` adapts `server.session` to it."""
