"""The default model's parts against their slow twins."""

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.arrays import Rows
from fuzzrec.fuzzy.rules import SETS, RuleBase
from fuzzrec.kernels.rules import add_effects
from fuzzrec.rating import factors
from tests.reference import default_model, generated


@pytest.mark.parametrize(
    "ratings",
    [
        {1: 5},
        {1: 1},
        {20: 5},
        {1: 4, 2: 2, 3: 3, 19: 1, 21: 5},
        {item: item % 5 + 1 for item in range(1, 22)},
    ],
    ids=["one like", "one dislike", "a new item", "a short history", "a long history"],
)
def test_cold_start_and_new_items(ratings):
    """Three items have no ratings. With so few users and items, the rules are fixed and no link is cut."""
    table, catalog = generated.ratings(45, 18, 0.42), generated.catalog(21)
    likings = np.full((45, 21), np.nan)
    likings[table["user"] - 1, table["item"] - 1] = (table["rating"] - 1) / 4
    person = (np.array([ratings.get(item, np.nan) for item in range(1, 22)]) - 1) / 4
    similarity = default_model.jaccard([set(genres.split("|")) for genres in catalog["genres"]])
    model = fuzzrec.Hybrid(ridge=3, sharpness=1, novelty=0).fit(
        fuzzrec.read(table, catalog, attributes="genres:set")
    )
    found = model.recommend(ratings=ratings, n=21, allow_seen=True).sort(pl.col("item"))["score"].to_numpy()
    assert found == pytest.approx(default_model.scores(likings, similarity, person, 3), abs=1e-5)


def test_a_round_of_the_factors():
    random = np.random.default_rng(0)
    rated = random.random((45, 60)) < 0.5
    deviations = (
        random.normal(size=(45, 3)) @ random.normal(size=(3, 60)) + random.normal(size=(45, 60))
    ) / 10
    by_user = Rows.group(*np.nonzero(rated), deviations[rated], rated.shape)
    sides = by_user, by_user.transposed(60)
    users, items = factors.improved(*factors.start(*sides), *sides, rounds=2)
    means, squares, noise, prior, precision = default_model.factor_step(rated, deviations, items)
    middle = users._replace(
        means=means, moments=squares, precision=users.precision * noise / users.noise, noise=noise
    )
    item_means, item_squares, last_noise, *_ = default_model.factor_step(rated.T, deviations.T, middle)
    found_users, found_items = factors.improved(users, items, *sides, rounds=1)
    for found, expected in [
        (items.opposite(by_user), means),
        (found_users.moments, squares),
        (found_items.means, item_means),
        (found_items.moments, item_squares),
        (found_items.noise, last_noise),
        (found_items.prior, prior),
        (found_items.precision, precision * last_noise / noise),
    ]:
        assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()


def test_a_rule_base_is_a_takagi_sugeno_sum():
    random, lengths, histories = (
        np.random.default_rng(0),
        np.array([0.0, 5, 20]),
        np.array([0, 2, 5, 11, 20, 99]),
    )
    peaks, effects = random.uniform(0.1, 1, (1, SETS)).cumsum(axis=1), random.normal(size=(1, 3, SETS))
    peaks[:, 0] *= -1
    rules = RuleBase(("signal",), peaks.astype(np.float32), lengths, effects)
    values = random.uniform(peaks.min(), 1.2 * peaks.max(), (6, 600)).astype(np.float32)
    values[:, 200:550] = 0
    found = np.ones_like(values)
    add_effects(values.copy(), np.arange(6), rules.places(histories), rules.corners[0], rules.bends[0], found)
    expected = default_model.takagi_sugeno(values, histories[:, None], peaks[0], lengths, effects[0])
    assert found == pytest.approx(1 + expected, abs=1e-4)
