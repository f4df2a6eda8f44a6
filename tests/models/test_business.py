"""Caps, boosts and pins, against a plain pass over the whole ranking."""

import gc
import weakref
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import FuzzrecError
from fuzzrec.models.copies import changed, with_items
from tests.reference import generated, shop
from tests.reference.business import boosted, ruled

ITEMS = shop.ITEMS + 3
COLORS, THINGS = (
    ["RED", "Pink", "blue", "Green", "Ivory"],
    ["LUNCH BAG", "DOORMAT", "MUG", "JUMBO BAG", "CLOCK", "Tin"],
)
CATALOG = generated.catalog(ITEMS).select(
    "item",
    "genres",
    title=pl.Series([f"{COLORS[i % 5]} {THINGS[i % 6]}, set of {i}" for i in range(ITEMS)]),
    category=pl.Series([None if i % 9 == 0 else f"Shelf {i % 7}" for i in range(ITEMS)]),
    margin=pl.Series([None if i % 11 == 0 else i % 8 / 8 for i in range(ITEMS)]),
)
VALUES = {
    row["item"]: {
        "genres": set(row["genres"].split("|")),
        "title": set(row["title"].lower().partition(",")[0].split()),
        **{name: {row[name]} - {None} for name in ("category", "margin")},
    }
    for row in CATALOG.to_dicts()
}
RICH = set(CATALOG.filter(pl.col("margin") >= 0.5)["item"])
RULES = {"cap": {"category": 1, "title": 3}, "boost": {"margin>=0.5": 1.5}, "pin": [60, 7]}
QUESTIONS = [
    {"user": 5},
    {"user": 6, "allow_seen": True},
    {"user": 12, "goal": "again"},
    {"user": 7, "where": "genres!=Horror", "exclude": [7, 8]},
    {"user": 8, "avoid": "genres=Drama|Comedy"},
    {},
    {"cart": [7, 31]},
    {"group": [1, 2]},
    {"history": [3], "about": "bag"},
]


def read(events):
    return fuzzrec.read(events, CATALOG, attributes=["genres", "category", "margin:number:0"])


@pytest.fixture(scope="module")
def model():
    return fuzzrec.Hybrid(learn_rules=False).fit(read(shop.orders(60)))


def items(table):
    return table["item"].to_list()


@given(
    st.sampled_from(QUESTIONS),
    st.dictionaries(st.sampled_from(["genres", "title", "category", "margin"]), st.integers(1, 4)),
    st.lists(st.integers(1, ITEMS), max_size=4),
    st.sampled_from([None, {"margin>=0.5": 3}]),
    st.sampled_from([1, 3, 10, 200]),
)
def test_a_list_is_a_greedy_pass_over_the_whole_ranking(model, question, cap, pin, boost, n):
    whole = model.recommend(n=ITEMS, boost=boost, **question)
    table = model.recommend(n=n, cap=cap, pin=pin, boost=boost, **question)
    assert items(table) == ruled(items(whole), VALUES, cap, pin, n)
    assert set(table["item", "score", "confidence"].rows()) <= set(
        whole["item", "score", "confidence"].rows()
    )


@pytest.mark.parametrize("variety", [0, 0.4])
def test_batches_equal_single_lists(model, variety):
    options = RULES | {"variety": variety, "reasons": True}
    everyone, similar = (
        model.recommend_all(users=[*range(1, 20), "new"], **options),
        model.similar_all(**options),
    )
    for user in (1, 7, 19, "new"):
        own = model.recommend(None if user == "new" else user, **options)
        assert_frame_equal(everyone.filter(user=str(user)).drop("user"), own)
    for item in (7, 31):
        own = similar.filter(item=item).drop("item").rename({"similar": "item"})
        assert_frame_equal(own, model.similar(item, **options))
        assert item not in items(own)


def test_variety_keeps_the_pins_first_and_the_caps(model):
    rules = {"cap": {"category": 3}, "pin": [102, 101]}
    varied = items(model.recommend(5, variety=0.9, **rules))
    assert varied != items(model.recommend(5, **rules))
    assert (len(varied), varied[:2]) == (10, [102, 101])
    assert ruled(varied, VALUES, rules["cap"], [], 10) == varied


@pytest.mark.parametrize("factor", [0.2, 4])
@pytest.mark.parametrize("name", ["hybrid", "content", "ftm", "item-neighbors", "user-neighbors", "popular"])
def test_a_boost_moves_items_only_its_own_way(name, factor):
    model = fuzzrec.model(name).fit(read(generated.ratings(items=ITEMS - 10)))
    for question in ({"user": 3}, {"user": 4, "avoid": "genres=Drama"}, {"ratings": {1: 1}}, {}):
        before = model.recommend(n=ITEMS, **question)
        after = model.recommend(n=ITEMS, boost={"margin>=0.5": factor}, **question)
        scores = {
            item: boosted(score, factor if item in RICH else 1)
            for item, score in before["item", "score"].rows()
        }
        assert dict(after["item", "score"].rows()) == pytest.approx(scores, rel=1e-6)
        gains = [
            (items(before).index(item) - items(after).index(item)) * (factor - 1) for item in RICH & {*scores}
        ]
        assert min(gains) >= 0 < max(gains)


def test_a_strangers_list_goes_by_boosted_popularity():
    sales = {1: 10, 5: 7, 2: 5, 6: 3}  # Of these, 5 and 6 have a high margin.
    rows = [(user, item) for item, count in sales.items() for user in range(count)]
    model = fuzzrec.Content().fit(read(pl.DataFrame(rows, ["user", "item"], orient="row")))
    assert items(model.recommend(n=5, among=[1, 2, 3, 5, 6, 7])) == [1, 5, 2, 6, 3]
    assert items(model.recommend(n=5, among=[1, 2, 3, 5, 6, 7], boost="margin>=0.5:1.5")) == [5, 1, 2, 6, 7]


def test_a_withdrawn_pin_is_passed_over(model):
    without = changed(model, None, replace(model.fitted, withdrawn=("101",)))
    assert items(without.recommend(5, n=1, pin=[101, 102])) == [102]


def test_names_without_spaces_are_capped_by_pairs_of_characters():
    titles = ["赤い弁当箱", "青い弁当箱", "箱庭", "緑茶", "紅茶"]
    sales = [(user, item) for item in range(5) for user in range(9 - item)]
    data = fuzzrec.read(
        pl.DataFrame(sales, ["user", "item"], orient="row"), {"item": range(5), "title": titles}
    )
    assert items(fuzzrec.Popular().fit(data).recommend(cap={"title": 1})) == [0, 2, 3, 4]


def test_rules_follow_a_changed_catalog_and_keep_no_old_one(model):
    first, second = items(model.recommend(5, n=2, cap={"category": 1}, where="category=Shelf 1|Shelf 2"))
    table = model.data.catalog.table
    moved = with_items(model, table.filter(item=str(first)).with_columns(item=pl.lit(str(second))))
    assert items(moved.recommend(5, among=[first, second], cap={"category": 1})) == [first]
    catalog = weakref.ref(moved.data.catalog)
    del moved
    gc.collect()
    assert catalog() is None


@pytest.mark.parametrize("question", QUESTIONS)
def test_explanations_tell_what_the_list_did(model, question):
    rules = RULES | {"boost": {"margin>=0.5": 1.5, "genres=Drama": 0.5}, "n": 5}
    table = model.recommend(reasons=True, **rules, **question)
    ranking = items(model.recommend(n=ITEMS, boost=rules["boost"], **question))
    for row in table.to_dicts():
        told = model.explain(item=row["item"], **rules, **question)
        assert (told.score, told.confidence, told.reason) == (row["score"], row["confidence"], row["reason"])
        assert sum(part.contribution for part in told.parts) == pytest.approx(told.score, abs=1e-5)
        kinds = [part.kind for part in told.parts]
        assert kinds.count("boost") == (row["item"] in RICH) + ("Drama" in VALUES[row["item"]]["genres"])
        assert (f"pinned at place {row['rank']}" in str(told)) == (row["item"] in RULES["pin"])
    unpinned = [item for item in items(table) if item not in RULES["pin"]]
    reached = ranking if len(table) < 5 else ranking[: ranking.index(unpinned[-1])]
    for item in ranking[:12]:
        kept_out = "kept out by the cap" in str(model.explain(item=item, **rules, **question))
        assert kept_out == (item in reached and item not in items(table))


def test_an_explanation_names_the_cap_and_a_pin_that_was_passed_over(model):
    second = items(model.recommend(5, where="category=Shelf 1"))[1]
    told = model.explain(5, second, where="category=Shelf 1", cap={"category": 1})
    assert "kept out by the cap category=1: items before it have used up 'Shelf 1'" in str(told)
    assert "pinned, but left out of this list" in str(model.explain(cart=[7], item=7, pin=[7]))


def test_reasons_give_no_rule_away(model):
    question = {"user": 8, "n": ITEMS, "reasons": True, "avoid": "genres=Drama"}
    plain = dict(model.recommend(**question)["item", "reason"].rows())
    pin = next(item for item, reason in plain.items() if reason.startswith("held back"))
    reasons = dict(model.recommend(**question, boost={"margin>=0.5": 50}, pin=pin)["item", "reason"].rows())
    assert reasons == plain | {pin: "picked for you"}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"cap": {"category": 0}}, "cap: Give a column and a whole number of at least 1"),
        ({"cap": {"category": 1.5}}, "cap: Give"),
        ({"cap": {"category": True}}, "cap: Give"),
        ({"cap": 2}, "cap: Give"),
        ({"cap": {"catgory": 2}}, "cap: Unknown attribute 'catgory'. Did you mean 'category'"),
        ({"cap": ["category=1", "category=2"]}, "cap: .* two different values"),
        *(({"boost": {"margin>0": f}}, "boost: Give a condition") for f in (0, -1, 1e9, float("nan"), None)),
        ({"boost": {"margin": 2}}, "boost: A filter looks like"),
        ({"boost": {"category=Shelf 9": 2}}, "boost: Unknown category value"),
        ({"pin": [7, "nope"]}, "pin: No item has the id 'nope'"),
    ],
)
def test_bad_rules_are_named(model, rules, message):
    with pytest.raises(FuzzrecError, match=f"^{message}"):
        model.recommend(5, **rules)


@pytest.mark.parametrize("only", ["lists", "carts"])
def test_evaluate_prices_rules(only):
    folds, name = fuzzrec.split(read(shop.orders(60))), "item-neighbors"
    report = fuzzrec.evaluate(folds, name, only=only, **RULES)
    ndcg = dict(report.results["model", "ndcg"].rows())
    plain, priced = ndcg[name], ndcg[f"{name} with business rules"]
    assert plain == fuzzrec.evaluate(folds, name, only=only).results["ndcg"][0] > priced
    assert f"of {name} by {priced - plain:+.4f} (-" in str(report)
    assert "cap category=1; cap title=3; boost margin>=0.5:1.5; pin 60; pin 7." in str(report)
    if only == "lists":
        lists = fuzzrec.model(name).fit(folds[0].train).recommend_all(**RULES)
        assert fuzzrec.evaluate(folds, lists={"own": lists}).results.filter(model="own")["ndcg"][0] == priced
