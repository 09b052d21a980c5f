"""The statements about users, roles and tokens."""
