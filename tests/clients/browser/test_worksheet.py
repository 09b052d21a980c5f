import csv
import re

import openpyxl
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.clients.browser.steps import button, choose, confirm, log_in_again, region
from tests.support.harness import password_of, wait_until

pytestmark = pytest.mark.system

SHARE = """
    CREATE SCHEMA "Q1 <i>"; CREATE TABLE "Q1 <i>"."order" AS SELECT 1 AS "net.""sum";
    CREATE SHARE eu (VISIBILITY DISCOVERABLE, INCLUDE_PATTERN '"Q1 <i>".*') WITH SECURE VIEW REPLACES customers AS
        (SELECT id, name, right(ssn, 4) AS ssn FROM customers WHERE region = 'EU');
    GRANT READ ON SHARE eu TO maria"""
ENDLESS = "SELECT sum(hash(range)) AS endless FROM range(1000000000000)"


def editor(page):
    return page.get_by_role("textbox", name="SQL")


def write(page, sql):
    editor(page).press("Control+a")
    page.keyboard.insert_text(sql)


def run(page, sql):
    """The key does nothing until the run before has ended, and a reader's run beside it too."""
    expect(button(page, "Cancel")).to_be_disabled()
    write(page, sql)
    page.keyboard.press("Control+Enter")


def expect_text(page, *lines):
    expect(editor(page).locator(".cm-line")).to_have_text(list(lines))


def cells(scope):
    return scope.get_by_role("gridcell")


def status(page, title="Result"):
    return region(page, title).get_by_role("status")


def offered(page):
    return page.get_by_role("listbox").locator(".cm-completionLabel")


def download(page, words):
    with page.expect_download() as started:
        choose(page, "Download", words)
    return started.value


def test_reader_completes_runs_and_mends_a_query_by_keyboard_on_a_dark_phone(owner, log_in):
    owner.execute(SHARE)
    page = log_in("maria", "received/olivia/eu")
    assert not page.evaluate("performance.getEntries().some(({ name }) => name.includes('codemirror'))")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    button(page, "order").click()
    page.get_by_role("link", name="Query this table").press("Enter")
    expect(editor(page)).to_be_focused()
    expect_text(page, "SELECT *", 'FROM "Q1 <i>"."order"', "LIMIT 100")
    expect(page.get_by_role("button", name=re.compile("^Insert"))).to_have_count(2)
    keys = page.keyboard

    # Typing over coloured text makes Chromium add an inline style, unless the editor takes the edit from it.
    keys.press("Control+a")
    keys.type("select  from custo")
    expect(offered(page)).to_have_text(["customers"])
    page.wait_for_timeout(100)  # A list that has only just opened takes no key.
    keys.press("Tab")
    keys.type(" c where c.")
    expect(offered(page)).to_have_text(["id", "name", "ssn"])
    write(page, 'FROM "Q1 <i>"."order" WHERE ne')
    expect(offered(page)).to_have_text(['net."sum'])
    offered(page).click()
    expect_text(page, 'FROM "Q1 <i>"."order" WHERE "net.""sum"')
    write(page, "SELECT ")
    keys.press("Control+Space")
    expect(offered(page).first).to_have_text(re.compile("^(customers|order)$"))
    keys.type("e")
    expect(offered(page).filter(has_text="EXCEPT")).to_have_count(1)
    expect(offered(page).filter(has_text=re.compile("email|events"))).to_have_count(0)

    write(page, "SELECT '🦆';\nSELECT '🦆🦆', email FROM customers")
    keys.press("Control+Shift+Enter")
    expect(button(page, "Run selection")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("Line 2, column 14")
    expect(page.locator(".cm-lintRange-error")).to_have_text("email")
    run(page, "SELECT name, NULL AS n, '' AS e, 12345678901234567890.10 AS d, '<b>\n' AS t FROM customers WHERE id = 1")
    expect(cells(page)).to_have_text(["Maria Lopez", "NULL", "", "12345678901234567890.10", "<b>↵"])
    expect(page.locator(".cm-lintRange-error")).to_have_count(0)
    expect(cells(page).locator(".null")).to_have_count(1)
    expect(status(page)).to_be_in_viewport()
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
    keys.press("Tab")
    expect(page.get_by_role("tab", name="Tables")).to_be_focused()
    cells(page).first.focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        keys.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("The value is empty text.")


def test_grid_pages_through_a_million_rows_and_takes_no_part_for_the_whole(server, log_in):
    page = log_in("maria")

    def lower_the_bound(route):
        route.fulfill(body=route.fetch().text().replace("256_000_000", "50_000_000"), content_type="text/javascript")

    page.route("**/worksheet/query.js", lower_the_bound)
    page.get_by_role("link", name="Worksheet").click()
    run(page, "SELECT range AS n, 'é🦆' AS t FROM range(1000000)")
    expect(status(page)).to_contain_text("1,000,000 rows in")
    cells(page).first.press("Control+End")
    expect(cells(page).nth(-2)).to_have_text("999999")
    page.get_by_label("Page", exact=True).fill("5001")
    page.keyboard.press("Enter")
    expect(cells(page)).to_have_text([text for n in range(500_000, 500_100) for text in (str(n), "é🦆")])

    run(page, "SELECT CASE WHEN range < 2900000 THEN range ELSE error('late') END FROM range(3000000)")
    expect(page.get_by_role("alert")).to_contain_text("Late")
    expect(cells(page).or_(button(page, "Download"))).to_have_count(0)
    # A proxy can turn a cut connection into an orderly end.
    for ending in ("", ',["2"]', "]"):
        body = '{"columns": [{"name": "n", "type": "BIGINT"}], "rows": [\n["1"]\n' + ending
        page.route("**/query", lambda route, _, body=body: route.fulfill(body=body), times=1)
        write(page, "SELECT 1")
        with page.expect_response("**/query"):
            page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text("The connection was lost before the end")
        expect(cells(page)).to_have_count(0)
    run(page, "SELECT repeat('x', 10000) FROM range(100000)")
    expect(page.get_by_role("alert")).to_contain_text("This is not the whole result")
    expect(status(page)).to_contain_text(re.compile(r"Only the first [45],\d\d\d rows"))

    maria = server.connect("maria")
    running = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT sum(hash%'"
    for stop in (button(page, "Cancel"), page.get_by_role("link", name="Tokens")):
        run(page, ENDLESS)
        wait_until(lambda: maria.value(running) == 1)
        stop.click()
        wait_until(lambda: maria.value(running) == 0, seconds=20)


def test_owner_sees_a_readers_result_beside_their_own_and_no_write_runs_twice(owner, log_in):
    owner.execute(SHARE)
    page = log_in("olivia")
    choose(page, "Actions for database acme_sales", "Query")
    page.get_by_label("Also run as").select_option(label="maria")
    own, theirs = region(page, "As you, on acme_sales"), region(page, "As maria, on eu")
    run(page, "SELECT ssn, id - 3 AS n FROM customers WHERE id IN (1, 4) ORDER BY id")
    expect(cells(own)).to_have_text(["123-45-6789", "-2", "456-78-9012", "1"])
    expect(cells(theirs)).to_have_text(["6789", "-2"])
    own.get_by_role("tab", name="Chart").click()
    below, above = (bar.bounding_box() for bar in own.get_by_role("list", name="n by ssn").locator(".length").all())
    assert (below["width"], below["x"] + below["width"]) == pytest.approx((2 * above["width"], above["x"]), abs=1)
    run(page, "FROM (VALUES (TIMESTAMPTZ '2026-01-05', 4), ('2026-01-01', 0), ('2026-01-02', 1), (NULL, 9)) t(day, n)")
    expect(own.locator("path.line")).to_have_attribute("d", "M0.00 100.00L25.00 75.00L100.00 0.00")
    expect(own).to_contain_text("It leaves out 1 row")
    run(page, "FROM (VALUES (DATE '2026-01-01', 0), ('2026-01-02', 4e30)) t(day, n)")
    expect(own.locator(".ticks span").first).to_have_text("4E30")

    run(page, "FROM acme_sales.orders")
    expect(theirs.get_by_role("alert")).to_contain_text("does not exist")
    expect(status(page, "As you, on acme_sales")).to_contain_text("5 rows")
    run(page, "INSERT INTO acme_sales.invoices (id) VALUES (99) RETURNING id")
    expect(theirs.get_by_role("alert")).to_contain_text("can only read")
    button(own, "Download").click()
    page.get_by_role("menuitem", name="Parquet").click()
    expect(own.get_by_role("alert")).to_contain_text("A download can only read")
    assert owner.value("SELECT count(*) FROM invoices WHERE id = 99") == 1
    run(page, "CREATE TABLE fresh (n INT)")
    expect(button(page, "Insert fresh")).to_be_visible()


def test_script_is_not_sent_again_after_a_refusal_under_a_new_login(server, owner, log_in):
    page = log_in("olivia", "worksheet/acme_sales")
    expect(button(page, "Insert invoices")).to_be_visible()

    def log_in_elsewhere_meanwhile(route):
        reply, login = route.fetch(), {"user_name": "olivia", "password": password_of("olivia")}
        assert page.request.post(f"http://127.0.0.1:{server.http_port}/api/v1/session", data=login).ok
        route.fulfill(response=reply)

    page.route("**/query", log_in_elsewhere_meanwhile, times=1)
    run(page, "INSERT INTO invoices (id) VALUES (99); COMMIT; DROP USER finn")
    expect(page.get_by_role("alert")).to_contain_text("ermission denied")
    assert owner.value("SELECT count(*) FROM invoices WHERE id = 99") == 1


def test_keys_work_after_a_new_login_and_wherever_the_focus_has_gone(log_in):
    page = log_in("maria", "worksheet")
    keys = page.keyboard
    write(page, "SELECT 1")
    page.context.clear_cookies()
    keys.press("Control+Enter")
    log_in_again(page, "maria")
    expect(editor(page)).to_be_focused()
    keys.type("2")
    keys.press("Control+Enter")
    expect(cells(page)).to_have_text(["12"])

    with page.expect_download():
        button(page, "Download").press("Enter")
        expect(page.get_by_role("menuitem").first).to_be_focused()
        keys.press("Enter")
    expect(button(page, "Download")).to_be_focused()
    write(page, ENDLESS)
    cells(page).press("Control+Enter")  # The run takes that cell away.
    expect(editor(page)).to_be_focused()
    button(page, "Cancel").press("Enter")
    expect(status(page)).to_contain_text("Canceled")
    expect(button(page, "Cancel")).to_be_focused()
    page.get_by_role("tab", name="Query 1").press("Control+Enter")
    expect(status(page)).to_contain_text("Running")
    page.evaluate("document.activeElement.blur()")
    keys.press("Control+.")
    expect(status(page)).to_contain_text("Canceled")

    keys.press("Control+s")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.evaluate("document.activeElement.blur()")
    keys.press("Control+Enter")
    keys.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(status(page)).to_contain_text("Canceled")


def test_browser_whose_time_zone_has_no_name_gets_its_offset(log_in):
    page = log_in("maria", "worksheet", timezone_id="Asia/Kolkata")
    for zone in ("Etc/Unknown", "+05:30"):
        page.evaluate(
            "(timeZone) => void (Intl.DateTimeFormat = () => ({ resolvedOptions: () => ({ timeZone }) }))", zone
        )
        run(page, f"SELECT TIMESTAMPTZ '2026-01-01 00:00:00Z', '{zone}'")
        expect(cells(page)).to_have_text(["2026-01-01 05:30:00+05:30", zone])


def test_downloads_keep_text_as_text_and_none_is_saved_in_part(owner, log_in):
    owner.execute("CREATE TABLE notes AS FROM (VALUES ('=1+1', 1.50), ('007', NULL)) t(note, n)")
    page = log_in("olivia", "worksheet/acme_sales/main/notes")
    editor(page).press("Control+Enter")
    expect(cells(page)).to_have_text(["=1+1", "1.50", "007", "NULL"])
    write(page, "SELECT 'typed, but not run'")
    book = download(page, "Excel")
    assert book.suggested_filename == "Query 1.xlsx"
    with book.path().open("rb") as file:
        [notes] = openpyxl.load_workbook(file).active.iter_cols(min_row=2, max_col=1)
    assert [(cell.value, cell.data_type) for cell in notes] == [("=1+1", "s"), ("007", "s")]
    assert pq.read_table(download(page, "Parquet").path())["note"].to_pylist() == ["=1+1", "007"]
    exact, marked = (download(page, words).path().read_text() for words in ("CSV, exact", "CSV for a spreadsheet"))
    assert list(csv.reader(exact.splitlines())) == [["note", "n"], ["=1+1", "1.50"], ["007", ""]]
    assert list(csv.reader(marked.splitlines()))[1] == ["'=1+1", "1.50"]

    failing = "CASE WHEN range < 2900000 THEN range ELSE error('late') END"
    run(page, f"SELECT {failing} FROM range((SELECT max(n) FROM notes)::INT)")
    expect(status(page)).to_contain_text("2 rows")
    owner.execute("DROP TABLE notes; CREATE TABLE notes AS SELECT 3000000 AS n")
    saved = []
    page.on("download", lambda file: saved.append(file))
    choose(page, "Download", "CSV, exact")
    expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
    assert saved == []


def test_saved_and_unsaved_text_stay_with_their_user(server, log_in):
    admin = server.connect("admin")
    admin.execute("CREATE USER kim PASSWORD 'kim-secret'; GRANT SET ON ATTRIBUTE tenant TO kim")
    page = log_in("kim", "worksheet")
    write(page, "SELECT 'kept'")
    page.keyboard.press("Control+s")
    page.get_by_label("Name", exact=True).fill("<b>Mine")
    confirm(page, "Save")
    expect(page.get_by_role("tab", name="<b>Mine", exact=True)).to_be_visible()
    write(page, "SELECT 'changed'")
    button(page, "Save").click()
    expect(page.get_by_role("tab", name="<b>Mine", exact=True)).to_be_visible()
    button(page, "Close query").click()
    write(page, "SELECT 'private'")
    page.get_by_role("link", name="Tokens").click()
    expect(editor(page)).to_have_count(0)
    page.go_back()
    expect_text(page, "SELECT 'private'")
    page.reload()
    expect_text(page, "SELECT 'private'")
    page.get_by_role("tab", name="Saved", exact=True).click()
    button(page, "<b>Mine").click()
    expect_text(page, "SELECT 'changed'")
    page.get_by_role("tab", name="Query 1").click()
    expect_text(page, "SELECT 'private'")
    choose(page, "Actions for <b>Mine", "Delete")
    confirm(page, "Delete")
    expect(page.get_by_role("tab", name="<b>Mine (not saved)")).to_be_visible()

    def expect_forgotten(tab):
        assert "private" not in tab.evaluate("JSON.stringify([sessionStorage, localStorage])")
        expect(tab.locator(".cm-line").filter(has_text="private")).to_have_count(0)

    # Each login ends with no logout. The last two are those of two customers, under one name.
    tokens = [server.connect("kim").value(f"CREATE TOKEN t{n} ATTRIBUTE tenant = '{n}'") for n in (1, 2)]
    for user, secret in (("maria", "maria-secret"), ("kim", tokens[0]), ("kim", tokens[1])):
        write(page, "SELECT 'private'")
        page.context.clear_cookies()  # From here on, any request of the page can put the login in the editor's place.
        page.keyboard.press("Control+Enter")
        page.get_by_label("User name").fill(user)
        page.get_by_label("Password or token").fill(secret)
        page.keyboard.press("Enter")
        expect(editor(page)).to_be_visible()
        expect_forgotten(page)
    expect(button(page, "Save").or_(page.get_by_role("tab", name="Saved", exact=True))).to_have_count(0)
    write(page, "SELECT 'private'")
    other = page.context.new_page()
    other.goto(page.url)
    choose(other, "Account", "Log out")
    for tab in (other, page):
        expect(button(tab, "Log in")).to_be_visible()
    expect_forgotten(page)


def test_key_for_one_statement_runs_only_that_wherever_the_focus_is(owner, log_in):
    page = log_in("olivia", "worksheet/acme_sales")
    write(page, "DELETE FROM invoices;\nSELECT count(*) FROM invoices")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("Control+Shift+Enter")
    expect(status(page)).to_contain_text("1 row")
    assert owner.value("SELECT count(*) FROM invoices") == 2
