import shutil
from pathlib import Path

import psycopg
import pytest

from tests.support.command import refusal, succeed
from tests.support.harness import Server
from tests.support.postgres_server import new_database

pytestmark = pytest.mark.system

SERVE = ("serve", "--port", 0, "--http-port", 0)


def check_sample(server, url, token):
    assert server.connect("maria", "live", password=token).rows("FROM orders ORDER BY id") == [(1, "45"), (3, "11")]
    assert server.connect("gus", url).value("SELECT count(*) FROM orders") == 2
    assert server.connect("olivia").value("SELECT count(*) FROM md_information_schema.access_history") >= 3


@pytest.fixture
def moved(postgres, tmp_path):
    """Moves the catalog of a sample folder of an earlier format. `before` is a copy from before the move."""
    shutil.unpack_archive(Path(__file__).with_name("formats") / "0002.tar.xz", tmp_path)
    shutil.copytree(tmp_path / "data", tmp_path / "before")
    server = Server(tmp_path, catalog_url=new_database(postgres))
    succeed("move-catalog", "--data-dir", server.data_dir, "--catalog-url", server.settings["catalog_url"])
    yield server
    if server.process:
        server.stop()


def test_catalog_moves_whole_and_is_backed_up_and_rescued_there(moved, tmp_path):
    secrets, there = (
        (tmp_path / "secrets").read_text().split(),
        {"DUCKSHARE_CATALOG_URL": moved.settings["catalog_url"]},
    )
    check_sample(moved.start(), *secrets)
    password = succeed("reset-password", "--data-dir", moved.data_dir, **there).split()[-1]
    assert "give --catalog-url" in refusal("backup", tmp_path / "backup", "--data-dir", moved.data_dir)
    succeed("backup", tmp_path / "backup", "--data-dir", moved.data_dir, **there)
    (tmp_path / "restored").mkdir()
    restored = Server(tmp_path / "restored")
    succeed("restore", tmp_path / "backup", "--data-dir", restored.data_dir)
    try:
        check_sample(restored.start(), *secrets)
        assert restored.connect("admin", password=password).value("SELECT 1") == 1
    finally:
        restored.stop()


def test_folder_and_catalog_that_do_not_belong_together_are_refused(postgres, moved, tmp_path):
    url, data = moved.settings["catalog_url"], moved.data_dir
    moved.start().connect("olivia").execute("CREATE DATABASE later")
    moved.stop()
    databases = sorted(data.glob("databases/*/*"))
    assert "give --catalog-url" in refusal(*SERVE, "--data-dir", data)
    with psycopg.connect(wrong_url := new_database(postgres)) as wrong:
        assert "does not belong" in refusal(*SERVE, "--data-dir", data, "--catalog-url", wrong_url)
        assert wrong.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount == 0
    assert "does not belong" in refusal(*SERVE, "--data-dir", tmp_path / "new", "--catalog-url", url)
    assert "move-catalog` first" in refusal(*SERVE, "--data-dir", tmp_path / "before", "--catalog-url", url)
    assert "a catalog already" in refusal("move-catalog", "--data-dir", tmp_path / "before", "--catalog-url", url)
    as_replica = ("--replica", "--catalog-url", url, "--snapshot-url", tmp_path)
    assert "a primary's data folder" in refusal(*SERVE, "--data-dir", data, *as_replica)
    with psycopg.connect(url) as older:
        older.execute(
            "DELETE FROM databases WHERE name = 'later'; UPDATE catalog_state SET generation = generation - 1"
        )
    assert "older than the data folder" in refusal(*SERVE, "--data-dir", data, "--catalog-url", url)
    assert "older than the data folder" in refusal("backup", tmp_path / "b", "--data-dir", data, "--catalog-url", url)
    assert sorted(data.glob("databases/*/*")) == databases
