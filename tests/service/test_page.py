"""The page, in Chromium."""

import pytest

import fuzzrec
from tests.service.harness import chromium, rate, serving, settled

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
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


@pytest.fixture
def page(blank, client):
    blank.goto(str(client.base_url))
    expect(titles(blank)).to_have_count(10)
    return blank


def titles(page, method="default"):
    return page.locator(f"[data-method={method}] summary b")


def test_rating_changes_the_list_and_a_pick_opens_to_say_why(page, model):
    rate(page, "Alien (1979)", 5)
    rate(page, "Toy Story (1995)", 2)
    ids = dict(model.data.catalog.table.select("title", "item").rows())
    ratings = {ids["Alien (1979)"]: 5, ids["Toy Story (1995)"]: 2}
    picks = model.recommend(ratings=ratings)
    expect(titles(page)).to_have_text(picks["title"].to_list())
    settled(page)

    titles(page).first.click()
    why = model.explain(item=picks["item"][0], ratings=ratings)
    expect(page.locator(".contributions .bar")).to_have_count(len(why.parts))
    shown = page.locator(".contributions .number").all_inner_texts()
    assert sum(float(text.replace("\u2212", "-")) for text in shown) == pytest.approx(why.score, rel=0.03)
    expect(page.locator(".memberships")).to_contain_text(next(iter(why.memberships["genres"])))

    page.reload()
    expect(titles(page)).to_have_text(picks["title"].to_list())
    page.get_by_role("button", name="Clear all").click()
    expect(titles(page)).to_have_text(model.recommend()["title"].to_list())


def test_the_papers_methods_show_only_their_own_picks(page, model):
    page.get_by_role("switch").check()
    expect(page.locator("[data-method=ftm]")).to_contain_text("starts from items that you like")
    expect(page.locator("[data-method=fprs]")).to_contain_text("Rate 5 more")
    best = model.recommend(n=5)
    ratings = dict(zip(best["item"], [5, 4, 2, 5, 1], strict=True))
    for title, stars in zip(best["title"], ratings.values(), strict=True):
        assert titles(page, "fprs").count() == 0
        rate(page, title, stars)
    for name in ("ftm", "fprs"):
        picks = fuzzrec.model(name).fit(model.data).recommend(ratings=ratings).filter(source=name)
        assert len(picks)
        expect(titles(page, name)).to_have_text(picks["title"].to_list())


def test_the_keyboard_alone_is_enough(page):
    page.keyboard.press("Tab")
    page.keyboard.type("groundhog")
    expect(page.locator("#found li")).to_have_count(1)
    settled(page)
    for key in ["Tab", *["ArrowRight"] * 4, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#mine [aria-pressed=true]")).to_have_accessible_name("5 of 5")
    settled(page)
    for key in [*["Tab"] * 5, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".contributions")).to_contain_text("Groundhog Day")


def test_it_fits_a_phone_and_shows_markup_as_text(page, client):
    page.set_viewport_size({"width": 320, "height": 640})
    title = "<img src=x onerror=alert(1)>" + "W" * 60
    client.put("/items/x", json={"title": title, "genres": ["Horror", "<b>x</b>"]})
    rate(page, title, 5)
    settled(page)
    titles(page).first.click()
    expect(page.locator(".contributions")).to_contain_text(title)
    page.get_by_role("switch").check()
    settled(page)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_empty_loading_and_error_states(page):
    page.get_by_role("searchbox").fill("qqqqzzzz")
    expect(page.locator("#found")).to_contain_text("No title matches")
    held = []
    page.route("**/recommendations", lambda route: held.append(route), times=1)
    page.reload()
    expect(page.locator(".picks")).to_have_text("Loading…")
    while not held:
        page.wait_for_timeout(20)
    held[0].fulfill(status=503, json={"detail": "The store is down."})
    expect(page.get_by_role("alert")).to_contain_text("The store is down.")
    page.get_by_role("button", name="Try again").click()
    expect(titles(page)).to_have_count(10)


def test_it_asks_for_the_key(blank, model, file):
    with serving(model, file, key="sesame") as client:
        blank.goto(str(client.base_url))
        for key, shown in {"barley": "not accepted", "sesame": "Popular now"}.items():
            blank.get_by_label("API key").fill(key)
            blank.keyboard.press("Enter")
            expect(blank.get_by_text(shown)).to_be_visible()


def test_a_page_from_another_origin_can_neither_read_nor_write(page, client, model, tmp_path):
    with serving(model, tmp_path / "other.db") as other:
        # The page's own policy would stop these requests, so they come from a document without one.
        page.goto(f"{other.base_url}/health")
        outcomes = page.evaluate(
            """url => Promise.allSettled([
                fetch(url + "/users/7/ratings").then(answer => answer.json()),
                fetch(url + "/users/7", {method: "DELETE"}),
            ]).then(all => all.map(each => each.status))""",
            str(client.base_url),
        )
    assert outcomes == ["rejected", "rejected"]
    assert 'route="other",status="403"' in client.get("/metrics").text
    assert client.get("/users/7/ratings").json()["items"]
