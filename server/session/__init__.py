"""A logged-in connection: its statements, transactions, settings and portals."""
