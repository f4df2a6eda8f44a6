"""The page, in Chromium and in Firefox."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.io.inference.descriptions import catalog_row
from fuzzrec.models.copies import with_items
from tests.service import browsers
from tests.service.browsers import double_click, enter_key, expect, rate, serving_again, settled
from tests.service.harness import serving

browser, blank = browsers.browser, browsers.blank

BOOKS = pl.DataFrame(
    {
        "item": range(1, 61),
        "title": [f"Saga {n}" if n <= 40 else f"Atlas {n}" for n in range(1, 61)],
        "genres": ["Fantasy|Travel", "Travel|History", "History|Fantasy"] * 20,
        "authors": ["Author Á"] * 52 + ["Author Zed"] * 8,
    }
)


@pytest.fixture
def page(blank, client):
    blank.goto(str(client.base_url))
    expect(titles(blank)).to_have_count(10)
    return blank


def titles(page, method="default"):
    return page.locator(f"[data-method={method}] summary b")


@cache
def bookshop(*steps, sold=60):
    """A model of ratings in these steps, or with none, of purchases. Only the first books have sold."""
    random = np.random.default_rng(0)
    table = pl.DataFrame({"user": random.integers(40, size=500), "item": random.integers(sold, size=500) + 1})
    table = table.unique(maintain_order=True)
    if steps:
        table = table.with_columns(rating=random.choice(steps, len(table)))
    return fuzzrec.Hybrid().fit(fuzzrec.read(table, BOOKS))


def rate_the_popular(page, model, ratings):
    for title, rating in zip(model.recommend(n=len(ratings))["title"], ratings, strict=True):
        rate(page, title, rating)
    settled(page)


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
    for _ in ("the link to the console", "the search"):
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
    page.get_by_role("switch").check()
    settled(page)
    titles(page, "ftm").first.click()
    expect(page.locator(".contributions")).to_contain_text(title)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_empty_loading_and_error_states(page):
    page.get_by_role("searchbox").fill("qqqqzzzz")
    expect(page.locator("#found")).to_contain_text("Nothing matches")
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


def test_it_asks_for_the_key_once_and_remembers_it(blank, model, file):
    with serving(model, file, key="sesame") as client:
        blank.goto(str(client.base_url))
        expect(blank.get_by_label("API key")).to_be_focused()
        assert not blank.get_by_text("not accepted").is_visible()
        enter_key(blank, "sesame")
        expect(titles(blank)).to_have_count(10)
        blank.reload()
        expect(titles(blank)).to_have_count(10)
        assert not blank.get_by_label("API key").is_visible()


def test_a_wrong_key_can_be_corrected(blank, model, file):
    with serving(model, file, key="sesame") as client:
        blank.goto(str(client.base_url))
        for wrong in ("barley", "sesame\N{CYRILLIC SMALL LETTER YA}"):
            enter_key(blank, wrong)
            settled(blank)
            assert blank.get_by_role("alert").all_inner_texts() == ["That key was not accepted."]
        blank.reload()
        settled(blank)
        assert not blank.get_by_text("not accepted").is_visible()
        enter_key(blank, "sesame")
        expect(titles(blank)).to_have_count(10)


def test_a_key_that_is_turned_on_or_changed_later_is_asked_for(blank, model, file):
    with serving(model, file) as client:
        blank.goto(str(client.base_url))
        rate(blank, "Alien (1979)", 5)
        settled(blank)
    for key in ["sesame", "\N{GREEK SMALL LETTER SIGMA}esame"]:
        with serving_again(client, model, file, key=key):
            blank.get_by_role("switch").click()
            expect(blank.get_by_label("API key")).to_be_focused()
            assert not blank.get_by_role("alert").count()
            enter_key(blank, key)
            expect(blank.locator("#mine").get_by_text("Alien")).to_be_visible()
            settled(blank)
            expect(titles(blank)).to_have_count(10)


def test_ratings_belong_to_their_data(blank, model, file, tmp_path):
    books = bookshop(1, 2, 3, 4, 5)
    with serving(model, file) as client:
        blank.goto(str(client.base_url))
        # The books have the first id too, and not the second.
        for item in (7, 172):
            rate(blank, client.get(f"/items/{item}").json()["title"], 5)
        settled(blank)
        films = titles(blank).all_inner_texts()
    with serving_again(client, books, tmp_path / "books.db"):
        for action in (lambda: blank.get_by_role("searchbox").fill("Saga"), blank.reload):
            action()
            expect(titles(blank)).to_have_text(books.recommend()["title"].to_list())
            expect(blank.locator("#mine")).to_contain_text("None yet")
    with serving_again(client, model, file):
        blank.reload()
        expect(titles(blank)).to_have_text(films)


def test_a_rating_of_an_item_that_a_refit_dropped_does_not_block_the_picks(blank, file):
    books = bookshop(1, 2, 3, 4, 5)
    with serving(with_items(books, catalog_row(books.data.catalog, "99", "Pamphlet", {})), file) as client:
        blank.goto(str(client.base_url))
        rate(blank, "Pamphlet", 5)
        rate(blank, "Saga 1", 5)
        settled(blank)
    with serving_again(client, books, file):
        blank.reload()
        expect(titles(blank)).to_have_text(books.recommend(ratings={1: 5})["title"].to_list())
        expect(blank.locator("#mine .name")).to_have_text(["Saga 1"])


def test_purchases_get_a_like_button_and_fitting_words(blank, file):
    shop = bookshop(sold=7)
    with serving(shop, file) as client:
        blank.goto(str(client.base_url))
        reasons = ["Among the most chosen"] * 7 + ["Nobody has chosen it yet"] * 3
        expect(blank.locator("summary small")).to_have_text(reasons)
        blank.get_by_role("switch").check()
        expect(blank.locator("[data-method=fprs]")).to_contain_text("cannot work on likes")
        assert "rating" not in blank.locator("body").inner_text().lower()
        blank.get_by_role("searchbox").fill("Saga 3")
        blank.get_by_role("toolbar", name="Saga 3", exact=True).get_by_text("Like").click()
        expect(titles(blank)).to_have_text(shop.recommend(ratings={3: 1})["title"].to_list())
        expect(titles(blank, "ftm")).to_have_count(10)


def test_no_text_is_cut_when_methods_are_compared(page, model):
    rate_the_popular(page, model, [5, 4, 2, 5, 1])
    page.get_by_role("switch").check()
    expect(page.locator("summary small")).to_have_count(30)
    cut = "all => all.filter(text => text.scrollWidth > text.clientWidth + 1).map(text => text.textContent)"
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".name, .name > *").evaluate_all(cut) == []


def test_picks_that_only_low_ratings_left_over_are_not_called_popular(page, model):
    rate_the_popular(page, model, [1])
    expect(page.locator(".picks")).to_contain_text("low ones can only rule items out")
    assert "popular" not in page.locator(".picks").inner_text().lower()


def test_equal_ratings_are_named_as_what_stops_the_neighbors(page, model):
    page.get_by_role("switch").check()
    rate_the_popular(page, model, [5] * 5)
    expect(page.locator("[data-method=fprs]")).to_contain_text("Your ratings are all equal")


@pytest.mark.parametrize("steps", [[n / 2 for n in range(1, 9)], list(range(1, 11))], ids=["0.5-4", "1-10"])
def test_the_buttons_are_the_datas_own_steps(blank, file, steps):
    books = bookshop(*steps)
    with serving(books, file) as client:
        blank.goto(str(client.base_url))
        buttons = blank.locator("#found").get_by_role("toolbar").first.get_by_role("button")
        expect(buttons).to_have_count(len(steps))
        assert buttons.evaluate_all("all => all.map(button => button.ariaLabel)") == [
            f"{step:g} of {steps[-1]:g}" for step in steps
        ]
        rate(blank, "Saga 1", steps[-2])
        expect(titles(blank)).to_have_text(books.recommend(ratings={1: steps[-2]})["title"].to_list())


def test_a_double_click_or_a_held_key_acts_once(page, model):
    rate_the_popular(page, model, [5, 4, 3, 2])
    double_click(page.get_by_role("button", name="Remove").first)
    assert page.locator("#mine li").count() == 3
    page.get_by_role("button", name="Remove").first.focus()
    page.keyboard.down("Enter")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert page.locator("#mine li").count() == 2
    double_click(page.locator("#found").get_by_role("button", name="5 of 5").first)
    expect(page.locator("#found [aria-pressed=true]").first).to_have_accessible_name("5 of 5")


def test_a_silent_service_gets_a_message_and_one_retry_serves_everything(page):
    page.get_by_role("switch").check()
    settled(page)
    page.clock.install()
    page.evaluate("() => { window.realFetch = fetch; window.fetch = () => new Promise(() => {}) }")
    page.locator("#found").get_by_role("button", name="5 of 5").first.click()
    page.get_by_role("searchbox").fill("groundhog")
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_have_text("The service has not answered yet.")
    page.evaluate("() => { window.fetch = realFetch }")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#found li")).to_have_count(1)
    expect(titles(page, "ftm")).to_have_count(10)
    settled(page)
    assert not page.get_by_role("alert").count()


def test_a_stopped_service_gets_one_message(blank, model, file):
    with serving(model, file) as client:
        blank.goto(str(client.base_url))
        expect(titles(blank)).to_have_count(10)
    blank.get_by_role("searchbox").fill("groundhog")
    expect(blank.locator("#found li")).to_have_count(0)
    blank.get_by_role("switch").check()
    settled(blank)
    assert blank.get_by_role("alert").all_inner_texts() == ["The service cannot be reached."]
    with serving_again(client, model, file):
        blank.get_by_role("button", name="Try again").click()
        expect(blank.locator("#found li")).to_have_count(1)
        expect(titles(blank)).to_have_count(10)


def test_a_search_reaches_all_matches_of_a_title_or_an_author(blank, file):
    with serving(bookshop(1, 2, 3, 4, 5), file) as client:
        blank.goto(str(client.base_url))
        found = blank.locator("#found")
        blank.get_by_role("searchbox").fill("saga")
        for count in (6, 36):
            expect(found).to_contain_text(f"{count} of 40")
            found.get_by_role("button", name="Show more").press("Enter")
            expect(found.locator("li").nth(count).get_by_role("button").first).to_be_focused()
        names = [text.splitlines()[0] for text in found.locator(".name").all_inner_texts()]
        assert sorted(names) == sorted(BOOKS["title"][:40])
        assert not found.get_by_role("button", name="Show more").count()
        blank.get_by_role("searchbox").fill("zed")
        expect(found).to_contain_text("6 of 8")
        expect(found.locator("small")).to_contain_text(["Author Zed"] * 6)


def test_a_page_from_another_origin_can_neither_read_nor_write(browser, client, model, tmp_path):
    with serving(model, tmp_path / "other.db") as other, browser.new_page() as page:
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
