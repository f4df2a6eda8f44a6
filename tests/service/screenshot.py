"""Retakes the manual's pictures of the page and the console: python -m tests.service.screenshot"""

import runpy
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from tests.service.browsers import launched, rate, settled
from tests.service.harness import command

ROOT = Path(__file__).absolute().parents[2]
RATINGS = {"Toy Story (1995)": 2, "Blade Runner (1982)": 4, "The Shining (1980)": 4, "Alien (1979)": 5}


def visit(page):
    for title, stars in RATINGS.items():
        rate(page, title, stars)
    with page.expect_response(lambda response: "q=godfather&" in response.url):
        page.get_by_role("searchbox").fill("godfather")


def look_up(page):
    page.get_by_role("link", name="console").click()
    page.get_by_role("link", name="Most active").click()
    page.wait_for_selector("#history li")
    page.get_by_role("combobox").select_option("category")


def take(browser, name, act, *source):
    with command(*source) as (_, client), browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.goto(str(client.base_url))
        act(page)
        settled(page)
        page.locator("summary").first.click()
        page.wait_for_selector(".contributions")
        page.mouse.move(0, 0)
        page.screenshot(path=name, full_page=True)
    # A palette takes a third of the bytes.
    Image.open(name).quantize(256, Image.Quantize.MAXCOVERAGE).save(
        ROOT / "docs/images" / name, optimize=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), launched("chromium") as browser:
        take(browser, "page.png", visit)
        runpy.run_path(ROOT / "examples/simulate_orders.py")
        take(browser, "console.png", look_up, "orders.csv", "--items", "products.csv")
