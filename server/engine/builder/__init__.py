"""A builder's own SQL on their own databases, which does not pass the gate."""
