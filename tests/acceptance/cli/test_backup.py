import os
import shutil
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from catalog.errors import SetupError
from catalog.folder.layout import RESTORING_FILE, DataFolder
from server.backup import folders
from server.backup.control_socket import SOCKET_FILE, HeldServer
from server.backup.restore import restore_backup
from server.backup.save import save_backup
from tests.support.command import succeed
from tests.support.harness import Server


@pytest.fixture(autouse=True)
def keep_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def backup(server, owner, tmp_path):
    save_backup(server.data_dir, tmp_path / "backup")
    return tmp_path / "backup"


@contextmanager
def transferring(connection):
    """Each commit keeps the sum of `balances` at 0."""
    connection.execute("CREATE TABLE balances AS SELECT 0 AS amount")
    done = threading.Event()

    def transfer():
        while not done.wait(0.02):
            connection.execute("BEGIN; INSERT INTO balances VALUES (5); INSERT INTO balances VALUES (-5); COMMIT")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(transfer)
        try:
            yield
        finally:
            done.set()
        running.result()


@contextmanager
def running(server):
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.mark.slow
def test_everything_comes_back_from_a_busy_server_and_from_a_killed_one(server, owner, tmp_path):
    url = owner.value("CREATE SHARE frozen (UPDATE MANUAL) WITH SECURE VIEW eu AS (FROM orders WHERE region = 'EU')")
    owner.execute("GRANT READ ON SHARE frozen TO maria; DELETE FROM orders")
    token = server.connect("maria").value("CREATE TOKEN laptop")
    (server.files("olivia") / "in").mkdir()
    (server.files("olivia") / "in" / "é.csv").write_text("n\n7\n")
    (server.files("olivia") / "link").symlink_to(tmp_path / "elsewhere")
    with transferring(owner):
        succeed("backup", tmp_path / "live", "--data-dir", server.data_dir)
    server.connect("maria").execute("DROP TOKEN laptop")

    second = Server(tmp_path / ("too long for the address of a socket " * 4))
    succeed("restore", tmp_path / "live", "--data-dir", second.data_dir)
    with running(second):
        second.connect("olivia", "acme_sales").execute("CREATE TABLE only_in_the_wal AS SELECT 1")
        assert stat.S_IMODE((second.data_dir / SOCKET_FILE).stat().st_mode) == 0o600
        HeldServer(second.data_dir).close()
        second.stop(signal.SIGKILL)
    save_backup(second.data_dir, tmp_path / "stopped")

    third = Server(tmp_path / "third")
    restore_backup(tmp_path / "stopped", third.data_dir)
    with running(third):
        olivia = third.connect("olivia", "acme_sales")
        assert olivia.rows("SELECT sum(amount), count(*) > 1 FROM balances") == [(0, True)]
        assert olivia.rows("FROM only_in_the_wal, 'in/é.csv'") == [(1, 7)]
        assert olivia.rows("FROM orders") == []
        assert third.connect("maria", url, token).column("SELECT id FROM eu ORDER BY id") == [10, 11, 12]
    assert (third.files("olivia") / "link").readlink() == tmp_path / "elsewhere"
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "live").rglob("*") if not path.is_symlink())


def test_commits_and_policy_wait_for_a_backup_but_not_for_a_dead_one(server, owner):
    [folder] = (path.parent for path in server.data_dir.glob("databases/*/*.duckdb"))
    writer, sharer = (server.connect("olivia", "acme_sales") for _ in range(2))
    with ThreadPoolExecutor() as pool:
        with closing(HeldServer(server.data_dir)) as held:
            pause = held.paused(folder.name)
            pause.__enter__()
            waiting = [pool.submit(writer.execute, "DELETE FROM orders"), pool.submit(sharer.execute, "CREATE SHARE s")]
            assert {owner.value("SELECT count(*) FROM orders") for _ in range(50)} == {5}
            assert not any(future.done() for future in waiting)
        assert [future.result().statusmessage for future in waiting] == ["DELETE 5", "CREATE SHARE"]


def test_pause_that_did_not_hold_fails_the_backup(server, owner):
    [folder] = (path.parent for path in server.data_dir.glob("databases/*/*.duckdb"))
    with pytest.raises(SetupError, match="cut short"), closing(HeldServer(server.data_dir)) as held:  # noqa: SIM117
        with held.paused(folder.name):
            engine = server.engines()["olivia"]
            engine.kill()
            engine.wait()
    assert owner.value("SELECT count(*) FROM orders") == 5


def test_unfinished_or_damaged_backup_is_refused(backup, tmp_path):
    def flip_a_byte(copy):
        [file] = copy.glob("contents/databases/*/*.duckdb")
        file.write_bytes(b"?" + file.read_bytes()[1:])

    damages = {
        "not a finished backup": lambda copy: (copy / "manifest.json").unlink(),
        "manifest.json is damaged": lambda copy: (copy / "manifest.json").write_text("{"),
        "catalog.sqlite is missing": lambda copy: (copy / "contents" / "catalog.sqlite").unlink(),
        "duckdb has changed": flip_a_byte,
    }
    for number, (fault, damage) in enumerate(damages.items()):
        damage(copy := shutil.copytree(backup, tmp_path / str(number)))
        with pytest.raises(SetupError, match=fault):
            restore_backup(copy, tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_nothing_is_overwritten(server, backup, tmp_path):
    with pytest.raises(SetupError, match="not an empty folder"):
        save_backup(server.data_dir, backup)
    with pytest.raises(SetupError, match="not an empty folder"):
        restore_backup(backup, server.data_dir)
    with pytest.raises(SetupError, match="inside the data folder"):
        save_backup(server.data_dir, server.files("olivia") / "backup")
    with pytest.raises(SetupError, match="not a duckshare data folder"):
        save_backup(tmp_path / "mistyped", tmp_path / "other")
    assert [path.name for path in tmp_path.iterdir()] == ["backup"]


def test_full_disk_leaves_an_empty_folder_and_a_crash_one_that_is_not_served(server, backup, tmp_path, monkeypatch):
    def fill_the_disk(source, target, advance):
        if target.exists():
            shutil.copytree(target, tmp_path / "crashed", dirs_exist_ok=True)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(folders, "copy_tree", fill_the_disk)
    with pytest.raises(SetupError, match="No space left"):
        restore_backup(backup, tmp_path / "data")
    assert (tmp_path / "crashed" / RESTORING_FILE).exists()
    with pytest.raises(SetupError, match="has not finished"):
        DataFolder(tmp_path / "crashed")

    with pytest.raises(SetupError, match="No space left"):
        save_backup(server.data_dir, tmp_path / "second")
    assert [*(tmp_path / "data").iterdir(), *(tmp_path / "second").iterdir()] == []
