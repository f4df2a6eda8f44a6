"""A comparison asks the question that its split poses, beside the baselines that suit it."""

import math

import numpy as np
import polars as pl
import pytest

import fuzzrec
from tests.evaluation.test_events_split import DAY, NEW_YEAR, ORDERS, shop


def by_hand(lists, test):
    """The hit rate, over the users of the test table."""
    return lists.join(test, on=["user", "item"])["user"].n_unique() / test["user"].n_unique()


@pytest.mark.parametrize(("method", "goal"), [("latest:1", "next"), ("random:0.1", "overall")])
def test_lists_have_the_goal_that_fits_the_split(method, goal):
    """Each user walks along the items from a place of their own, so the two goals give different lists."""
    user, step = np.divmod(np.arange(600), 10)
    folds = fuzzrec.split({"user": user, "item": (user * 7 + step) % 53, "step": step}, method)
    train, test = folds[0]
    model = fuzzrec.Hybrid(learn_rules=False).fit(train)
    report = fuzzrec.evaluate(folds, model, n=1)
    hits = {each: by_hand(model.recommend_all(1, goal=each), test.frame()) for each in ("next", "overall")}
    assert hits["next"] != hits["overall"]
    assert (report.record["goal"], report.results["hit_rate"][0]) == (goal, pytest.approx(hits[goal]))


@pytest.mark.parametrize(
    ("method", "goal", "validation"), [("latest", "next", "latest:0.2"), ("random", "overall", "random:0.2")]
)
def test_a_test_table_is_about_what_comes_next_if_it_is_later(data, method, goal, validation):
    train, test = (part.frame() for part in fuzzrec.split(data, method)[0])
    record = fuzzrec.tune(train, "item-neighbors", {"k": [5]}, test=test).record
    assert (record["goal"], record["validation"]) == (goal, validation)


@pytest.mark.parametrize(
    ("events", "method", "baselines"),
    [
        (shop(), "time", ["popular", "trending", "frequent"]),
        (shop(), "latest", ["popular", "frequent"]),
        (shop(), "random", ["popular"]),
        (shop().unique(["user", "item"], maintain_order=True), "time", ["popular", "trending"]),
    ],
)
def test_baselines_take_part_where_they_apply(events, method, baselines):
    assert fuzzrec.evaluate(events, [], split=method).results["model"].to_list() == baselines


def test_trending_beats_popular_once_the_season_turns():
    day = np.arange(3000) // 30
    item = np.where(day < 70, "ice", "tea")
    sales = {"user": np.arange(3000), "item": item, "time": NEW_YEAR + DAY * day}
    results = fuzzrec.evaluate(sales, "trending", split="time:0.1", n=1).results
    assert results["model", "hit_rate"].rows() == [("trending", 1), ("popular", 0)]


@pytest.mark.parametrize("name", ["time", "step"])
def test_trending_needs_a_clock(name):
    events = ORDERS.drop("time").with_columns(step=pl.int_range(9), time=NEW_YEAR).drop(name)
    with pytest.raises(fuzzrec.FuzzrecError, match="different times"):
        fuzzrec.Trending().fit(events)


def test_frequent_lists_own_habits_before_best_sellers():
    events = shop()
    found = fuzzrec.Frequent().fit(events).recommend(1, n=30, allow_seen=True)["item"].to_list()
    times = dict(events.filter(user=1).unique()["item"].value_counts().rows())
    assert [times.get(item) for item in found[: len(times)]] == sorted(times.values(), reverse=True)
    assert (
        found[len(times) :] == fuzzrec.Popular().fit(events).recommend(1, 30 - len(times))["item"].to_list()
    )


def kits(count):
    """Each basket is one of six kits of five items."""
    basket, part = np.divmod(np.arange(5 * count), 5)
    return pl.DataFrame({"user": basket % 20, "item": basket % 6 * 5 + part, "basket": basket})


@pytest.mark.parametrize("model", ["hybrid learn_rules=false", "item-neighbors"])
def test_the_rest_of_a_kit_is_found_from_three_of_its_items(model):
    shoppers = kits(120).with_columns(user="basket")
    report = fuzzrec.evaluate(shoppers, model, split="baskets", only="carts", n=2)
    ours, popular = report.results.select("recall", "list_users").rows()
    assert ours == (1, 24)
    assert popular[0] < 0.3
    assert "the rest of a cart" in str(report)


def test_the_baskets_split_holds_out_whole_baskets_by_the_seed():
    (train, test), (_, other) = (
        (part.events() for part in fuzzrec.split(kits(50), "baskets", seed=seed)[0]) for seed in (0, 1)
    )
    assert (len(train), len(test), test["basket"].n_unique()) == (200, 50, 10)
    assert not test.equals(other)


def test_carts_are_averaged_but_intervals_are_over_their_buyers():
    """The popular list is 0, 1, 2, ... Ann's two carts leave a first place, and Bob's a sixth."""
    baskets = {1: [0, 1, 2, 3], 2: [0, 1, 2, 3, 3, 99], 3: [5, 6, 7, 8], 4: [0, 1, 2, 99]}
    rows = [("ann" if at < 3 else "bob", item, at) for at, items in baskets.items() for item in items]
    test = pl.DataFrame(rows, ["user", "item", "basket"], orient="row")
    train = pl.DataFrame({"user": "cy", "item": range(9), "basket": 0})
    report = fuzzrec.evaluate(train, "popular", test=test, only="carts")
    sixth = 1 / math.log2(7)
    assert report.results["ndcg", "list_users"].row(0) == pytest.approx(((2 + sixth) / 3, 2))
    assert dict(report.per_user["user", "ndcg"].rows()) == pytest.approx({"ann": 1, "bob": sixth})


@pytest.mark.parametrize(
    ("events", "arguments", "message"),
    [
        (kits(30).drop("basket"), {}, "no baskets"),
        (kits(30).drop("basket"), {"split": "baskets"}, "no baskets"),
        (kits(30), {"split": "random"}, "keeps baskets whole"),
        (kits(30).filter(pl.col("item") % 5 < 3), {"split": "baskets"}, "over 3 known items"),
        (kits(30), {"split": "baskets", "lists": {"x": kits(1)}}, "Other programs"),
    ],
)
def test_carts_that_cannot_be_judged(events, arguments, message):
    with pytest.raises(fuzzrec.FuzzrecError, match=message):
        fuzzrec.evaluate(events, "popular", only="carts", **arguments)
