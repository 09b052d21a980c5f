"""A data folder of each format, as a server of that format left it, opens whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from catalog.store import migrations
from tests.support.command import refusal
from tests.support.harness import Server

FORMATS = sorted(file.name[:4] for file in Path(migrations.__file__).with_name("versions").glob("0*.py"))


def unpack(version, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{version}.tar.xz"), folder)
    return (folder / "secrets").read_text().split()


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.slow
def test_folder_of_each_format_opens_whole(tmp_path, version):
    url, token = unpack(version, tmp_path)
    server = Server(tmp_path, history_days=36_500).start()
    try:
        olivia, maria = server.connect("olivia", "shop"), server.connect("maria", "live", password=token)
        assert olivia.value("SELECT count(*) FROM 'orders.csv'") == 2
        if version > "0001":
            history = "SELECT query_text FROM md_information_schema.access_history WHERE policy_version > 0"
            assert olivia.column(history) == ["FROM orders"]
            assert maria.value("SELECT current_attribute('region')") == "EU"
        assert maria.rows("SHOW LIMITS OF USER maria") == [("max_rows", 1000, "sales")] * (version > "0003")
        readers = "SELECT exposure FROM (SHOW READERS ON SHARE {}) WHERE user_name = %s AND column_name = 'ssn'"
        assert olivia.value(readers.format("live"), ["maria"]) == "masked"
        if version > "0008":
            finn, changes = server.connect("finn"), "md_information_schema.policy_history WHERE share_name = 'gone'"
            times = finn.column(f"SELECT ts FROM {changes} AND action IN ('GRANT', 'EDIT MACRO') ORDER BY ts")
            assert [finn.value(readers.format(f"gone AS OF '{ts}'"), ["gus"]) for ts in times] == ["visible", "masked"]
            reads = "md_information_schema.access_history WHERE user_name = 'maria'"
            assert finn.value(f"SELECT arg_min(masked_columns, ts) FROM {reads}") == ["main.orders.ssn"]
            assert server.connect("omar", "mine").rows("FROM saved") == [(2, "US")]
            saved = httpx.get(
                f"http://127.0.0.1:{server.http_port}/api/v1/saved-queries",
                headers={"Authorization": f"Bearer {token}"},
            )
            assert "FROM orders" in saved.text
        assert maria.rows("FROM orders ORDER BY id") == [(1, "45"), (3, "11")]
        assert maria.error("FROM payroll").sqlstate == "42P01"
        assert server.connect("gus", url).column("SELECT id FROM orders ORDER BY id") == [1, 2]
        if version > "0004":
            finn = server.connect("finn", "ruled")
            assert (finn.column("SHOW TABLES"), finn.rows("FROM orders")) == (["orders", "payroll"], [(2, "US")])
        if version > "0005":
            assert server.connect("omar", "live", options="-c role=maria").column("SELECT id FROM orders") == [1, 3]
        links = [row[:3] for row in server.connect("admin").rows("SHOW LINKED USERS")]
        assert links == [("lee", "https://id.example", "7")] * (version > "0006")
        if version > "0007":
            shutil.rmtree(server.files("olivia") / "export" / "region=EU")
            assert len(olivia.rows("FROM lake.export")) == 3
            olivia.execute("REFRESH DATABASE lake")
            assert olivia.column("SELECT id FROM lake.export") == [2]
        olivia.execute(
            "CREATE SCHEMA later; ALTER SHARE live SET INCLUDE_PATTERN 'later.*'; CREATE TABLE later.t (n INT)"
        )
        assert [row[1:3] for row in olivia.rows("CHECK SHARE live") if "later" in row[2]] == [
            ("new_raw_table", "later.t")
        ]
    finally:
        server.stop()


@pytest.mark.slow
def test_folder_of_a_newer_format_is_refused_untouched(tmp_path):
    def state():
        paths = (tmp_path / "data", *(tmp_path / "data").rglob("*"))
        return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in paths}

    unpack(FORMATS[-1], tmp_path)
    with closing(sqlite3.connect(tmp_path / "data" / "catalog.sqlite", isolation_level=None)) as catalog:
        catalog.execute("UPDATE alembic_version SET version_num = '9999'")
    (tmp_path / "data" / "scratch").rmdir()
    before = state()
    for command in (["serve", "--port", 0, "--http-port", 0], ["backup", tmp_path / "backup"]):
        assert "format 9999, which is newer" in refusal(*command, "--data-dir", tmp_path / "data")
    assert state() == before
