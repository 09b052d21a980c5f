"""An auditor asks who saw an ID number in the clear."""

import pytest
from playwright.sync_api import expect

from tests.clients.browser.steps import button, expect_column, region

pytestmark = pytest.mark.system

SHARE = """
    ALTER TABLE customers RENAME ssn TO "<b>id/no";
    CREATE SHARE people (INCLUDE_PATTERN 'customers') WITH
        RULE ids MASK COLUMNS '*no' USING (CASE WHEN is_role_in_session('clerks') THEN value ELSE '***' END);
    GRANT READ ON SHARE people TO maria, finn"""


def enter(page, name):
    page.get_by_role("link", name=name, exact=True).first.focus()
    page.keyboard.press("Enter")


def test_column_page_says_who_could_see_it_who_did_and_who_changed_that(server, owner, log_in):
    owner.execute(SHARE)
    server.connect("admin").execute(
        "CREATE ROLE clerks; GRANT ROLE clerks TO maria; CREATE USER ada PASSWORD 'ada-secret' GUEST"
    )
    server.connect("maria", "people").execute("FROM customers")
    page = log_in("admin", "identity-grants")
    expect(page.get_by_role("link", name="Audit", exact=True)).to_be_visible()
    page.get_by_label("Who", exact=True).select_option(label="ada")
    page.get_by_label("May").select_option("AUDIT")
    button(page, "Grant").click()
    expect(page.get_by_role("cell", name="Every share")).to_be_visible()

    page = log_in("ada")
    page.emulate_media(color_scheme="dark")
    enter(page, "Audit")
    page.set_viewport_size({"width": 375, "height": 800})
    enter(page, "people")
    page.get_by_role("tab", name="Columns").press("ArrowRight")
    expect(region(page, "Policy")).to_contain_text("RULE ids MASK")
    page.get_by_role("tab", name="Policy").press("ArrowLeft")
    page.get_by_label("Search columns").fill("id/")
    enter(page, "<b>id/no")
    page.get_by_label("Period").select_option("7")  # The test may run across midnight.
    could, did, changed = (region(page, name) for name in ("Who could see it", "Who did", "Who changed that"))
    expect_column(could, 0, ["maria", "finn", "maria", "olivia"])
    expect(could.get_by_role("row").nth(1)).to_contain_text("in the clear, all rows")
    expect(did.get_by_role("cell", name="maria", exact=True).first).to_be_visible()
    newest = changed.get_by_role("row").nth(1)
    expect(newest).to_contain_text("admin")
    expect(newest).to_contain_text("maria: masked, all rows → in the clear, all rows")
    overflow = "[...document.querySelectorAll('main, main .table')].filter((e) => e.scrollWidth > e.clientWidth).length"
    assert page.evaluate(overflow) == 0
    page.get_by_label("Day").fill("2020-01-01")
    expect(could.get_by_role("alert")).to_contain_text('records of share "people" begin')


def test_history_links_to_the_page_of_a_column_with_a_dot_in_its_name(server, owner, log_in):
    owner.execute('ALTER TABLE customers RENAME ssn TO "id.no"; CREATE SHARE people (ACCESS ORGANIZATION)')
    server.connect("maria", "people").execute("FROM customers")
    share_id = owner.value("SELECT share_id FROM (SHOW ALL SHARES) WHERE dropped_ts IS NULL")
    page = log_in("olivia", f"audit/{share_id}/history?column=main.customers.id.no")
    enter(page, "Who could see this column, and who changed that")
    expect(region(page, "Who could see it").get_by_role("row", name="maria")).to_contain_text("in the clear")
