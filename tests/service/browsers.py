"""The Chromium and Firefox that are installed on this machine, and a visitor's actions in them."""

import shutil
import socket
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest

from tests.service.harness import serving

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
# Neither browser may resolve a name, so none of its background services reaches the network.
OPTIONS = {
    "chromium": {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]},
    "firefox": {
        # Playwright otherwise expects its own patched build. This channel speaks WebDriver BiDi.
        "channel": "moz-firefox",
        "firefox_user_prefs": {
            "network.dns.disabled": True,
            "network.trr.mode": 5,  # No DNS over HTTPS either.
            "network.proxy.type": 0,
            "network.captive-portal-service.enabled": False,
        },
    },
}


@contextmanager
def launched(name):
    if not (path := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
        pytest.skip(f"{name.title()} is not on the PATH")
    with (
        playwright.sync_playwright() as driver,
        closing(driver[name].launch(executable_path=path, **OPTIONS[name])) as browser,
    ):
        yield browser


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as browser:
        yield browser


@pytest.fixture
def blank(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
    yield page
    page.close()
    assert not problems


@contextmanager
def serving_again(client, *arguments, **options):
    """Another service at the address of one that has stopped."""
    listener = socket.create_server(("127.0.0.1", client.base_url.port))
    with patch("socket.create_server", return_value=listener), serving(*arguments, **options):
        yield


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def rate(page, title, rating):
    # The title may be among the last matches too, and a click on those is lost if they are replaced under it.
    if (search := page.get_by_role("searchbox")).input_value() != title:
        with page.expect_response(lambda response: "/items?q=" in response.url and "q=&" not in response.url):
            search.fill(title)
    page.wait_for_selector("#found[aria-busy]", state="detached")
    group = page.locator("#found").get_by_role("toolbar", name=f"Rate {title}", exact=True)
    group.locator(f"button[value='{rating}']").click()


def double_click(button):
    """Playwright's own reaches Firefox as two first clicks, which a real double click never does."""
    button.click()
    button.dispatch_event("click", {"detail": 2})


def settled(page):
    page.wait_for_selector("[aria-busy]", state="detached")
