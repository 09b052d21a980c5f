import os
import stat
import subprocess
import sys

import pytest

from catalog.errors import SetupError
from catalog.folder.layout import DataFolder
from catalog.store.store import Store


def test_only_the_servers_user_can_read_anything(tmp_path):
    path = tmp_path / "data"
    path.mkdir(0o755)
    with DataFolder(path) as folder, Store(folder.catalog_file) as store:
        with store.write() as catalog:
            catalog.users.create("ana")
        made = [folder.files("ana"), folder.databases("1"), folder.snapshots("1"), folder.scratch("1")]
        modes = {entry: stat.S_IMODE(entry.stat().st_mode) for entry in (path, *path.rglob("*"))}
    assert {*made, path / "catalog.sqlite-wal", path / "catalog.sqlite-shm"} <= modes.keys()
    assert modes == {entry: 0o700 if entry.is_dir() else 0o600 for entry in modes}


def test_paths_are_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with DataFolder("new/data") as folder:
        assert folder.files("ana@acme.com") == tmp_path / "new/data/files/ana@acme.com"


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "/etc"])
def test_a_name_cannot_lead_out_of_its_area(tmp_path, name):
    with DataFolder(tmp_path) as folder, pytest.raises(ValueError, match="one folder"):
        folder.files(name)


def test_second_server_is_refused_until_the_first_closes(tmp_path):
    with DataFolder(tmp_path):
        for _ in range(2):
            with pytest.raises(SetupError, match="in use"):
                DataFolder(tmp_path)
    DataFolder(tmp_path).close()


def test_children_of_a_dead_server_do_not_keep_the_lock(tmp_path):
    script = """
import os, subprocess, sys
from catalog.folder.layout import DataFolder
folder = DataFolder(sys.argv[1])
subprocess.Popen([sys.executable, "-c", "import sys; print(flush=True); sys.stdin.read()"], close_fds=False)
if os.fork() == 0:
    print(flush=True)
    sys.stdin.read()
os._exit(0)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout.read(2) == b"\n\n"
        assert server.wait() == 0
        DataFolder(tmp_path).close()


def test_someone_elses_folder_is_refused_untouched(tmp_path):
    (tmp_path / "thesis.txt").touch()
    tmp_path.chmod(0o755)
    with pytest.raises(SetupError, match="not a duckshare data folder"):
        DataFolder(tmp_path)
    assert os.listdir(tmp_path) == ["thesis.txt"]
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_fresh_volume_counts_as_empty(tmp_path):
    (tmp_path / "lost+found").mkdir()
    with DataFolder(tmp_path):
        assert (tmp_path / "files").is_dir()


def test_databases_without_their_catalog_are_refused(tmp_path):
    with DataFolder(tmp_path) as folder:
        (folder.databases("1") / "sales.duckdb").touch()
    with pytest.raises(SetupError, match=r"catalog\.sqlite is missing"):
        DataFolder(tmp_path)


@pytest.mark.parametrize(("path", "cause"), [("file", "is not a folder"), ("file/data", "Not a directory")])
def test_a_file_in_the_way_is_named(tmp_path, path, cause):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match=cause):
        DataFolder(tmp_path / path)


def test_unwritable_folder_is_one_clear_error(tmp_path):
    # Root writes anywhere, so the child gives that up.
    script = """
import os, sys
from catalog.folder.layout import DataFolder
if os.geteuid() == 0:
    os.setuid(65534)
DataFolder(sys.argv[1])
"""
    tmp_path.chmod(0o555)
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert f"SetupError: cannot write to the data folder {tmp_path}: Permission denied" in ended.stderr
