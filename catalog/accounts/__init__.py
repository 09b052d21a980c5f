"""Users, roles and tokens, as the catalog keeps them."""
