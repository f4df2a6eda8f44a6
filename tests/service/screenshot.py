"""Retakes the README's picture: python -m tests.service.screenshot"""

import tempfile
from pathlib import Path

from tests.service.browsers import launched, rate, settled
from tests.service.harness import command

PICTURE = Path(__file__).parents[2] / "docs/images/page.png"
RATINGS = {"Toy Story (1995)": 2, "Blade Runner (1982)": 4, "The Shining (1980)": 4, "Alien (1979)": 5}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        command(cwd=folder) as (_, client),
        launched("chromium") as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
        page.goto(str(client.base_url))
        for title, stars in RATINGS.items():
            rate(page, title, stars)
        with page.expect_response(lambda response: "q=godfather&" in response.url):
            page.get_by_role("searchbox").fill("godfather")
        settled(page)
        page.locator("summary").first.click()
        page.wait_for_selector(".contributions")
        page.mouse.move(0, 0)
        page.screenshot(path=PICTURE, full_page=True)
