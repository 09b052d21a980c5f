"""Earlier states of accounts, shares and definitions, from which an audit works out who could read what."""
