"""Logging, set up alike in the front process and in each engine."""

import logging


def configure_logging() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # sqlglot logs the SQL that it cannot parse, which may hold anything.
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL + 1)
    logging.getLogger("alembic").setLevel(logging.WARNING)
