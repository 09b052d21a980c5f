"""The limits on a share's pattern and secure views, each at its last allowed value and one past it."""

import pytest

KIB = 1024


def body_of(size_bytes):
    """Pads with two-byte characters, since the limits count bytes."""
    room = size_bytes - len("SELECT 1 AS n /**/")
    return f"SELECT 1 AS n /*{'é' * (room // 2)}{'x' * (room % 2)}*/"


def add_views(bodies):
    return "ALTER SHARE s " + ", ".join(f"ADD OR REPLACE SECURE VIEW {n} AS ({body})" for n, body in bodies.items())


def assert_too_much(error, phrase):
    assert (error.sqlstate, phrase in str(error)) == ("54000", True), error


def test_pattern_may_have_16384_characters(owner):
    owner.execute('CREATE TABLE "é" (i INT)')
    longest = "é," * (16_384 // 2)
    owner.execute(f"CREATE SHARE s (INCLUDE_PATTERN '{longest}')")
    assert_too_much(owner.error(f"ALTER SHARE s SET INCLUDE_PATTERN '{longest}*'"), "INCLUDE_PATTERN is too long")
    assert_too_much(owner.error(f"CREATE SHARE t (INCLUDE_PATTERN '{longest}*')"), "INCLUDE_PATTERN is too long")
    assert owner.rows("SELECT name, list_distinct(include_pattern) FROM md_information_schema.owned_shares") == [
        ("s", ["é"])
    ]


@pytest.mark.slow
def test_share_may_have_100_secure_views(server, owner):
    owner.execute("CREATE SHARE s (ACCESS ORGANIZATION)")
    owner.execute(add_views({f"v{number}": f"SELECT {number} AS n" for number in range(100)}))
    assert_too_much(owner.error(add_views({"extra": "SELECT 1"})), "up to 100 secure views")
    views = ", ".join(f"SECURE VIEW v{number} AS (SELECT 1)" for number in range(101))
    assert_too_much(owner.error(f"CREATE SHARE t WITH {views}"), "up to 100 secure views")
    owner.execute(add_views({"v0": "SELECT -1 AS n", "extra": "SELECT 100 AS n"}) + ", DROP SECURE VIEW v1")
    assert len(owner.rows("SHOW SECURE VIEWS ON SHARE s")) == 100
    assert server.connect("maria", "s").rows("FROM v0, v99, extra") == [(-1, 99, 100)]


@pytest.mark.slow
def test_body_may_have_256_kib_and_all_bodies_4_mib(server, owner):
    owner.execute("CREATE SHARE s (ACCESS ORGANIZATION)")
    assert_too_much(owner.error(add_views({"v": body_of(256 * KIB + 1)})), "256 KiB")
    owner.execute(add_views({f"v{number}": body_of(256 * KIB) for number in range(16)}))
    assert_too_much(owner.error(add_views({"v0": body_of(256 * KIB - 99), "rest": body_of(100)})), "4 MiB")
    owner.execute(add_views({"v0": body_of(256 * KIB - 100), "rest": body_of(100)}))
    assert server.connect("maria", "s").rows("FROM v15, rest") == [(1, 1)]


def test_longest_pattern_list_can_be_written_out_and_run_again(owner):
    owner.execute(f"CREATE SHARE s (INCLUDE_PATTERN '{','.join(['orders'] * 2340)}')")
    owner.execute(owner.value("SHOW CREATE SHARE s"))
    assert owner.rows("LIST SHARES")[0][-1] == ["orders"] * 2340
