"""pgAdmin 4 itself, in Chromium, browses a share. Any error that the server sends to it fails the test."""

import os
import shutil
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.harness import ROOT, wait_until
from tests.support.postgres_server import free_port
from tests.support.relay import recording_errors

pytestmark = pytest.mark.system

PROGRAMS = ROOT / ".venv" / "pgadmin" / "bin"
# With these, pgAdmin needs no login, and contacts nothing but the servers that it is given.
SETTINGS = {
    "SERVER_MODE": False,
    "MASTER_PASSWORD_REQUIRED": False,
    "USE_OS_SECRET_STORAGE": False,
    "UPGRADE_CHECK_ENABLED": False,
    "AUTO_DISCOVER_SERVERS": False,
    "SHOW_GRAVATAR_IMAGE": False,
    "LLM_ENABLED": False,
}


@pytest.fixture
def relay(shop_share):
    with recording_errors(shop_share.port) as port_and_errors:
        yield port_and_errors


@pytest.fixture
def pgadmin(relay, tmp_path):
    """Gives the address of a pgAdmin that knows no server yet."""
    port = free_port()
    settings = SETTINGS | {"DATA_DIR": str(tmp_path), "DEFAULT_SERVER_PORT": port}
    (tmp_path / "settings.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "CONFIG_DISTRO_FILE_PATH": tmp_path / "settings.py"}
    address, log = f"http://127.0.0.1:{port}/", tmp_path / "output.log"
    with log.open("w") as output:
        process = subprocess.Popen([PROGRAMS / "pgadmin4"], env=environment, stdout=output, stderr=output, cwd=tmp_path)
    try:
        wait_until(lambda: process.poll() is not None or httpx.get(f"{address}misc/ping").is_success, seconds=120)
        assert process.poll() is None, log.read_text()
        yield address
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def page(pgadmin, relay):
    """A request to another host, or an error from pgAdmin or from our server, fails the test."""
    program, faults = os.environ.get("CHROMIUM") or shutil.which("chromium"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(viewport={"width": 1500, "height": 1600})
        page.set_default_timeout(30_000)
        page.on("request", lambda request: request.url.startswith((pgadmin, "blob:")) or faults.append(request.url))
        page.on("response", lambda response: response.status < 400 or faults.append((response.status, response.url)))
        page.goto(pgadmin)
        yield page
    assert relay[1] == []
    assert faults == []


def shows(locator):
    expect(locator.locator("visible=true").first).to_be_visible(timeout=30_000)


def node(page, label):
    return page.locator(".file-entry").filter(has=page.get_by_text(label, exact=True)).first


def expand(page, *labels):
    """A node shows as open only once it has loaded. A second click before then would close it, or crash the tree."""
    for label in labels:
        if label != "shop":  # pgAdmin opens the only database by itself.
            node(page, label).locator(".directory-toggle").click()
        shows(node(page, label).locator(".directory-toggle.open"))


def select(page, label, content):
    """pgAdmin's panels can miss a selection that comes just as they change, so it is made again until it shows."""

    def is_shown():
        node(page, label).click()
        try:
            expect(content.first).to_be_visible(timeout=10_000)
        except AssertionError:
            node(page, "Tables").click()
            page.wait_for_timeout(1000)
            return False
        return True

    wait_until(is_shown, seconds=40)


def open_tab(page, name):
    page.get_by_role("tab").get_by_text(name, exact=True).first.click()


def register(page, share, port):
    shows(node(page, "Servers"))  # Until the tree has loaded, the link does nothing.
    page.get_by_text("Add New Server").click()
    # Each tab of the form moves the focus to its first field a moment late, which would misplace what is typed.
    page.locator("input[name=name]:focus").fill("duckshare")
    page.get_by_role("tab", name="Connection", exact=True).click()
    shows(page.locator("input[name=host]:focus"))
    fields = {"host": share.host, "port": port, "db": share.database, "username": share.user}
    for name, value in (fields | {"password": share.password}).items():
        page.locator(f"input[name={name}]:visible").fill(str(value))
    page.get_by_role("button", name="Save").click()
    shows(node(page, "duckshare").locator(".icon-pg"))  # The server gets this icon once it is connected.


def test_reader_browses_and_queries_a_share(page, shop_share, relay):
    register(page, shop_share, relay[0])
    expand(page, "duckshare", "Databases", "shop", "Schemas", "main", "Tables", "stock", "Columns", "Constraints")
    for label in ("customers", "orders", "products", "quantity", "stock_product_id_id_fkey"):
        shows(node(page, label))
    for hidden in ("salaries", "hr", "shop_data"):
        assert node(page, hidden).count() == 0
    shows(page.get_by_text("Database sessions"))

    open_tab(page, "SQL")
    select(page, "stock_product_id_id_fkey", page.get_by_text("REFERENCES main.products (id)"))
    select(page, "stock_product_id_site_pkey", page.get_by_text("PRIMARY KEY (product_id, site)"))
    select(page, "customers", page.get_by_text("CREATE TABLE IF NOT EXISTS main.customers"))
    open_tab(page, "Properties")
    select(page, "products", page.locator("textarea:visible").filter(has_text="What we sell"))

    page.get_by_role("button", name="All Rows").click()
    shows(page.frame_locator("iframe").get_by_role("gridcell", name='Café "Crème", 1 kg'))

    page.get_by_role("button", name="Query Tool", exact=True).first.click()
    tool = page.frame_locator("iframe >> nth=1")
    shows(tool.get_by_text("shop/maria@duckshare", exact=True))  # Until it has connected, it says so beside the name.
    tool.locator(".cm-content").first.fill("SELECT string_agg(name || ' ' || email, ', ' ORDER BY id) FROM customers")
    tool.get_by_role("button", name="Execute script").click()
    shows(tool.get_by_role("gridcell", name="Maria Lopez maria@acme.com, Finn Weber ***", exact=True))
