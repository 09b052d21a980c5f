"""Alembic's scripts. A revision is a format version of the data folder, and never changes once it is released."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect

from catalog.errors import SetupError


def _config() -> Config:
    config = Config()
    # Alembic reads the option through configparser, where a percent sign starts a substitution.
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def current_format() -> str | None:
    return ScriptDirectory.from_config(_config()).get_current_head()


def needs_upgrade(connection: Connection, location: str) -> bool:
    """Checks the format without writing. Raises SetupError for a catalog that this version cannot upgrade."""
    found = MigrationContext.configure(connection).get_current_revision()
    scripts = ScriptDirectory.from_config(_config())
    if found is None:
        if inspect(connection).get_table_names():
            raise SetupError(f"{location} is not a duckshare catalog")
    elif found not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(
            f"{location} has format {found}, which is newer than this version's {scripts.get_current_head()}: "
            "upgrade duckshare"
        )
    return found != scripts.get_current_head()


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's transaction, so an upgrade that is cut short leaves the old format whole."""
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
