import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.harness import password_of

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, beside which asyncio.run fails.
def browser(request):
    assert request.node.get_closest_marker("system"), "make test needs no browser, so mark this module system"
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "these tests need chromium on the PATH, or its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def log_in(server, browser):
    """Gives a page that is logged in. A script's error, or a request to another host, fails the test."""
    contexts, faults, address = [], [], f"http://127.0.0.1:{server.http_port}/"

    def log_in(user, route="", **options):
        contexts.append(
            browser.new_context(
                viewport={"width": 1440, "height": 900}, permissions=["clipboard-read", "clipboard-write"], **options
            )
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(f"{address}#/{route}")
        page.get_by_label("User name").fill(user)
        page.get_by_label("Password or token").fill(password_of(user))
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Shared with me")).to_be_visible()
        return page

    yield log_in
    for context in contexts:
        context.close()
    assert faults == []
