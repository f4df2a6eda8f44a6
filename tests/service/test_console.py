"""The owner's console, in Chromium and in Firefox."""

import re
from functools import cache

import polars as pl
import pytest

import fuzzrec
from fuzzrec.explain.rules import curves
from fuzzrec.models.base import rule_bases
from tests.service import browsers
from tests.service.browsers import enter_key, expect, serving_again, settled
from tests.service.harness import serving

browser, blank = browsers.browser, browsers.blank

HOSTILE = "<img src=x onerror=alert(1)>/?#%& zebra " + "W" * 60
PRODUCTS = pl.DataFrame(
    {
        "item": [*map(str, range(30)), HOSTILE],
        "title": [
            *(f"{('Red', 'Blue')[n % 2]} {('mug', 'bag', 'lamp')[n // 10]} {n}" for n in range(30)),
            HOSTILE,
        ],
        "category": ["Kitchen"] * 10 + ["Bags"] * 10 + ["Lights"] * 10 + ["<b>x</b>"],
    }
)
OPENING = 1_700_000_000


@cache
def shop():
    """Orders with a clock, repeats and a return, and one customer, order and product named to do harm."""
    rows = [
        (
            str(order % 40),
            str((order % 40 + order // 40 % 8 * 2 + line) % 30),
            2,
            str(order),
            OPENING + 3600 * order,
        )
        for order in range(800)
        for line in (0, 1)
    ]
    rows += [("7", "7", -1, "C1", OPENING + 3600 * 800), (HOSTILE, "1", 1, HOSTILE, OPENING)]
    rows += [(user, HOSTILE, 1, HOSTILE, OPENING) for user in ("1", "2", "3")]
    orders = pl.DataFrame(rows, ["user", "item", "quantity", "invoice", "time"], orient="row")
    return fuzzrec.Hybrid().fit(fuzzrec.read(orders, PRODUCTS))


@pytest.fixture
def client(file):
    with serving(shop(), file) as client:
        yield client


@pytest.fixture
def page(blank, client):
    blank.goto(f"{client.base_url}/console")
    expect(titles(blank)).to_have_count(10)
    return blank


def titles(page):
    return page.locator("#picks summary b")


def shows(page, model=None, **question):
    expected = (model or shop()).recommend(**question)["title"].to_list()
    assert expected
    expect(titles(page)).to_have_text(expected)


def look_up(page, user):
    page.get_by_label("Look up a").fill(user)
    page.keyboard.press("Enter")
    expect(page.locator("#picks-title")).to_contain_text(user)
    settled(page)


def add(page, title):
    page.get_by_label("Add to the cart").fill(title)
    expect(page.locator("#found li").first).to_contain_text(title)
    settled(page)
    page.get_by_role("button", name=f"Add {title}", exact=True).click()


def test_a_customer_has_a_history_a_taste_and_a_list_for_each_goal(page, client):
    shows(page)
    look_up(page, "7")
    expect(page.locator("#history li").first).to_have_text(
        re.compile("18 Dec 2023 · order C1Blue mug 7returned 1$")
    )
    expect(page.locator("#history li").nth(1)).to_contain_text("bought 2")
    expect(page.locator("#history")).to_contain_text("30 of 41")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#history li")).to_have_count(41)
    expect(page.locator("#taste .barred > :first-child")).to_have_text(
        shop().taste("7", 5)["value"].to_list()
    )
    for goal in ("again", "overall", "next"):
        page.get_by_role("radio", name=goal.title()).check()
        shows(page, user="7", goal=goal)
    assert not re.search(r"\b(users?|ratings?|rated)\b", page.locator("body").inner_text().lower())

    client.post("/events", json={"events": [{"user": "7", "item": "0", "event": "view"}]}).raise_for_status()
    look_up(page, "7")
    expect(page.locator("#history li").first).to_contain_text("Red mug 0liveviewed")
    look_up(page, "nobody")
    expect(page.locator("#history")).to_contain_text("Nothing is known of the customer “nobody”")
    expect(page.locator("#taste")).to_contain_text("Nothing sets them apart")
    shows(page)
    page.go_back()
    expect(page.get_by_label("Look up a customer")).to_have_value("7")


def test_a_pick_opens_to_every_part_of_its_sum(page):
    look_up(page, "7")
    page.get_by_role("radio", name="Overall").check()
    shows(page, user="7", goal="overall")
    settled(page)
    why = shop().explain("7", shop().recommend("7", goal="overall")["item"][0], goal="overall")
    titles(page).first.click()
    page.get_by_role("button", name="more, each smaller").click()
    expect(page.get_by_role("list", name="Every part")).to_be_focused()
    shown = page.locator(".contributions .number").all_inner_texts()
    assert len(shown) == len(why.parts)
    assert sum(float(text.replace("\u2212", "-")) for text in shown) == pytest.approx(why.score, rel=0.03)


@pytest.mark.parametrize("user", [None, "7"])
def test_a_cart_words_and_a_cap_shape_the_list(page, user):
    if user:
        look_up(page, user)
    page.get_by_label("In words").fill("red qqqq")
    shows(page, user=user, goal="next", about="red")
    expect(page.locator("#picks")).to_contain_text("No product has the word “qqqq”")
    page.get_by_label("In words").clear()
    page.get_by_role("radio", name="Cart").check()
    expect(page.locator("#picks")).to_contain_text("The cart is empty")
    add(page, "Red mug 4")
    add(page, "Red bag 12")
    shows(page, user=user, cart=["4", "12"])
    page.get_by_role("button", name="Remove Red mug 4").click()
    page.get_by_label("At most").press("ArrowDown")
    page.get_by_role("combobox").select_option("category")
    shows(page, user=user, cart=["12"], cap={"category": 1})
    settled(page)
    titles(page).first.click()
    expect(page.locator(".contributions")).to_contain_text("What makes its score")


def test_ratings_get_their_own_words_and_learned_rules_their_sets(blank, model, file):
    with serving(model, file) as client:
        blank.goto(str(client.base_url))
        blank.get_by_role("link", name="console").click()
        blank.get_by_role("link", name="Typical").click()
        expect(blank.locator("#history .number").first).to_have_text(re.compile(r"^\d(\.5)? of 5$"))
        expect(blank.get_by_label("Look up a user")).not_to_be_empty()
        blank.get_by_role("radio", name="Cart").check()
        add(blank, "Alien (1979)")
        expect(blank.locator("#picks")).to_contain_text("The data has no baskets")

        blank.get_by_role("link", name="Rules").click()
        blank.get_by_role("radio", name="Overall").check()
        drawn = curves(rule_bases(model)["overall"])
        expect(blank.locator("figcaption")).to_have_text([f"…{name}" for name in drawn.effects])
        expect(blank.locator(".told li")).to_contain_text(
            [rule[1:] for rule in model.rules("overall")["rule"]]
        )
        chart, effects = blank.get_by_role("img").first, next(iter(drawn.effects.values()))
        expect(chart).to_have_accessible_name(
            re.compile(f"{abs(effects[0, -1]):.1f} if the history has 1 item")
        )
        expect(chart.locator(".set")).to_have_count(8)
        points = [line.get_attribute("points").split() for line in chart.locator(".curve").all()]
        heights = pl.Series([-float(point.split(",")[1]) for line in points for point in line])
        assert pl.select(pl.corr(heights, pl.Series(effects.ravel()))).item() == pytest.approx(1)


def test_a_bare_model_says_what_it_lacks(blank, file):
    with serving(
        fuzzrec.Popular().fit({"user": ["a", "b", "."], "item": ["tea", "jam", "tea"]}), file
    ) as client:
        blank.goto(f"{client.base_url}/console#lists/a")
        expect(blank.locator("#taste")).to_contain_text("needs a catalog with attributes")
        expect(blank.get_by_label("At most")).to_be_hidden()
        look_up(blank, ".")
        expect(blank.locator("#history")).to_contain_text("No address can hold this id")
        blank.get_by_role("link", name="Rules").click()
        expect(blank.locator("#rules")).to_contain_text("has no rules")
        blank.get_by_role("link", name="Data health").click()
        expect(blank.locator("#health")).to_contain_text("The events have no dates")
        assert not blank.get_by_role("alert").count()


def test_the_keyboard_alone_is_enough_and_the_key_is_asked_for_once(blank, file):
    def press(*keys):
        for key in keys:
            blank.keyboard.press(key)

    with serving(shop(), file, key="sesame") as client:
        blank.goto(f"{client.base_url}/console")
        expect(blank.get_by_label("API key")).to_be_focused()
        enter_key(blank, "sesame")
        expect(blank.get_by_role("link", name="Customers")).to_be_focused()
        settled(blank)
        press("Tab", "Tab", "Tab", "7", "Enter")
        shows(blank, user="7")
        press(*["Tab"] * (2 + blank.locator("#examples a").count()), *["ArrowRight"] * 3, *["Tab"] * 4)
        blank.keyboard.type("Red mug 4")
        expect(blank.locator("#found li")).to_have_count(1)
        settled(blank)
        press("Tab", "Enter")
        shows(blank, user="7", cart=["4"])
        settled(blank)
        press("Tab", "Tab", "Enter")
        expect(blank.locator(".contributions")).to_contain_text("Red mug 4")
        blank.get_by_role("link", name="Visitor").first.press("Enter")
        expect(blank.locator("summary")).to_have_count(10)


def test_every_view_fits_a_phone_and_shows_markup_as_text(page):
    def fits():
        settled(page)
        assert page.locator("img, li > b, span > b:not(summary *)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

    page.set_viewport_size({"width": 320, "height": 640})
    look_up(page, HOSTILE)
    expect(page.locator("#history")).to_contain_text(f"order {HOSTILE}")
    shows(page, user=HOSTILE)
    page.get_by_label("In words").fill("zebra")
    expect(titles(page)).to_have_text([HOSTILE])
    settled(page)
    titles(page).click()
    expect(page.locator(".memberships")).to_contain_text("<b>x</b>")
    fits()
    page.get_by_role("radio", name="Cart").check()
    add(page, HOSTILE)
    expect(page.locator("#cart")).to_contain_text(HOSTILE)
    fits()
    for view, text in ("Rules", "These rules are fixed"), ("Data health", "Order lines per day"):
        page.get_by_role("link", name=view).click()
        expect(page.locator("main")).to_contain_text(text)
        fits()
    expect(page.locator("#health .warning")).to_contain_text("2023-12-18")
    page.get_by_role("link", name="Customers").click()
    expect(page.get_by_label("Look up a customer")).to_have_value(HOSTILE)


def test_a_stopped_service_gets_one_message_and_other_data_a_fresh_start(blank, model, file, tmp_path):
    with serving(shop(), file) as client:
        blank.goto(f"{client.base_url}/console")
        blank.get_by_role("radio", name="Cart").check()
        add(blank, "Red mug 4")
        shows(blank, cart=["4"])
    look_up(blank, "7")
    assert blank.get_by_role("alert").all_inner_texts() == ["The service cannot be reached."]
    with serving_again(client, model, tmp_path / "films.db"):
        blank.get_by_role("button", name="Try again").click()
        shows(blank, model, user=7)
        settled(blank)
        assert not blank.get_by_role("alert").count()
        assert not blank.locator("#cart li").count()
