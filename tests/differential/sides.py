"""The two servers, with the same rows. Ours is read through a share, as a BI tool would read it."""

import random

import psycopg

from tests.differential import rows
from tests.differential.compare import Tally, ask
from tests.differential.generate import ZONES, statement
from tests.support.postgres_server import new_database

SHARE = "CREATE SHARE alike FROM alike_rows (ACCESS ORGANIZATION) WITH SECURE VIEW REPLACES k AS (FROM k WHERE true)"


class Sides:
    def __init__(self, server, postgres):
        # Text sorts by code point here, and letters beyond ASCII have their cases.
        url = new_database(postgres, "TEMPLATE template0 LC_COLLATE 'C' LC_CTYPE 'C.UTF-8'")
        self.judges = {
            zone: psycopg.connect(url, autocommit=True, options=f"-c TimeZone={zone} -c jit=off") for zone in ZONES
        }
        self.judges["UTC"].execute(rows.script(is_postgres=True))
        owner = server.connect("olivia")
        owner.execute("CREATE DATABASE alike_rows; USE alike_rows")
        owner.execute(rows.script(is_postgres=False))
        owner.execute(SHARE)
        options = "-c dialect=postgres -c TimeZone={}".format
        self.readers = {zone: server.connect("maria", "alike", options=options(zone)) for zone in ZONES}

    def answers(self, sql, zone="UTC"):
        return ask(self.judges[zone], sql), ask(self.readers[zone], sql)

    def compare(self, seed, count):
        chance, tally = random.Random(seed), Tally()
        for _ in range(count):
            tried = statement(chance)
            tally.add(tried, *self.answers(tried.sql, tried.zone))
        return tally

    def close(self):
        for connection in self.judges.values():
            connection.close()
