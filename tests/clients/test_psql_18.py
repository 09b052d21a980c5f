"""psql 18, whose listings and TLS differ from those of the psql 15 in the other tests."""

import os
import subprocess

import pytest

from tests.support.harness import ROOT

pytestmark = pytest.mark.system

PROGRAM = os.environ.get("PSQL_18") or ROOT / ".tools" / "psql18" / "bin" / "psql"

# These are the listings that psql's help calls informational, and that take a `+`.
LISTINGS = """
    d da dA dAc dAf dAo dAp db dc dconfig dC dd dD ddp dE des det deu dew df dF dFd dFp dFt dg di dl dL dm dn do dO dp
    dP dPi dPt drds drg dRp dRs ds dt dT du dv dx dX dy l"""
# On these a reader cannot tell the share from PostgreSQL. The others list sizes, roles, settings or built-in objects.
ALIKE = r"""
    \d products; \d+ stock; \d+ customers; \d stock_product_id_site_pkey; \d reporting.prices; \d; \dt; \di; \dn
    \dv reporting.*; \da; \dc; \dd; \dD; \ddp; \dE; \des; \det; \deu; \dew; \df; \dl; \dm; \do; \dO; \dP; \dRp
    \dRs; \ds; \dT; \dX; \dy"""


def psql(target, *commands):
    arguments = [part for command in commands for part in ("--command", command)]
    return subprocess.run([PROGRAM, "-XAw", target, *arguments], capture_output=True, text=True, timeout=120)


def test_it_is_psql_18():
    assert "(PostgreSQL) 18." in subprocess.check_output([PROGRAM, "--version"], text=True)


def test_every_listing_runs(shop_share):
    commands = [f"\\{name}{more}" for name in LISTINGS.split() for more in ("", "+")]
    commands += [
        r"\z",
        r"\dS",
        r"\dfS",
        r"\dTS+",
        r"\dOS",
        r"\dLS",
        r"\d+ pg_class",
        r"\sv reporting.prices",
        r"\conninfo",
    ]
    finished = psql(shop_share.url, *commands)
    assert [line for line in finished.stderr.splitlines() if not line.startswith("Did not find any")] == []
    for shown in ("List of installed extensions", "main|products|table|olivia", "shop|olivia|UTF8"):
        assert shown in finished.stdout
    for hidden in ("salaries", "reviews", "shop_data"):
        assert hidden not in finished.stdout


def test_listings_are_postgresql_s(shop_share, shop_twin):
    commands = [command.strip() for line in ALIKE.strip().splitlines() for command in line.split(";")]
    ours, theirs = psql(shop_share.url, *commands), psql(shop_twin.url, *commands)
    assert ours.stderr == theirs.stderr
    assert ours.stdout == theirs.stdout.replace("postgres", "olivia")


def test_direct_tls(tls_server):
    server, root_certificate = tls_server
    options = f"sslnegotiation=direct&sslmode=verify-full&sslrootcert={root_certificate}&channel_binding=require"
    finished = psql(f"{server.url('maria')}?{options}", "SELECT current_user", r"\conninfo")
    assert finished.stderr == ""
    assert finished.stdout.startswith("current_user\nmaria\n")
    assert "SSL Connection|true" in finished.stdout
    assert "ALPN|postgresql" in finished.stdout
