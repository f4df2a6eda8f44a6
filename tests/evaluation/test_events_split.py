"""Splits by time cut the events themselves, and the metrics tell new items from repeats."""

import math
from collections import Counter
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzrec

DAY, NEW_YEAR = 86_400, 1_704_067_200
ROWS = st.lists(st.tuples(st.integers(1, 3), st.sampled_from("abcd"), st.integers(0, 5), st.integers(1, 3)))
ORDERS = pl.DataFrame(
    [
        *[(user, item, "2024-01-01") for user in ("ann", "bob") for item in ("tea", "mug")],
        ("cy", "tea", "2024-01-02"),
        ("cy", "jam", "2024-01-02"),
        ("ann", "tea", "2024-03-01"),
        ("bob", "jam", "2024-03-01"),
        ("dee", "mug", "2024-03-01"),
    ],
    ["user", "item", "time"],
    orient="row",
)


def table(rows, last):
    """Two more rows keep both parts of every split filled."""
    frame = pl.DataFrame(
        [(9, "y", 0, 1), (9, "z", 5, 2), *rows], ["user", "item", "time", last], orient="row"
    )
    return frame.with_columns(time=NEW_YEAR + DAY * pl.col("time"))


def shop():
    random = np.random.default_rng(0)
    user, day = random.integers(0, 40, 900), random.integers(0, 30, 900)
    return pl.DataFrame(
        {"user": user, "item": user % 4 * 10 + random.integers(0, 25, 900), "time": NEW_YEAR + DAY * day}
    )


@given(ROWS)
def test_a_time_split_is_the_rows_cut_by_hand(rows):
    raw = table(rows, "count")
    [fold] = fuzzrec.split(raw, "time:2024-01-04")
    later = pl.col("time") >= NEW_YEAR + 3 * DAY
    for part, by_hand in zip(fold, (raw.filter(~later), raw.filter(later)), strict=True):
        assert part.events().equals(fuzzrec.read(by_hand).events())
        assert part.frame().equals(fuzzrec.read(by_hand).frame())


@pytest.mark.parametrize("kind", ["hybrid", "item-neighbors", "user-neighbors", "popular"])
def test_a_model_learns_nothing_from_after_the_cut(kind):
    raw = shop().with_columns(user=pl.col("user") + 100 * (pl.col("time") > NEW_YEAR + 25 * DAY))
    [(train, _)] = fuzzrec.split(raw, "time:2024-01-21")
    by_hand = raw.filter(pl.col("time") < NEW_YEAR + 20 * DAY)
    found, expected = (
        dict(fuzzrec.model(kind).fit(data).recommend(1)["item", "score"].rows()) for data in (train, by_hand)
    )
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("method", ["time:2024-01-04", "latest:1", "latest:0.5"])
@given(rows=ROWS)
def test_a_basket_is_never_parted(method, rows):
    [fold] = fuzzrec.split(raw := table(rows, "basket"), method)
    train, test = (part.events() for part in fold)
    assert len(train) + len(test) == len(raw)
    assert train.join(test, on=["user", "basket"]).is_empty()
    assert method.startswith("latest") or train["time"].max() < NEW_YEAR + 3 * DAY


@pytest.mark.parametrize("method", ["time:2024-01-04", "latest:1", "k-fold:2"])
@given(rows=ROWS)
def test_a_rating_given_twice_is_never_in_both_parts(method, rows):
    train, test = fuzzrec.split(fuzzrec.read(raw := table(rows, "rating"), scale=(1, 5)), method)[0]
    assert len(train) + len(test) == len(raw.unique(["user", "item"]))
    assert train.events().join(test.events(), on=["user", "item"]).is_empty()


@pytest.mark.parametrize(
    "order",
    [{"step": [3, 3, 1, 2, 1]}, {"basket": list("AABCD"), "time": NEW_YEAR + np.array([8, 9, 1, 2, 3])}],
)
def test_the_latest_is_the_last_basket_of_everyone_who_has_two(order):
    [(_, test)] = fuzzrec.split({"user": [1, 1, 1, 1, 2], "item": list("abacd")} | order, "latest:1")
    assert test.events()["user", "item"].rows() == [(1, "a"), (1, "b")]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda t: t, "time:0.2"),
        (lambda t: t.rename({"time": "step"}), "latest:1"),
        (lambda t: t.drop("time"), "random:0.2"),
        (lambda t: t.with_columns(time=NEW_YEAR), "random:0.2"),
    ],
)
def test_the_default_split_follows_the_data(change, name):
    assert fuzzrec.evaluate(change(shop()), "popular").record["split"] == name


@pytest.mark.parametrize("own_test", [False, True])
def test_new_items_and_repeats_are_judged_apart(own_test):
    """The popular list is tea, mug, jam. Ann only repeats, Bob tries jam, and Dee has no history."""
    data, how = (ORDERS[:6], {"test": ORDERS[6:]}) if own_test else (ORDERS, {"split": "time:2024-02-01"})
    theirs = {"user": ["ann", "bob", "bob", "dee"], "item": ["tea", "tea", "jam", "tea"]}
    report = fuzzrec.evaluate(data, "popular", lists={"theirs": theirs}, **how)
    second = 1 / math.log2(3)
    names = "ndcg", "list_users", "ndcg_with_repeats", "precision_with_repeats", "recall_with_repeats"
    found = {
        model: report.results.filter(model=model).select(names).row(0) for model in ("popular", "theirs")
    }
    assert found["popular"] == pytest.approx(((1 + second) / 2, 2, (1 + 0.5 + second) / 3, 0.1, 1))
    assert found["theirs"] == pytest.approx((1 / 2, 2, (1 + second) / 3, 0.2 / 3, 2 / 3))
    assert report.record["repeats"] == pytest.approx(1 / 3)
    assert "33% of the test events repeat" in str(report)


def test_without_repeats_the_report_has_no_such_figures():
    report = fuzzrec.evaluate(shop().unique(["user", "item"], maintain_order=True), "popular")
    assert report.record["repeats"] == 0
    assert "ndcg_with_repeats" not in report.results


def test_where_everything_is_a_repeat_only_those_figures_are_given():
    report = fuzzrec.evaluate(ORDERS[:7], "popular", split="time:2024-02-01")
    assert (report.record["repeats"], report.results["ndcg_with_repeats"][0]) == (1, 1)
    assert "allow repeats" in str(report)


def test_saved_folds_give_the_same_figures(tmp_path):
    folds = fuzzrec.split(shop())
    train, test = folds.save(tmp_path)
    direct, saved = fuzzrec.evaluate(folds, "popular"), fuzzrec.evaluate(train, "popular", test=test)
    assert saved.results["ndcg", "ndcg_with_repeats"].equals(direct.results["ndcg", "ndcg_with_repeats"])


@pytest.mark.parametrize("metric", ["ndcg", "recall_with_repeats"])
def test_tuning_tests_on_the_same_cut(metric):
    tuned = fuzzrec.tune(shop(), "item-neighbors", {"k": [1, 20]}, metric=metric)
    again = fuzzrec.evaluate(shop(), {"winner": tuned.model}).results.filter(model="winner")
    assert tuned.record["split"] == "time:0.2"
    assert again[metric].item() in tuned.results[metric]


def test_popular_on_online_retail_scores_as_by_hand(real_data):
    file = real_data / "baskets" / "online-retail.csv.gz"
    raw = pl.read_csv(file, infer_schema=False).drop_nulls("CustomerID")
    raw = raw.select(
        user="CustomerID",
        item="StockCode",
        n=pl.col("Quantity").cast(int),
        late=pl.col("InvoiceDate").str.to_datetime() >= datetime(2011, 11, 9),
    )
    had, wanted, liked = set(), {}, Counter()
    for late, user, item, n in raw.group_by("late", "user", "item").agg(pl.sum("n")).sort("late").rows():
        if not late:
            had.add((user, item))
            liked[item] += 1 - 0.5 / (1 + math.log2(1 + n)) if n > 0 else 0
        elif n > 0 and (user, item) not in had:
            wanted.setdefault(user, set()).add(item)
    charges = {"POST", "DOT", "C2", "23444", "23574", "BANK CHARGES", "D", "M"}
    best = [item for item, _ in liked.most_common(500) if item not in charges]
    gains, each = 1 / np.log2(np.arange(2, 12)), []
    for user, items in wanted.items():
        top = [item for item in best if (user, item) not in had][:10]
        each.append(gains @ [item in items for item in top] / gains[: len(items)].sum())
    results = fuzzrec.evaluate(file, "popular", split="time:2011-11-09").results
    assert results["list_users", "ndcg"].row(0) == pytest.approx((len(each), np.mean(each)), rel=1e-6)


def test_a_saved_split_keeps_a_dislike(tmp_path):
    events = {"user": [1, 1, 1, 2, 2], "item": [1, 2, 3, 1, 3], "step": [1, 2, 3, 1, 2]}
    folds = fuzzrec.split(events | {"event": ["buy", "dislike", "view", "view", "buy"]})
    folds.save(tmp_path)
    [(train, _)], saved = folds, fuzzrec.read(next(tmp_path.rglob("train*")))
    assert saved.frame()["rating"].to_list() == train.frame()["rating"].to_list()
    assert 0.0 in saved.frame()["rating"]
