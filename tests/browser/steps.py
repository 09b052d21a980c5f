"""What a user does on several pages."""

from playwright.sync_api import expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def tick(page, name):
    return page.get_by_role("checkbox", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def choose(page, menu, item):
    button(page, menu).click()
    page.get_by_role("menuitem", name=item).click()


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def save(page, name="Save changes"):
    button(page, name).click()
    expect(page.get_by_role("tab", name="Overview")).to_be_visible()


def hold(page, pattern):
    """Gives a list that collects the requests, each of which waits to be let go."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def expect_column(table, index, values):
    expect(table.locator(f"tbody td:nth-child({index + 1})")).to_have_text(values)
