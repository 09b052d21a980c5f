"""Users, roles and tokens, as the catalog store keeps them."""
