import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.evaluation.splits import METHODS


def pairs(part):
    return set(part.frame().select("user", "item").rows())


@pytest.mark.parametrize("method", [method for method in METHODS if method != "baskets"])
def test_every_rating_is_in_one_part_and_the_seed_decides_which(data, method):
    folds = fuzzrec.split(data, method, seed=4)
    assert len(folds) == (5 if method == "k-fold" else 1)
    for train, test in folds:
        assert len(train) + len(test) == len(data)
        assert pairs(train) | pairs(test) == pairs(data)
    assert (fuzzrec.split(data, method, seed=4).fold == folds.fold).all()
    assert (fuzzrec.split(data, method, seed=5).fold == folds.fold).all() == (method == "time")


def test_random_follows_its_documented_rule(tables):
    ratings, _ = tables
    [(_, test)] = fuzzrec.split(ratings, "random")
    held = ratings.filter(np.random.default_rng(0).random(len(ratings)) < 0.2)
    assert test.frame().select("user", "item").rows() == held.select("user", "item").rows()


def test_k_fold_tests_each_rating_once(data):
    tests = [test for _, test in fuzzrec.split(data, "k-fold:7")]
    assert len(tests) == 7
    assert np.ptp([len(test) for test in tests]) <= 1
    assert sorted(pair for test in tests for pair in pairs(test)) == sorted(pairs(data))


@pytest.mark.parametrize("size", ["2", "0.25", "1000"])
def test_latest_holds_out_the_end_of_each_history(data, size):
    [(train, test)] = fuzzrec.split(data, f"latest:{size}")
    for user in range(len(data.users)):
        count = (data.pairs.user == user).sum()
        expected = {"2": 2, "0.25": np.ceil(count / 4), "1000": count - 1}[size]
        assert (test.pairs.user == user).sum() == expected
        assert (
            train.pairs.time[train.pairs.user == user].max() <= test.pairs.time[test.pairs.user == user].min()
        )


@pytest.mark.parametrize("size", ["0.2", "0.99", "2023-12-04T22:13:20"])
def test_rows_at_the_cut_stay_together(data, size):
    [(train, test)] = fuzzrec.split(data, f"time:{size}")
    assert train.pairs.time.max() < test.pairs.time.min()
    assert (test.pairs.time == test.pairs.time.min()).sum() > 1
    if "T" in size:
        assert test.pairs.time.min() == 1_700_000_000 + 20 * 86_400


@pytest.mark.parametrize("method", ["time", "latest"])
def test_a_time_split_needs_a_time_order(tables, method):
    for ratings in (tables[0].drop("time"), tables[0].with_columns(time=1_700_000_000)):
        with pytest.raises(fuzzrec.FuzzrecError, match="no time order"):
            fuzzrec.split(ratings, method)


def test_given_leaves_tested_users_n_ratings(data):
    [(train, test)] = fuzzrec.split(data, "given:3")
    tested = np.unique(test.pairs.user)
    assert len(tested) == 16
    assert (train.by_user.sizes[tested] == 3).all()


def test_new_items_have_no_training_rating(data):
    [(train, test)] = fuzzrec.split(data, "new-items")
    assert len(set(test.pairs.item)) == 18
    assert not set(test.pairs.item) & set(train.pairs.item)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("randm", "Did you mean 'random'"),
        ("random:20", "between 0 and 1"),
        ("random:nan", "between 0 and 1"),
        ("k-fold:1", "from 2 to 100"),
        ("latest:0", "whole number"),
        ("time:soon", "or a date"),
        ("time:2050-01-01", "no rating to test"),
        ("time:1990-01-01", "no rating to train"),
        ("given:900", "no rating to test"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(data, method, message):
    with pytest.raises(fuzzrec.FuzzrecError, match=message):
        fuzzrec.split(data, method)


@pytest.mark.parametrize("implicit", [False, True])
def test_saved_folds_read_back_the_same(tables, tmp_path, implicit):
    ratings = tables[0].rename({"rating": "plays"}) if implicit else tables[0]
    folds = fuzzrec.split(ratings.with_columns(item=pl.format("0{}", "item")), "k-fold:2")
    folds.save(tmp_path)
    [again] = fuzzrec.split(tmp_path / "train-2.csv", test=tmp_path / "test-2.csv")
    for ours, read in zip(folds[1], again, strict=True):
        assert read.implicit == implicit
        assert ours.frame().equals(read.frame())


def test_a_training_data_set_keeps_its_catalog_and_scale():
    train = {"user": [1, 1, 2], "item": [1, 2, 1], "rating": [3, 4, 5]}
    data = fuzzrec.read(train, items={"item": [1, 2], "genres": ["A|B", "B"]}, scale=(0, 10))
    [(first, second)] = fuzzrec.split(data, test={"user": [2], "item": [2], "rating": [1]})
    assert (len(first), len(second), first.scale) == (3, 1, fuzzrec.Scale(0, 10))
    assert first.catalog.attributes == data.catalog.attributes != ()
