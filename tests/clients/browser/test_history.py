"""A share's history, and the API page."""

import re
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.clients.browser.steps import button, expect_column, region, tick

pytestmark = pytest.mark.system

SSN = "main.customers.ssn"
PHONE = {"width": 360, "height": 740}


def statements(page):
    return page.get_by_role("table", name="Statements")


def is_on_screen(locator):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"]


def test_history_is_filtered_paged_and_exported_by_keyboard(server, owner, log_in, add_accesses):
    owner.execute("CREATE SHARE s (ACCESS ORGANIZATION)")
    start, reads = datetime.now(UTC) - timedelta(hours=2), {"relations": ["main.customers"]}
    rows = [{"user_name": "finn", "clear_columns": [SSN], "query_text": "=1+1"} | reads]
    rows += [{"masked_columns": [SSN], "query_text": f"SELECT {n}"} | reads for n in range(60)]
    rows += [{"is_catalog_query": True, "query_text": "FROM pg_class"}] * 200
    share_id = add_accesses("s", [row | {"ts": start + timedelta(seconds=n)} for n, row in enumerate(rows)])
    page = log_in("olivia", "shares/s/history")
    first = statements(page).locator("td.sql").first
    expect(first).to_have_text("SELECT 59")
    older = button(page, "Older")
    older.press("Enter")
    expect(first).to_have_text("SELECT 9")
    expect(older).to_be_focused()
    expect(older).to_be_disabled()
    tick(page, "Show catalog queries").press("Space")
    expect(first).to_have_text("FROM pg_class")

    column = page.get_by_label("Column", exact=True)
    expect(column.get_by_role("option")).to_have_text(["Any", SSN])
    column.press("ArrowDown")
    expect(page.get_by_label("Read", exact=True)).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect_column(statements(page), 1, ["finn"])
    page.reload()
    expect_column(statements(page), 3, ["clear"])
    expect(page.get_by_role("link", name="Who could see")).to_have_attribute(
        "href", f"#/audit/{share_id}/main/customers/ssn"
    )
    with page.expect_download() as download:
        button(page, "Export CSV").press("Enter")
    [_, line] = download.value.path().read_text().splitlines()
    assert ",finn,s,'=1+1," in line
    page.go_back()
    expect(first).to_have_text("SELECT 59")
    page.get_by_label("Outcome").select_option("refused")
    expect(page.get_by_text("No statement matches")).to_be_visible()
    button(page, "Clear filters").press("Enter")
    expect(page).to_have_url(re.compile("/history$"))
    expect(first).to_have_text("SELECT 59")


def test_chart_works_in_a_browser_whose_time_zone_has_no_name(owner, log_in, add_accesses):
    owner.execute("CREATE SHARE s")
    morning = datetime.combine(datetime.now(UTC).date() - timedelta(2), time(0, 10), ZoneInfo("Asia/Kolkata"))
    add_accesses("s", [{"ts": morning, "outcome": "refused"}])
    page = log_in("olivia", "shares/s", timezone_id="Asia/Kolkata")
    page.evaluate("void (Intl.DateTimeFormat = () => ({ resolvedOptions: () => ({ timeZone: 'Etc/Unknown' }) }))")
    page.get_by_role("tab", name="History").click()
    expect(page.locator(".bar:has(.failed)")).to_have_attribute("title", f"{morning:%b} {morning.day}: 0 ok, 1 failed")


def test_chart_and_rows_agree_at_night_and_all_fits_a_phone_in_dark_mode(server, owner, log_in, add_accesses):
    owner.execute("CREATE SHARE s; CREATE TOKEN a_token_with_a_rather_long_name")
    zone = ZoneInfo("America/Los_Angeles")
    night = datetime.combine(datetime.now(zone).date() - timedelta(2), time(23, 30), zone)
    add_accesses("s", [{"ts": night, "outcome": "refused", "query_text": "SELECT " + "long_name, " * 9}])
    page = log_in("olivia", "shares/s/history", timezone_id=zone.key, color_scheme="dark")
    page.set_viewport_size(PHONE)
    day = f"{night:%b} {night.day}"
    expect(statements(page).locator("time")).to_have_text(re.compile(rf"{day}, \d+, 11:30:00\sPM"))
    expect(page.locator(".bar:has(.failed)")).to_have_attribute("title", f"{day}: 0 ok, 1 failed")
    assert is_on_screen(statements(page).get_by_text("refused"))
    for period, bars in (("1", 0), ("30", 30), ("90", 90), ("7", 7)):
        page.get_by_label("Period").select_option(period)
        expect(page.locator(".bar")).to_have_count(bars)
        boxes = [label.bounding_box() for label in page.locator(".bar span:visible").all()]
        assert all(one["x"] + one["width"] + 4 < other["x"] for one, other in pairwise(boxes))
    page.get_by_label("Period").select_option("days")
    for label in ("First day", "Last day"):
        page.get_by_label(label).fill(str(night.date()))
    expect(page.locator(".bar:has(.failed)")).to_have_attribute("title", re.compile(r"11\sPM: 0 ok, 1 failed"))

    page.goto(page.url.split("#")[0] + "#/tokens")
    assert is_on_screen(button(page, "Drop token a_token_with_a_rather_long_name"))
    page.goto(page.url.split("#")[0] + "api/v1/docs")
    upload = region(page, "Databases").get_by_role(
        "group", name="PUT /api/v1/databases/{database}/tables/{table}", exact=True
    )
    expect(upload).to_contain_text("A builder's token that is not READ ONLY")
    expect(upload).to_contain_text("-T orders.csv")
    expect(upload.get_by_role("row").filter(has_text="schema_name")).to_contain_text(['"main"It is made if need be.'])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
