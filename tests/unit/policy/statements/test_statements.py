"""One table of statements and one of mistakes. The properties below them run over the first."""

from dataclasses import fields, replace
from datetime import timedelta
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.errors import StatementError
from policy.sql.tokenizer import StatementText, TokenKind, split_statements
from policy.statements import accounts, copying, cursors, databases, policies, session, shares, sources, transactions
from policy.statements.parse import Statement, parse_statement
from policy.statements.settings import Reset, Set, Show
from policy.statements.sql import Sql
from policy.statements.transactions import TransactionModes
from tests.support.sampling import examples

ANN, HR = accounts.Grantee("USER", "ann"), accounts.Grantee("ROLE", "hr")
ORDERS = shares.SecureViewClause("main", "orders", True, "SELECT (1), ')'")
EU = shares.SecureViewClause("r", "E.U", False, "SELECT 2")
TABLE = copying.CopyTable(("t",))

ACCOUNTS = {
    "CREATE USER ann": accounts.CreateUser("ann"),
    "CREATE USER IF NOT EXISTS \"A b\" WITH GUEST EMAIL 'A@x' PASSWORD $$p'$$": accounts.CreateUser(
        "A b", True, "p'", "A@x", True
    ),
    "CREATE SERVICE ACCOUNT IF NOT EXISTS etl GUEST": accounts.CreateServiceAccount("etl", True, True),
    "ALTER USER ann WITH ENCRYPTED PASSWORD 'p' EMAIL 'e'": accounts.AlterUser("ann", "p", "e"),
    "ALTER USER ann DISABLE": accounts.AlterUser("ann", disabled=True),
    "ALTER USER ann ENABLE": accounts.AlterUser("ann", disabled=False),
    "ALTER USER ann SET dialect = 'Postgres'": accounts.SetUserDialect("ann", "postgres"),
    "ALTER USER ann SET dialect TO duckdb": accounts.SetUserDialect("ann", "duckdb"),
    "ALTER USER ann RESET dialect": accounts.SetUserDialect("ann", None),
    "ALTER USER ann SET ATTRIBUTE tenant = 'Acme'": accounts.SetUserAttribute("ann", "tenant", "Acme"),
    "ALTER USER ann RESET ATTRIBUTE tenant": accounts.SetUserAttribute("ann", "tenant", None),
    "ALTER ROLE r SET LIMIT max_rows = 5": accounts.SetLimit(accounts.Grantee("ROLE", "r"), "max_rows", 5),
    "SHOW LIMITS OF USER u": accounts.ShowLimits(accounts.Grantee("USER", "u")),
    "SHOW ATTRIBUTES OF USER ann": accounts.ShowAttributes("ann"),
    "DROP USER IF EXISTS ann": accounts.DropUser("ann", True),
    "DROP SERVICE ACCOUNT etl": accounts.DropUser("etl", service_account=True),
    "SHOW USERS": accounts.ShowUsers(),
    "ALTER USER ann LINK ISSUER 'https://Id' SUBJECT 'A1'": accounts.LinkUser("ann", "https://Id", "A1"),
    "ALTER USER ann UNLINK": accounts.UnlinkUser("ann"),
    "SHOW LINKED USERS": accounts.ShowLinkedUsers(),
    "GRANT IMPERSONATE ON ROLE hr TO USER ann": accounts.ChangeIdentityGrants("GRANT", "IMPERSONATE", (HR,), (ANN,)),
    "REVOKE SET ON ATTRIBUTE a, b FROM ROLE hr": accounts.ChangeIdentityGrants("REVOKE", "SET", ("a", "b"), (HR,)),
    "GRANT AUDIT TO ROLE hr": accounts.ChangeIdentityGrants("GRANT", "AUDIT", (), (HR,)),
    "SHOW ALL SHARES": shares.ShowAllShares(),
    "SHOW MACROS ON SHARE o.s": shares.ShowMacros("s", "o"),
    "SHOW READERS ON SHARE o.s FOR TABLE t AS OF 'today'": shares.ShowReaders("s", "o", ("main", "t"), "today"),
    "SHOW IDENTITY GRANTS": accounts.ShowIdentityGrants(),
    "CREATE TOKEN t": accounts.CreateToken("t"),
    "CREATE TOKEN t EXPIRES IN '1 week 2hours' READ ONLY FOR etl": accounts.CreateToken(
        "t", "etl", True, timedelta(days=7, hours=2)
    ),
    "DROP TOKEN t FOR etl": accounts.DropToken("t", "etl"),
    "SHOW TOKENS": accounts.ShowTokens(),
    "CREATE ROLE IF NOT EXISTS hr": accounts.CreateRole("hr", True),
    "DROP ROLE IF EXISTS hr": accounts.DropRole("hr", True),
    "GRANT ROLE r TO USER ann, ROLE hr": accounts.GrantRole("r", (ANN, HR)),
    "REVOKE ROLE r FROM ROLE hr": accounts.RevokeRole("r", (HR,)),
    "SHOW ALL ROLES": accounts.ShowAllRoles(),
    "SHOW ROLES": accounts.ShowAllRoles(),
    "SHOW USERS OF ROLE hr": accounts.ShowUsersOfRole("hr"),
    "SHOW ROLES OF ROLE hr": accounts.ShowRolesOfRole("hr"),
    "SHOW ROLES TO USER ann": accounts.ShowRolesTo(ANN),
}
DATABASES = {
    "CREATE DATABASE IF NOT EXISTS d": databases.CreateDatabase("d", if_not_exists=True),
    "CREATE DATABASE d FROM e": databases.CreateDatabase("d", source=databases.FromDatabase("e")),
    "CREATE DATABASE d FROM 'md:_share/s/t'": databases.CreateDatabase("d", source=databases.FromUrl("md:_share/s/t")),
    "CREATE OR REPLACE DATABASE d FROM 'f.duckdb' KEEP SCHEMA a, b FORCE": databases.CreateDatabase(
        "d", True, False, databases.FromFile("f.duckdb"), ("a", "b"), True
    ),
    "CREATE DATABASE d FROM STDIN": databases.UploadDatabase(
        databases.CreateDatabase("d", source=databases.FromFile("STDIN"))
    ),
    "CREATE DATABASE d POLICY 'p' DRY RUN": databases.CreateDatabase("d", policy="p", is_dry_run=True),
    "APPLY POLICY $$a; 'b'$$ DRY RUN": policies.ApplyPolicy("a; 'b'", True),
    "EXPORT POLICY FOR SHARE a, b WITH ACCOUNTS": policies.ExportPolicy(("a", "b"), True),
    "DROP DATABASE IF EXISTS d CASCADE": databases.DropDatabase("d", True, True),
    "DROP DATABASE d RESTRICT": databases.DropDatabase("d"),
    "ALTER DATABASE d OWNER TO ann": databases.AlterDatabaseOwner("d", "ann"),
    "ALTER DATABASE bob.d OWNER TO ann": databases.AlterDatabaseOwner("d", "ann", "bob"),
    "USE d.s": databases.Use("d", "s"),
    "SHOW DATABASES": databases.ShowDatabases(),
    "ATTACH 'u'": databases.Attach("u"),
    "ATTACH DATABASE IF NOT EXISTS 'u' AS a (READ_ONLY)": databases.Attach("u", "a", True),
    "ATTACH 'u' AS a (AS ROLE hr)": databases.Attach("u", "a", preview=HR),
    "DETACH DATABASE IF EXISTS a": databases.Detach("a", True),
    "DETACH database": databases.Detach("database"),
    "CREATE DATABASE a FROM source": databases.CreateDatabase("a", source=databases.FromDatabase("source")),
    "CREATE DATABASE a FROM SOURCE 'u' (TABLES 'b, c.*', REFRESH EVERY '5 minutes', SECRET n, SECRET m)": (
        databases.CreateDatabase("a", source=sources.SourceOptions("u", ("b", "c.*"), 300, ("n", "m")))
    ),
    "ALTER DATABASE a SET SOURCE (URL 'u', REFRESH MANUAL, NO SECRET)": sources.AlterSource(
        "a", sources.SourceOptions("u", None, 0, ())
    ),
    "REFRESH DATABASE a FORCE": sources.RefreshMirror("a", force=True),
    "DESCRIBE SOURCE 'u'": sources.DescribeSource(sources.SourceOptions("u")),
    "SHOW SOURCES": sources.ShowSources(),
    "CREATE OR REPLACE SECRET n (TYPE s3, KEY_ID 'Id', USE_SSL false)": sources.CreateSecret(
        "n", {"TYPE": "s3", "KEY_ID": "Id", "USE_SSL": "false"}, or_replace=True
    ),
    "DROP SECRET IF EXISTS n": sources.DropSecret("n", if_exists=True),
    "SHOW SECRETS": sources.ShowSecrets(),
    "REFRESH DATABASES": databases.RefreshDatabase(),
    "REFRESH DATABASE a": databases.RefreshDatabase("a"),
    "COPY FROM DATABASE a TO b": databases.CopyFromDatabase("a", "b"),
    "COPY FROM DATABASE a TO b (SCHEMA)": databases.CopyFromDatabase("a", "b", "SCHEMA"),
    "COPY DATABASE a TO b": databases.CopyDatabase("a", "b"),
    "EXPORT DATABASE 'f'": databases.ExportDatabase("f"),
    "EXPORT DATABASE a TO 'f' (FORMAT PARQUET)": databases.ExportDatabase("f", "a", {"format": "parquet"}),
    "IMPORT DATABASE 'f'": databases.ImportDatabase("f"),
}
SHARES = {
    "CREATE SHARE": shares.CreateShare(),
    "CREATE OR REPLACE SHARE FROM d": shares.CreateShare(None, "d", or_replace=True),
    "CREATE SHARE IF NOT EXISTS s (INCLUDE_PATTERN '')": shares.CreateShare("s", None, False, True, include_pattern=()),
    "CREATE SHARE s FROM d (UPDATE MANUAL, INCLUDE_PATTERN 'a, b.*', VISIBILITY HIDDEN, ACCESS UNRESTRICTED)": (
        shares.CreateShare("s", "d", False, False, "UNRESTRICTED", "HIDDEN", "MANUAL", ("a", "b.*"))
    ),
    "ALTER SHARE IF EXISTS s SET INCLUDE_PATTERN 'a'": shares.AlterShare(
        "s", (shares.SetIncludePattern(("a",)),), True
    ),
    "SHOW RULES ON SHARE s": shares.ShowRules("s"),
    "CHECK UPDATE SHARE s": shares.CheckShare("s", as_if_updated=True),
    "ALTER SHARE s DROP RULE IF EXISTS a, add, ADD RULE c HIDE TAG '#x', RESET EXCLUDE_PATTERN": shares.AlterShare(
        "s",
        (
            shares.DropRule("a", True),
            shares.DropRule("add", True),
            shares.AddRule(shares.Rule("c", "HIDE", tag="x")),
            shares.SetExcludePattern(()),
        ),
    ),
    "ALTER SHARE s RESET INCLUDE_PATTERN": shares.AlterShare("s", (shares.SetIncludePattern(None),)),
    "ALTER SHARE s DROP SECURE VIEW a, DROP SECURE VIEW IF EXISTS r.b": shares.AlterShare(
        "s", (shares.DropSecureView("main", "a"), shares.DropSecureView("r", "b", True))
    ),
    "CREATE OR ALTER SHARE s FROM d": shares.CreateShare("s", "d", or_alter=True),
    "ALTER SHARE s ROTATE URL": shares.RotateUrl("s"),
    "SHOW CREATE SHARE s": shares.ShowCreateShare("s"),
    "CREATE OR ALTER SHARE s (IF_VERSION '1-a') WITH KEEP SECURE VIEW v, KEEP SECURE VIEW r.v": shares.CreateShare(
        "s", or_alter=True, kept_views=(("main", "v"), ("r", "v")), if_version="1-a"
    ),
    "CHECK CREATE SHARE s FROM d": shares.CheckCreateShare(shares.CreateShare("s", "d")),
    "SHOW VERSION ON SHARE s": shares.ShowVersion("s"),
    "CHECK SHARE s": shares.CheckShare("s"),
    "SHOW EXPOSURE ON SHARE s": shares.ShowExposure("s"),
    "UPDATE SHARE s": shares.UpdateShare("s"),
    "DROP SHARE IF EXISTS s": shares.DropShare("s", True),
    "LIST SHARES": shares.ListShares(),
    "DESCRIBE SHARE s": shares.DescribeShare("s"),
    "DESCRIBE SHARE 'u'": shares.DescribeShare(url="u"),
    "GRANT READ ON SHARE s TO ROLE hr, ann": shares.GrantRead("s", (HR, ANN)),
    'REVOKE READ ON SHARE s FROM "role"': shares.RevokeRead("s", (accounts.Grantee("USER", "role"),)),
    "SHOW GRANTS ON SHARE s": shares.ShowGrants("s"),
    "SHOW SECURE VIEWS ON SHARE s": shares.ShowSecureViews("s"),
}
SESSION = {
    "BEGIN WORK": transactions.Begin(),
    "START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY NOT DEFERRABLE": transactions.Begin(
        TransactionModes("REPEATABLE READ", True, False), "START TRANSACTION"
    ),
    "END TRANSACTION AND NO CHAIN": transactions.Commit(),
    "COMMIT AND CHAIN": transactions.Commit(True),
    "ABORT": transactions.Rollback(),
    "SAVEPOINT _EXEC_SVP": transactions.Savepoint("_exec_svp"),
    "RELEASE SAVEPOINT": transactions.Release("savepoint"),
    'ROLLBACK WORK TO SAVEPOINT "A"': transactions.RollbackTo("A"),
    "SET TRANSACTION READ WRITE": transactions.SetTransaction(TransactionModes(read_only=False)),
    "SET SESSION CHARACTERISTICS AS TRANSACTION DEFERRABLE": transactions.SetSessionCharacteristics(
        TransactionModes(deferrable=True)
    ),
    "SET DateStyle TO ISO, 'MDY'": Set("datestyle", ("iso", "MDY")),
    'SET LOCAL search_path = "$user"': Set("search_path", ("$user",), "LOCAL"),
    "SET GLOBAL app.x = -1.5": Set("app.x", ("-1.5",), "GLOBAL"),
    "SET SESSION x TO DEFAULT": Set("x", None),
    "SET TIME ZONE 'Asia/Tokyo'": Set("timezone", ("Asia/Tokyo",)),
    "SET TIME ZONE LOCAL": Set("timezone", None),
    "SET TIME ZONE INTERVAL '-05:30' HOUR TO MINUTE": Set("timezone", ("INTERVAL '-05:30'",)),
    "SET NAMES 'UTF8'": Set("client_encoding", ("UTF8",)),
    "SET SCHEMA 's'": Set("search_path", ("s",)),
    "SET ROLE NONE": Set("role", ("none",)),
    "SET role TO hr": Set("role", ("hr",)),
    "SET SESSION AUTHORIZATION DEFAULT": Set("session_authorization", None),
    "SET SESSION SESSION AUTHORIZATION ann": Set("session_authorization", ("ann",)),
    "RESET ALL": Reset(None),
    "RESET SESSION AUTHORIZATION": Reset("session_authorization"),
    "SHOW ALL": Show(None),
    "SHOW TIME ZONE": Show("timezone"),
    "SHOW TRANSACTION ISOLATION LEVEL": Show("transaction_isolation"),
    'SHOW "DateStyle"': Show("datestyle"),
    "SHOW TABLES": session.ShowTables(),
    "SHOW TABLES FROM d.s": session.ShowTables(("d", "s")),
    "SHOW ALL TABLES": session.ShowAllTables(),
    "SHOW SCHEMAS": session.ShowSchemas(),
    "DISCARD ALL": session.Discard("ALL"),
    "DISCARD TEMPORARY": session.Discard("TEMP"),
    "UNLISTEN *": session.Unlisten(),
    "FETCH next": cursors.Fetch("next"),
    "FETCH NEXT FROM C": cursors.Fetch("c"),
    'FETCH FORWARD 10 IN "C"': cursors.Fetch("C", 10),
    "FETCH ALL c": cursors.Fetch("c", None),
    "MOVE FORWARD 0 FROM c": cursors.Move("c", 0),
    "CLOSE ALL": cursors.Close(None),
    'CLOSE "all"': cursors.Close("all"),
    "EXECUTE p": cursors.Execute("p"),
    "DEALLOCATE PREPARE ALL": cursors.Deallocate(None),
    "DEALLOCATE p": cursors.Deallocate("p"),
    "COPY t TO STDOUT": copying.CopyToStdout(TABLE),
    "COPY BINARY t TO STDOUT": copying.CopyToStdout(TABLE, {"format": "binary"}),
    "COPY t TO STDOUT WITH CSV HEADER FORCE QUOTE *": copying.CopyToStdout(
        TABLE, {"format": "csv", "header": True, "force_quote": "*"}
    ),
    "COPY s.t (a, \"B\") FROM STDIN DELIMITER AS e'\\t' NULL '' FORCE NOT NULL a, b": copying.CopyFromStdin(
        copying.CopyTable(("s", "t"), ("a", "B")), {"delimiter": "\t", "null": "", "force_not_null": ("a", "b")}
    ),
    "CREATE TABLE t FROM 'x.csv'": copying.CreateTableFrom(copying.CopyTable(("t",)), "x.csv"),
    "CREATE OR REPLACE TEMP TABLE s.t FROM STDIN (SKIP 2)": copying.CreateTableFrom(
        copying.CopyTable(("s", "t")), None, {"skip": "2"}, or_replace=True, is_temporary=True
    ),
    "COPY t FROM STDIN WITH (FORMAT 'CSV', HEADER, FREEZE OFF, NULL 'true', FORCE_NULL (a))": copying.CopyFromStdin(
        TABLE, {"format": "csv", "header": True, "freeze": False, "null": "true", "force_null": ("a",)}
    ),
}
# These keep some of their source text. An inner statement is compared by that text.
WITH_SOURCE = {
    "CREATE SHARE s WITH SECURE VIEW REPLACES orders AS (\nSELECT (1), ')' ), SECURE VIEW r.\"E.U\" AS (SELECT 2)": (
        shares.CreateShare("s", secure_views=(ORDERS, EU))
    ),
    'ALTER SHARE s ADD OR REPLACE SECURE VIEW r."E.U" AS (SELECT 2), DROP SECURE VIEW a': shares.AlterShare(
        "s", (shares.AddSecureView(EU, True), shares.DropSecureView("main", "a"))
    ),
    "ALTER SHARE s ADD SECURE VIEW replaces AS ( /* a */ FROM  t -- b)\n)": shares.AlterShare(
        "s", (shares.AddSecureView(shares.SecureViewClause("main", "replaces", False, "/* a */ FROM  t -- b)")),)
    ),
    "DECLARE c CURSOR WITHOUT HOLD FOR SELECT 1": cursors.Declare("c", "SELECT 1"),
    "DECLARE c BINARY NO SCROLL CURSOR WITH HOLD FOR (FROM t)": cursors.Declare("c", "(FROM t)", True, False, True),
    "PREPARE p (numeric(9, 2), int[]) AS SELECT $1": cursors.Prepare("p", "SELECT $1", ("numeric(9, 2)", "int[]")),
    "EXECUTE p([1, 2], f(',', 3))": cursors.Execute("p", ("[1, 2]", "f(',', 3)")),
    "COPY (SELECT ')' FROM stdin) TO STDOUT BINARY": copying.CopyToStdout(
        "SELECT ')' FROM stdin", {"format": "binary"}
    ),
    "EXPLAIN (SELECT 1) UNION SELECT 2": session.Explain("(SELECT 1) UNION SELECT 2"),
    "EXPLAIN ANALYSE VERBOSE FROM t": session.Explain("FROM t", True),
    "EXPLAIN ANALYZE (FORMAT JSON) FROM t": session.Explain("FROM t", True, "json"),
    "EXPLAIN (COSTS OFF, ANALYZE) FROM t": session.Explain("FROM t", True),
    "EXPLAIN (ANALYZE false, VERBOSE) EXECUTE p": session.Explain("EXECUTE p"),
}
WITHOUT_SOURCE = ACCOUNTS | DATABASES | SHARES | SESSION
STATEMENTS = WITHOUT_SOURCE | WITH_SOURCE

MISTAKES = [
    ("CREATE USER^", "42601", "at end of input: expected a user name"),
    ("CREATE USER u EMAIL 'a' ^EMAIL 'b'", "42601", "EMAIL is given twice"),
    ("ALTER USER u^", "42601", "expected PASSWORD, EMAIL, DISABLE or ENABLE"),
    ("ALTER USER u DISABLE ^ENABLE", "42601", "cannot be used together"),
    ("ALTER USER u SET dialect = ^mysql", "22023", "'duckdb' or 'postgres'"),
    ("ALTER USER u SET ^search_path = a", "42601", "expected ATTRIBUTE, LIMIT, or dialect"),
    ("CREATE TOKEN t EXPIRES IN ^'-1 day'", "22007", "invalid token lifetime"),
    ("CREATE TOKEN t EXPIRES IN ^'1.5 days'", "22007", "invalid token lifetime"),
    ("CREATE TOKEN t EXPIRES IN ^'30'", "22007", "invalid token lifetime"),
    ("CREATE TOKEN t EXPIRES IN ^'0 days'", "22023", "between 1 second and 100 years"),
    ("CREATE TOKEN t EXPIRES IN ^'99999999999999 years'", "22023", "between 1 second and 100 years"),
    ("GRANT ^SELECT ON t TO u", "42601", 'near "SELECT": expected READ ON SHARE or ROLE'),
    ("CREATE OR REPLACE DATABASE ^IF NOT EXISTS d", "42601", "cannot be used together"),
    ("ALTER DATABASE a SET SOURCE (REFRESH EVERY ^'often')", "22007", "invalid refresh interval"),
    ("ALTER DATABASE a SET SOURCE (SECRET n, NO ^SECRET)", "42601", "cannot be used together"),
    ("CREATE DATABASE a FROM SOURCE 'u' (^URL 'v')", "42601", "URL is given twice"),
    ("DROP DATABASE a^, b", "42601", "expected the end of the statement"),
    ("ATTACH 'u' (READ_ONLY false^)", "0A000", "no option but READ_ONLY"),
    ("CREATE SHARE s (ACCESS ^PUBLIC)", "42601", "expected RESTRICTED, ORGANIZATION or UNRESTRICTED"),
    ("CREATE SHARE s (ACCESS RESTRICTED, ^ACCESS UNRESTRICTED)", "42601", "ACCESS is given twice"),
    ("CREATE SHARE s (UPDATE MANUAL ^INCLUDE_PATTERN 'a')", "42601", 'expected "," or ")"'),
    ("CREATE SHARE s WITH SECURE VIEW v AS ^SELECT 1", "42601", "is written in parentheses: AS (SELECT ...)"),
    ("CREATE SHARE s WITH SECURE VIEW v AS (FROM a) ^UNION (FROM b)", "42601", "is written in parentheses"),
    ("CREATE SHARE s WITH SECURE VIEW v AS (FROM a) ^WHERE eu", "42601", "expected the end of the statement"),
    ("CREATE SHARE s WITH SECURE VIEW v AS (FROM a^", "42601", 'expected ")"'),
    ("CREATE SHARE s WITH SECURE VIEW v AS (^)", "42601", "expected a SELECT"),
    ("ALTER SHARE s DROP SECURE VIEW a.b^.c", "42601", "at most two parts"),
    ("ALTER SHARE s RESET INCLUDE_PATTERN, ^DROP SECURE VIEW v", "42601", "in one statement"),
    ("ALTER SHARE s DROP SECURE VIEW v, ^SET INCLUDE_PATTERN 'a'", "42601", "in one statement"),
    ("ALTER SHARE s SET INCLUDE_PATTERN 'a', RESET ^INCLUDE_PATTERN", "42601", "given twice"),
    ("UPDATE SHARE^", "42601", "expected a share name"),
    ("BEGIN READ ONLY,^", "42601", "expected ISOLATION LEVEL"),
    ("SET x = 1 ^+ 1", "42601", "expected the end of the statement"),
    ("SET TIME ZONE INTERVAL '2 days' ^HOUR", "22023", "+HH:MM"),
    ("DECLARE c SCROLL NO SCROLL ^CURSOR FOR FROM t", "42P11", "both SCROLL and NO SCROLL"),
    ("FETCH ^BACKWARD 1 FROM c", "0A000", "only scan forward"),
    ("MOVE ^ABSOLUTE 1 FROM c", "0A000", "only scan forward"),
    ("FETCH FORWARD ^-1 FROM c", "0A000", "only scan forward"),
    ("FETCH ^0 FROM c", "0A000", "only scan forward"),
    ("FETCH ^1.5 FROM c", "42601", "a whole number"),
    pytest.param(f"FETCH ^{'9' * 5000} FROM c", "22003", "out of range", id="huge count"),
    ("^LISTEN x", "0A000", "LISTEN is not supported"),
    ("^PREPARE TRANSACTION 'x'", "0A000", "two-phase commit"),
    ("COPY t FROM STDIN CSV ^BINARY", "42601", "format is given twice"),
    ("COPY t FROM STDIN (HEADER, ^header false)", "42601", "header is given twice"),
    ("COPY t FROM STDIN ^WHERE a", "42601", "expected a COPY option"),
    ("COPY (FROM t) ^FROM STDIN", "42601", "expected TO"),
    ("EXPLAIN ^(FAST) FROM t", "42601", "unrecognized EXPLAIN option"),
    ("EXPLAIN ^(ANALYZE maybe) FROM t", "42601", "requires a Boolean value"),
    ("EXPLAIN ANALYZE^", "42601", "expected a statement"),
]


def only(sql):
    (statement,) = split_statements(sql, max_depth=100)
    return statement


def parse(sql):
    return parse_statement(only(sql))


def inner_statements(parsed):
    values = {field.name: getattr(parsed, field.name) for field in fields(parsed)}
    return {name: value for name, value in values.items() if isinstance(value, StatementText)}


@pytest.mark.parametrize("sql", STATEMENTS)
def test_statement_is_read(sql):
    parsed = parse(f"-- first\n{sql};")
    inner = inner_statements(parsed)
    assert replace(parsed, **{name: part.text for name, part in inner.items()}) == STATEMENTS[sql]
    for part in inner.values():
        assert sql[part.offset :].startswith(part.text)
        assert part.tokens == only(part.text).tokens


def test_every_kind_of_statement_has_an_example():
    assert {type(parsed) for parsed in STATEMENTS.values()} == set(get_args(Statement)) - {Sql}


def test_letter_case_and_comments_do_not_matter():
    for sql, expected in WITHOUT_SOURCE.items():
        words = [(token.kind, sql[token.start : token.end]) for token in only(sql).tokens]
        lowered = [word.lower() if kind is TokenKind.WORD else word for kind, word in words]
        assert parse("/* ; /* ' */ */ -- )\n".join(lowered)) == expected


@pytest.mark.parametrize(("marked", "sqlstate", "phrase"), MISTAKES)
def test_mistake_is_named_at_its_place(marked, sqlstate, phrase):
    with pytest.raises(StatementError) as caught:
        parse("/* first */ " + marked.replace("^", ""))
    assert phrase in caught.value.message
    assert (caught.value.sqlstate, caught.value.position) == (sqlstate, marked.index("^") + 1)


@pytest.mark.parametrize(
    ("sql", "is_query"),
    [
        *((sql, True) for sql in ("select 1", "WITH a AS (FROM t) FROM a", "VALUES (1)", "TABLE t", "(FROM t)")),
        *((sql, True) for sql in ("PIVOT t ON a", "UNPIVOT t ON a", "SUMMARIZE t", "DESC t", "DESCRIBE share")),
        *((sql, True) for sql in ("DESCRIBE share.t", "SHOW SELECT 1", "SHOW users.t", "SHOW tables.t", "SHOW s.t")),
        *((sql, False) for sql in ("UPDATE share SET x = 1", "UPDATE share s SET x = 1", "UPDATE share.t SET x = 1")),
        *((sql, False) for sql in ("UPDATE share AS s SET x = 1", "SET VARIABLE v = 1", "RESET VARIABLE v")),
        *((sql, False) for sql in ("COPY t TO 'stdout'", "COPY t TO stdout.csv", "COPY database FROM 'f'")),
        *((sql, False) for sql in ("COPY (FROM stdin) TO 'f'", "CREATE TABLE user (a int)", "CALL f()")),
        *((sql, False) for sql in ('"begin"', "\u017felect 1")),
    ],
)
def test_anything_else_is_sql(sql, is_query):
    assert parse(sql) == Sql(only(sql), is_query)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE USER u PASSWORD hunter2",
        "CREATE USER u PASSWORD 'a'hunter2''",
        "CREATE USER u hunter2",
        'ALTER USER u PASSWORD "hunter2"',
        "ALTER USER u hunter2",
        "CREATE ROLE r hunter2",
        "CREATE SERVICE ACCOUNT s hunter2",
        "ALTER ROLE u PASSWORD 'hunter2'",
        "CREATE OR REPLACE USER u PASSWORD 'hunter2'",
        "DETACH 'md:_share/s/hunter2'",
        'ATTACH "md:_share/s/hunter2"',
    ],
)
def test_no_error_quotes_a_secret(sql):
    with pytest.raises(StatementError) as caught:
        parse(sql)
    assert "hunter2" not in repr(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE USER u PASSWORD 'hunter2'",
        "ALTER USER u PASSWORD 'hunter2'",
        "EXPLAIN ALTER USER u PASSWORD 'hunter2'",
        "CREAT USER u PASSWORD 'hunter2'",
        "ATTACH 'md:_share/s/hunter2'",
        "DESCRIBE SHARE 'md:_share/s/hunter2'",
        "CREATE DATABASE d FROM 'md:_share/s/hunter2'",
    ],
)
def test_no_repr_shows_a_secret(sql):
    assert "hunter2" not in repr((parse(sql), only(sql), only(sql).tokens))


WORDS = {sql: [sql[token.start : token.end] for token in only(sql).tokens] for sql in STATEMENTS}
VOCABULARY = st.sampled_from(sorted({word for words in WORDS.values() for word in words}))
EDITS = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3), st.lists(VOCABULARY, max_size=2)), max_size=3)


@examples(1000)
@given(st.sampled_from(sorted(WORDS)), EDITS)
def test_a_damaged_statement_is_read_or_gets_a_statement_error(sql, edits):
    words = list(WORDS[sql])
    for place, removed, added in edits:
        place %= len(words) + 1
        words[place : place + removed] = added
    for statement in split_statements(" ".join(words), max_depth=100):
        try:
            assert isinstance(parse_statement(statement), Statement)
        except StatementError as error:
            assert error.position is None or 1 <= error.position <= len(statement.text) + 1
