"""The recorder on a real catalog, which the tests lock, or make reject rows."""

import json
import sqlite3
from contextlib import closing

import pytest

from catalog.records import Actor, now
from catalog.sharing.accesses import Access
from catalog.store import sqlite
from catalog.store.store import Store
from server.history import recorder as module
from server.history.backlog import Backlog
from server.history.json_lines import JsonLines
from server.history.recorder import Recorder
from tests.support.harness import wait_until


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
    monkeypatch.setattr(module, "_MAX_WAITING", 10)
    monkeypatch.setattr(module, "_CLOSE_SECONDS", 0)
    with Store(tmp_path / "catalog.sqlite") as opened:
        yield opened


@pytest.fixture
def outsider(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite", isolation_level=None)) as connection:
        yield connection


@pytest.fixture
def recording(store, tmp_path):
    return lambda lines=None: closing(Recorder(store, 90, Backlog(tmp_path / "backlog"), lines))


def access(text):
    names = {"owner_id": "o", "share_id": "s", "share_name": "s", "user_name": "maria"}
    return Access(ts=now(), query_text=str(text), client_address="::1", policy_version=1, **names)


def texts(outsider):
    return sorted(text for (text,) in outsider.execute("SELECT query_text FROM access_history"))


def test_a_full_queue_loses_no_row(recording, outsider):
    with recording() as recorder:
        for number in range(100, 135):
            recorder.record_access(access(number))
        assert len(texts(outsider)) >= 25
    assert texts(outsider) == list(map(str, range(100, 135)))


def test_rows_outlast_a_locked_catalog_and_a_stop(recording, outsider, tmp_path):
    outsider.execute("BEGIN IMMEDIATE")
    with recording() as recorder:
        recorder.record_access(cursor := access("cursor"))
        for number in range(100, 125):
            recorder.record_access(access(number))
        cursor.row_count = 7
        recorder.record_access(cursor)
        recorder.record_failed_login("a mistyped password", "::1")
    assert not any("mistyped" in file.read_text() for file in (tmp_path / "backlog").iterdir())
    outsider.execute("ROLLBACK")
    with recording():
        pass
    assert texts(outsider) == [*map(str, range(100, 125)), "cursor"]
    assert outsider.execute("SELECT sum(row_count) FROM access_history").fetchall() == [(7,)]
    assert outsider.execute("SELECT detail FROM policy_history").fetchall() == [("1 from ::1",)]
    assert not list((tmp_path / "backlog").iterdir())


def test_a_rejected_row_waits_for_the_next_start_and_holds_up_no_other(recording, outsider):
    rejection = "BEFORE INSERT ON access_history WHEN new.query_text = 'c' BEGIN SELECT raise(ABORT, 'no'); END"
    outsider.execute(f"CREATE TRIGGER rejects {rejection}")
    with recording() as recorder:
        for text in "abcde":
            recorder.record_access(access(text))
    assert texts(outsider) == list("abde")
    outsider.execute("DROP TRIGGER rejects")
    with recording():
        pass
    assert texts(outsider) == list("abcde")


def test_a_stop_records_a_statement_that_does_not_end(recording, outsider):
    class Stuck:
        started = float("inf")

        def record_unfinished(self, is_stopping):
            recorder.record_access(access(is_stopping))

    with recording() as recorder:
        recorder.running.add(Stuck())
    assert texts(outsider) == ["True"]


def test_the_log_has_a_change_only_once_it_is_committed(recording, store, tmp_path):
    with closing(JsonLines(tmp_path / "log")) as lines, recording(lines):
        with pytest.raises(KeyError), store.write() as catalog:
            catalog.history.record_change(None, "UNDONE", "")
            raise KeyError
        with store.write() as catalog:
            catalog.history.record_change(Actor("ana", "ana"), "DONE", "a\n\u2028\x1b[0m")
    [line] = (tmp_path / "log").read_text().splitlines()
    assert line.isprintable()
    assert json.loads(line).items() >= {"history": "policy", "action": "DONE", "detail": "a\n\u2028\x1b[0m"}.items()


def test_a_log_that_cannot_be_written_is_reported_and_catches_up(tmp_path, caplog):
    (folder := tmp_path / "logs").mkdir()
    with closing(JsonLines(folder / "log")) as lines:
        folder.rename(tmp_path / "gone")
        lines.add_accesses([access("a")])
        wait_until(lambda: "the history log could not be written" in caplog.text)
        lines.add_accesses([access("b")])
        folder.mkdir()
    assert [json.loads(line)["query_text"] for line in (folder / "log").read_text().splitlines()] == ["a", "b"]
