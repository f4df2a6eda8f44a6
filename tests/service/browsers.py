"""The Chromium and Firefox that are installed on this machine, and a visitor's actions in them."""

import shutil
from contextlib import closing, contextmanager

import pytest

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
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
        pytest.skip(f"{name.title()} is not on the PATH")
    with (
        playwright.sync_playwright() as driver,
        closing(driver[name].launch(executable_path=path, **OPTIONS[name])) as browser,
    ):
        yield browser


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
