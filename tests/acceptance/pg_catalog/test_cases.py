"""The queries of `cases/postgres/`, which the unit tests run in process, give the same results through a server."""

from tests.support.case_file import read_results, shown
from tests.support.sampling import sample_of


def test_server_gives_the_same_results(server):
    """The rewriter and the gate must take all that the translator writes."""
    maria = server.connect("maria")
    maria.execute("SET dialect = 'postgres'")
    for place, sql, result in sample_of(read_results("postgres")):
        if not place.startswith("catalog"):
            assert shown(maria.rows(sql)) == result, place


def test_keywords_without_brackets_follow_the_session(server, owner):
    owner.execute('CREATE SCHEMA "a.b""É"; CREATE SHARE s (ACCESS ORGANIZATION)')
    maria, query = server.connect("maria", "s"), "SELECT current_catalog, current_schema, current_role"
    assert maria.rows(query) == [("s", "main", "maria")]
    maria.execute('SET search_path = "$user", "a.b""É"')
    assert maria.rows(query) == [("s", 'a.b"É', "maria")]
