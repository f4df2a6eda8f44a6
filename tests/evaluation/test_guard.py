"""Which data may replace which."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import fuzzrec
from fuzzrec.evaluation.guard import objections, validation
from tests.reference import generated, shop


@pytest.fixture(scope="module")
def data():
    return fuzzrec.read(shop.reviews(), generated.catalog(shop.ITEMS))


def until(data, share):
    return data.with_events(data.log.time <= np.quantile(data.log.time, share))


def damaged(data, how):
    log, shuffled = data.log, np.random.default_rng(0).permutation
    columns = {
        "shuffled items": {"item": shuffled(log.item)},
        "renumbered items": {"item": shuffled(len(data.items))[log.item]},
        "renumbered users": {"user": shuffled(len(data.users))[log.user]},
        "inverted stars": {"rating": None if data.implicit else 6 - log.rating},
    }
    return replace(data, held=replace(log, **columns[how]))


def test_validation_is_how_often_two_hidden_likes_go_to_their_owners():
    def clubs(count):
        rows = [
            (user, 10 * (user % count) + (user // count + step) % 10, step)
            for user in range(600)
            for step in range(3)
        ]
        return fuzzrec.read(dict(zip(("user", "item", "step"), zip(*rows, strict=True), strict=True)))

    # Pairs from two clubs are always told apart. With 20 clubs that is 95% of the pairs.
    assert 0.97 < validation(clubs(20))[0] <= 1
    random = np.random.default_rng(0)
    popular = fuzzrec.read({"user": np.arange(20_000) // 10, "item": random.zipf(1.3, 20_000) % 200})
    share, error = validation(popular)
    assert abs(share - 0.5) < 3 * error < 0.1


def test_later_exports_and_moving_windows_pass(data):
    cuts = [until(data, share) for share in (0, 0.002, 0.02, 0.2, 0.6, 1)]
    assert [objections(*pair) for pair in combinations(cuts, 2)] == [[]] * 15
    orders = fuzzrec.read(shop.orders())
    week = (orders.log.time - shop.OPENING) // (7 * shop.DAY)
    assert objections(*(orders.with_events((week >= first) & (week < first + 4)) for first in (5, 9))) == []


def test_shrinking_is_told_with_its_figures(data):
    cut = data.with_events(slice(len(data) * 37 // 100))
    assert f"ratings from {len(data):,} to {len(cut):,} (37%), users from 320" in objections(data, cut)[0]
    assert objections(data, fuzzrec.read(shop.reviews())) == [
        "the data has shrunk: items with attributes from 100 to 0 (0%)"
    ]
    assert objections(data.with_events(slice(12)), data.with_events(slice(3))) == []


@pytest.mark.parametrize("how", ["shuffled items", "renumbered items", "renumbered users", "inverted stars"])
def test_damage_is_found(how):
    found = " ".join(objections(sample := fuzzrec.read(), damaged(sample, how)))
    assert "agrees with only" in found
    assert ("validation has fallen" in found) == (how in ("shuffled items", "inverted stars"))


def test_online_retail(real_data):
    data = fuzzrec.read(real_data / "baskets" / "online-retail.csv.gz")
    early, later = until(data, 0.1), until(data, 0.5)
    assert objections(early, later) == []
    assert "validation has fallen" in objections(early, damaged(later, "shuffled items"))[0]
