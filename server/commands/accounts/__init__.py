"""The statements about users, roles and tokens. They run in the front process."""
