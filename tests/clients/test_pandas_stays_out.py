import datetime

import psutil


def test_server_does_not_import_pandas_because_it_is_installed(server, owner):
    """Arrow and DuckDB look for it by themselves, at a cost in memory and time for each process."""
    url = owner.value("CREATE SHARE everything (ACCESS ORGANIZATION)")
    with owner.cursor().copy("COPY orders (id, amount, order_date) FROM STDIN") as copy:
        copy.write_row([15, 1.5, "2026-01-01"])
    omar = server.connect("omar")
    omar.execute(f"CREATE DATABASE mine; USE mine; ATTACH '{url}'; CREATE TABLE copied AS FROM everything.events")
    for sql in ("SHOW ALL", "FROM pg_class", "FROM everything.orders, copied, range(1000)"):
        assert omar.rows(sql)
    assert omar.rows("SELECT %s, %s, %s", [1.5, [datetime.date.today()], b"x"])
    processes = [psutil.Process(server.process.pid), *server.engines().values()]
    assert [part.path for process in processes for part in process.memory_maps() if "pandas" in part.path] == []
