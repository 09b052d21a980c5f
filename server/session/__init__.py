"""A login's statements, transactions, settings and portals, whatever the protocol. It runs in the front process."""
