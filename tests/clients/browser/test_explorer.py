import pytest
from playwright.sync_api import expect

from tests.clients.browser.steps import expect_column, region

pytestmark = pytest.mark.system

COMMENTS = """COMMENT ON TABLE orders IS 'What <b>was</b> bought';
    COMMENT ON COLUMN orders.amount IS 'The price that the customer paid, in euros and with tax';
    COMMENT ON COLUMN customers.ssn IS 'For the tax office'"""


@pytest.mark.parametrize(("width", "scheme", "update"), [(1440, "light", "AUTOMATIC"), (390, "dark", "MANUAL")])
def test_reader_finds_a_column_by_its_comment_with_the_keyboard(owner, log_in, width, scheme, update):
    owner.execute(COMMENTS)
    owner.execute(f"""CREATE SHARE eu (INCLUDE_PATTERN 'customers, orders', ACCESS ORGANIZATION, UPDATE {update}) WITH
        RULE eu FILTER COLUMNS 'region' USING (value = 'EU'), RULE ssn MASK COLUMNS 'ssn' USING ('*')""")
    page = log_in("maria", "received/olivia/eu")
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)
    freshness = "Live Each query" if update == "AUTOMATIC" else "under a minute ago. It changes only when"
    expect(page.get_by_role("note", name="Freshness")).to_contain_text(freshness)

    page.get_by_role("searchbox").focus()
    page.keyboard.type("tax office")
    expect(page.get_by_text("No name or comment has that")).to_be_visible()
    page.keyboard.press("Control+a")
    page.keyboard.type("TAX")
    tables = region(page, "Object explorer").locator("ul ul li")
    expect(tables).to_have_text(["ordersamount: … and with tax"])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    detail = region(page, "main.orders")
    expect(detail.get_by_text("What <b>was</b> bought")).to_be_visible()
    columns = detail.get_by_role("table", name="Columns")
    expect_column(columns, 0, ["id", "customer_id", "region", "amount", "order_date"])
    box = columns.get_by_text("in euros and with tax").bounding_box()
    assert box["x"] + box["width"] <= width
