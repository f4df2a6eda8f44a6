"""Evaluation a partition at a time. On disk, any job that loads all the events is refused."""

import gc

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import scratch
from fuzzrec.data import partitions
from fuzzrec.evaluation import evaluator, metrics, splits, systems
from tests.reference import generated, shop

ORDERS, REVIEWS = (each.sample(fraction=1, shuffle=True, seed=0) for each in (shop.orders(), shop.reviews()))
CATALOG = generated.catalog(shop.ITEMS + 3)


@pytest.fixture
def large(tmp_path, on_disk):
    def read(frame):
        frame.write_parquet(path := tmp_path / "events.parquet")
        data = fuzzrec.read(path, CATALOG)
        assert data.on_disk
        assert len(data.partitions) > 2
        return data

    with on_disk():
        yield read


def events(part):
    with fuzzrec.using(memory="1GB"):
        return part.events().sort("user", maintain_order=True)


def same_figures(one, other, tolerance=1e-9):
    for name, table in one.tables.items():
        ours, theirs = (each.drop("^.*_seconds$") for each in (table, other.tables[name]))
        assert_frame_equal(ours, theirs, rel_tol=tolerance, abs_tol=tolerance, check_dtypes=False)


@pytest.mark.parametrize("method", ["k-fold:2", *(name for name in splits.METHODS if name != "k-fold")])
def test_a_split_is_the_same_on_disk_and_in_memory(large, method):
    on_disk, in_memory = (fuzzrec.split(data, method, seed=3) for data in (large(ORDERS), ORDERS))
    assert repr(on_disk) == repr(in_memory)
    for ours, theirs in zip(on_disk, in_memory, strict=True):
        assert ours.train.on_disk
        assert len(ours.train.held) + len(ours.test.held) == len(ORDERS)
        assert all(events(one).equals(events(other)) for one, other in zip(ours, theirs, strict=True))


def test_partitions_do_not_share_their_random_numbers(large):
    first, second, *_ = fuzzrec.split(large(REVIEWS), "random:0.5").fold.partitions
    assert (first[:500] == second[:500]).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("share", [0.0001, 0.2, 0.77])
def test_the_time_of_the_cut_is_exact(large, share):
    times = 1_700_000_000 + np.random.default_rng(0).permutation(len(REVIEWS))
    [(_, test)] = fuzzrec.split(large(REVIEWS.drop("basket").with_columns(time=times)), f"time:{share}")
    assert events(test)["time"].min() == np.quantile(times, 1 - share, method="higher")


@pytest.mark.parametrize(("method", "only"), [("time", None), ("new-items", None), ("time:0.3", "carts")])
def test_many_partitions_give_the_figures_of_one(large, monkeypatch, method, only):
    def report(data):
        theirs = None if only else {"theirs": ORDERS.select("user", item=pl.col("item").reverse())}
        return fuzzrec.evaluate(data, "content", split=method, only=only, lists=theirs, n=3)

    monkeypatch.setattr(evaluator, "DIVERSITY_LISTS", 50)
    # A split by time leaves the first partitions nothing to test.
    orders = ORDERS.filter((pl.col("user") > 200) | (pl.col("time") < shop.OPENING + 60 * shop.DAY))
    many = report(large(orders))
    monkeypatch.setattr(partitions, "EVENTS", 10**6)
    one = report(fuzzrec.read(orders, CATALOG))
    same_figures(many, one)
    assert many.record["repeats"] == one.record["repeats"]


def test_single_precision_for_many_users_moves_no_figure_that_is_shown(data, monkeypatch):
    double = fuzzrec.evaluate(data, "content", split="k-fold:2")
    monkeypatch.setattr(metrics, "MANY_USERS", 10)
    single = fuzzrec.evaluate(data, "content", split="k-fold:2")
    assert single.per_user["ndcg"].dtype == pl.Float32
    same_figures(single, double, 1e-5)


def test_saved_folds_have_the_original_ids(large, tmp_path):
    folds = fuzzrec.split(large(REVIEWS.with_columns(user=pl.format("u{}", "user"))), "latest:1")
    for path, part in zip(folds.save(tmp_path / "folds"), folds[0], strict=True):
        assert_frame_equal(pl.read_csv(path), events(part), check_dtypes=False, check_column_order=False)


def test_what_needs_every_event_is_left_out_by_default(large, monkeypatch):
    monkeypatch.setattr(fuzzrec.Hybrid, "by_partitions", False)  # It is slow to fit.
    report = fuzzrec.evaluate(large(pl.concat([REVIEWS] * 2)), split="random")
    assert {"content", "popular"} <= set(report.results["model"]) <= {"content", "popular", "item-neighbors"}
    assert "rmse" not in report.results
    assert "user-neighbors, predicted ratings." in " ".join(report.text(notes=False).split())


@pytest.mark.parametrize("asked", [{"models": "user-neighbors"}, {"models": "popular", "only": "ratings"}])
def test_what_needs_every_event_is_refused_early_or_gets_them(large, monkeypatch, asked):
    data = large(twice := pl.concat([REVIEWS] * 2))
    with fuzzrec.using(memory="1GB"):
        same_figures(*(fuzzrec.evaluate(each, **asked) for each in (data, fuzzrec.read(twice, CATALOG))))
    monkeypatch.delattr(splits, "split")
    monkeypatch.delattr(systems, "trained")
    with pytest.raises(fuzzrec.FuzzrecError, match=r"Evaluating .* at once, and so needs about \d MB"):
        fuzzrec.evaluate(data, **asked)


@pytest.mark.parametrize("goal", ["next", "overall"])
def test_a_test_table_beside_training_events_on_disk(large, goal):
    held = pl.col("time") > shop.OPENING + 100 * shop.DAY if goal == "next" else pl.col("item") % 9 == 0
    train, test = pl.concat([REVIEWS.filter(~held)] * 2), REVIEWS.filter(held).sort("user", "item")
    folds = fuzzrec.split(large(train), test=pl.concat([test, train[:7]]))
    assert folds.goal == goal
    assert "Left out 7 test ratings" in folds.data.notes[-1]
    assert len(folds[0].train.held) == len(train)
    assert events(folds[0].test).select("user", "item").equals(test.select("user", "item"))


def test_tuning_on_disk_is_as_in_memory(large):
    def tuned(data):
        return fuzzrec.tune(data, "content", {"aggregation": ["max-min"]}, split="k-fold:2")

    same_figures(tuned(large(ORDERS)), tuned(fuzzrec.read(ORDERS, CATALOG)))


def test_no_scratch_is_left(large):
    data = large(ORDERS)
    own = set(scratch.root().iterdir())
    report = fuzzrec.evaluate(data, "popular", split="k-fold:2")
    gc.collect()
    assert set(scratch.root().iterdir()) == own
    assert report.results["list_users"][0] == 320
