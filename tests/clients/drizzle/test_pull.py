"""drizzle-kit writes the same schema from a share as from a PostgreSQL that holds just what the share exposes."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

PROGRAM = Path(__file__).with_name("node_modules") / "drizzle-kit" / "bin.cjs"


def pull(endpoint, folder):
    """Returns drizzle-kit's own record of what it found."""
    folder.mkdir()
    settings = {"dialect": "postgresql", "schemaFilter": ["main", "reporting"], "dbCredentials": {"url": endpoint.url}}
    (folder / "drizzle.config.json").write_text(json.dumps(settings))
    finished = subprocess.run(["node", PROGRAM, "pull"], cwd=folder, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert 'main.table("products"' in (folder / "drizzle" / "schema.ts").read_text()
    return json.loads((folder / "drizzle" / "meta" / "0000_snapshot.json").read_text())


def test_pull_finds_what_the_share_exposes(shop_share, shop_twin, tmp_path):
    # PostgreSQL leaves a table's keys out of `information_schema` for whoever may only read it.
    ours, theirs = pull(shop_share, tmp_path / "share"), pull(replace(shop_twin, user="postgres"), tmp_path / "twin")
    assert set(ours["tables"]) == {"main.customers", "main.orders", "main.products", "main.stock"}
    assert ours["tables"]["main.stock"]["foreignKeys"]
    assert ours["tables"] == theirs["tables"]
    assert ours["views"]["reporting.prices"]["columns"] == theirs["views"]["reporting.prices"]["columns"]
