"""The signals of order, and the loss that their rules are learned by, against their slow twins."""

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.arrays import Rows
from fuzzrec.data.partitions import Partitioned
from fuzzrec.fuzzy.rules import SETS
from fuzzrec.ranking import learning
from fuzzrec.ranking.candidates import Candidates
from fuzzrec.ranking.query import Query
from fuzzrec.signals import SIGNALS, embedding, relation, repeat, sequence, taste, timeline, together, trend
from fuzzrec.signals.training import Appeal, Recipe, Training
from tests.reference import default_model, shop, signals

WIDTH = 14


def training(table, goal="next"):
    return Training(fuzzrec.read(table), None, Recipe(), Appeal(1, 0, True, True), 1000, goal)


def reviews(moments):
    """Ten ratings a user, which fall into that many moments at most."""
    random = np.random.default_rng(0)
    rows = [
        (user, item, random.integers(1, 6), shop.OPENING + shop.DAY * random.integers(moments))
        for user in range(60)
        for item in random.permutation(WIDTH)[:10]
    ]
    return pl.DataFrame(np.array(rows), ["user", "item", "rating", "time"], orient="row")


def histories(table, weight=lambda rating: ((rating - 1) / 4) ** 0.5):
    """A dislike is left out, but its moment still passes."""
    found = {}
    for user, item, rating, time in table.sort("user", "time").iter_rows():
        found.setdefault(user, {}).setdefault(time, {}).update({item: weight(rating)} if rating > 2 else {})
    return [list(moments.values()) for moments in found.values()]


def dense(rows, width=WIDTH):
    table = np.zeros((rows.height, width))
    np.add.at(table, (rows.row, rows.column), rows.value)
    return table


def values(signal, query, width=WIDTH):
    signal.add_to(found := np.zeros((query.height, width), np.float32), query)
    return found[:-1]


@pytest.mark.parametrize("moments", [4, 5000], ids=["baskets", "single events"])
def test_what_follows_what_is_counted_and_followed_from_recent_items(moments):
    table = reviews(moments)
    own, people = training(table), histories(table)
    links = timeline.timeline(own).links(np.array([0.3]), 0.5, np.array([1, 0.7, 0.2]))
    expected = signals.links(people, WIDTH, {-1: 0.3, 0: 0.5, 1: 1, 2: 0.7, 3: 0.2})
    assert dense(links) == pytest.approx(expected, abs=1e-5)

    content = training(table := table.with_columns(rating=pl.col("rating").clip(3)))
    follows = sequence.Follows("follows", links, timeline.Recent.of(content, 1.5))
    low, span = content.data.scale.low, content.data.scale.span
    people = histories(table, lambda rating: ((rating - low) / span) ** 0.5)
    recent = np.array([signals.recent(history, WIDTH, 1.5) for history in people])
    assert values(follows, Query.everyone(content.data)) == pytest.approx(recent @ expected, abs=1e-5)


def test_the_regression_solves_an_explicit_design_matrix():
    table = reviews(5000).unique(["user", "time"], keep="first", maintain_order=True)
    found = sequence._regression(timeline.timeline(training(table)), np.arange(WIDTH), 3, 2)
    assert dense(found) == pytest.approx(signals.regression(histories(table), WIDTH, 3, 2), abs=1e-4)


def test_together_counts_the_liked_items_of_each_basket():
    table = reviews(4)
    own = training(table.with_columns(basket=pl.format("{} {}", "user", "time")), "cart")
    baskets = [[moment] for history in histories(table, lambda _: 1) for moment in history]
    assert dense(next(together.fit(own)).links) == pytest.approx(
        signals.links(baskets, WIDTH, {0: 1}), abs=1e-5
    )


def test_the_figures_of_a_habit():
    table = shop.orders(12).filter(quantity=1)
    data = fuzzrec.read(table)
    people = Query.everyone(training(table).data)
    habits, days = repeat.HabitsAt(data.now)(people), table.with_columns(pl.col("time") / shop.DAY)
    users, items = data.users.take(people.ratings.row), data.items.take(people.ratings.column)
    for entry, (user, item) in enumerate(zip(users, items, strict=True)):
        own = days.filter(user=user)
        expected = signals.habit(own.filter(item=item)["time"].to_list(), {*own["time"]}, days["time"].max())
        assert {name: getattr(habits, name)[entry] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert 0 < np.count_nonzero(habits.due) < len(habits.due)


def test_a_trend_is_a_fading_share_of_the_likes():
    own = training(table := reviews(300))
    events = table.select("item", (pl.col("rating") - 1) / 4, "time").rows()
    found = trend.latest(own.data, [0.4])[0]
    assert found.shares == pytest.approx(signals.trend(events, WIDTH, 0.4), abs=1e-6)


def test_without_a_clock_the_trend_is_of_what_ends_histories():
    table = reviews(5000).unique(["user", "time"], keep="first", maintain_order=True)
    expected = np.zeros(WIDTH)
    for history in histories(table, lambda rating: (rating - 1) / 4 * (rating > 3)):
        for back, moment in enumerate(history[::-1]):
            for item, liking in moment.items():
                expected[item] += liking * 0.5 ** (back / 1.5)
    [found] = trend.fit(training(table.rename({"time": "step"})))
    assert found.shares == pytest.approx(expected / expected.sum(), abs=1e-6)


def eight_tastes(width):
    random = np.random.default_rng(0)
    chance = np.where(np.arange(200)[:, None] % 8 == np.arange(width) % 8, 0.8, 0.03)
    return (random.random(chance.shape) < chance) * random.choice([0.75, 1], chance.shape)


def test_broad_taste_is_a_cosine_in_a_truncated_svd(monkeypatch):
    user, item = (likes := eight_tastes(60)).nonzero()
    own = training({"user": [*user, 200], "item": [*item, 0], "rating": [*(1 + 4 * likes[user, item]), 1]})
    monkeypatch.setattr(taste, "affordable_rank", lambda _: 8)
    found = values(next(taste.fit(own)), Query.everyone(own.data), 60)
    assert found[:200] == pytest.approx(signals.broad_taste(likes, 8), abs=0.01)
    assert not found[200].any()


@pytest.mark.parametrize("width", [60, 600])
def test_the_broad_directions_are_the_eigenvectors_beyond_the_penalty(width):
    user, item = (likes := eight_tastes(width)).nonzero()
    rows, ridge = Rows.group(user, item, likes[user, item].astype(np.float32), likes.shape), width / 18
    plain, broad = (
        dense(relation.related(Partitioned.of(rows), np.bincount(item), ridge, 0, width, each).weights, width)
        for each in (False, True)
    )
    expected = signals.broad_directions(likes, ridge * np.sqrt((likes**2).sum(axis=0) + 1))
    assert expected.any()
    assert broad - plain == pytest.approx(expected, abs=expected.max() / 100)


def test_trained_vectors_learn_which_way_a_sequence_runs():
    """The vectors that they start from know only what comes near what, whichever is first."""
    random, width = np.random.default_rng(0), 120
    starts = random.integers(width, size=1500)
    rows = [(user, (first + step) % width, step) for user, first in enumerate(starts) for step in range(6)]
    own = training(pl.DataFrame(np.array(rows), ["user", "item", "step"], orient="row"))
    found, users = values(next(embedding.fit(own)), Query.everyone(own.data), width), np.arange(len(starts))
    assert (found[users, (starts + 6) % width] > found[users, (starts + 3) % width]).mean() > 0.9
    assert (found[users, (starts + 6) % width] > found[users, (starts + 20) % width]).all()


@pytest.mark.parametrize("goal", ["next", "overall", "cart"])
def test_signals_do_not_grow_with_the_data(goal):
    """Rules are learned on a part of the data, so a value must mean the same on the whole."""
    table = shop.orders(150)
    copies = [table.with_columns(pl.col("user", "basket") + copy * 100_000) for copy in range(3)]
    sizes = []
    for own in (training(table, goal), training(pl.concat(copies), goal)):
        people, width = Query.everyone(own.data).take(np.arange(151)), len(own.data.items)
        sizes.append({s.name: np.abs(values(s, people, width)).mean() for fit in SIGNALS for s in fit(own)})
    growth = {name: sizes[1][name] / size for name, size in sizes[0].items() if size and name in sizes[1]}
    assert len(growth) > 8
    assert {name: factor for name, factor in growth.items() if not 0.5 < factor < 1.8} == {}


def test_the_loss_is_a_softmax_of_the_rules_and_its_gradient_is_its_slope():
    random, lengths = np.random.default_rng(0), np.array([1, 3, 5, 12, 90, 500])
    peaks = random.uniform(0.1, 1, (2, SETS)).cumsum(axis=1).astype(np.float32)
    peaks[:, 0] *= -1
    signal_values = random.uniform(-0.1, 1.1 * peaks.max(), (60, 2)).astype(np.float32)
    wanted = (random.random(60) * (random.random(60) < 0.3)).astype(np.float32)
    offsets = random.normal(size=60).astype(np.float32)
    rows = Rows.of_sizes([10] * 6, np.arange(60), wanted)
    problem = learning.Problem.of(
        Candidates(rows, signal_values, offsets, lengths, np.arange(6)), np.arange(2), peaks
    )

    def slow(effects):
        scores = offsets.reshape(6, 10) + sum(
            default_model.takagi_sugeno(own.reshape(6, 10), lengths[:, None], sets, learning.LENGTHS, rules)
            for own, sets, rules in zip(signal_values.T, peaks, effects, strict=True)
        )
        return sum(map(signals.softmax_loss, scores, wanted.reshape(6, 10)))

    effects = random.normal(size=(2, len(learning.LENGTHS), SETS))
    loss, gradient, _ = problem.loss(effects)
    nudges = 1e-4 * np.eye(effects.size).reshape(-1, *effects.shape)
    assert loss == pytest.approx(slow(effects), rel=1e-5)
    slopes = [(slow(effects + nudge) - slow(effects - nudge)) / 2e-4 for nudge in nudges]
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-4)
