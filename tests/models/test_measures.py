"""Each measure against its naive twin, and a user's own function against what NumPy makes of it."""

import logging

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.fuzzy.distance import DISTANCES, fuzzy_weight
from fuzzrec.fuzzy.partition import PARTITIONS
from fuzzrec.similarity import ratings as search
from fuzzrec.similarity.measures import MEASURES
from tests.reference import formulas, generated, measures

USUAL = ["jaccard", "msd", "jmsd", "cjmsd", "constrained-pearson", "adjusted-cosine", "spearman", "pip"]
USUAL += ["singularities", "nhsm"]
STARS = generated.ratings(30, 24, 0.5)
PLAIN = {"k": 500, "center": "mean", "shrinkage": 0, "power": 1}


def found(model):
    return {(a, b): similarity for a, b, similarity in model.neighbors().iter_rows()}


def expected(name, people, weighting, low=1, high=5):
    for (a, x), (b, y) in ((p, q) for p in people.items() for q in people.items() if p[0] != q[0]):
        if ones := dict.fromkeys(x.keys() & y.keys(), 1):
            shifts = formulas.mean(x), formulas.mean(y)
            gaps = {i: np.subtract((x[i], y[i]), shifts) * 4 / (high - low) for i in ones}
            w = {i: formulas.fuzzy_weight(formulas.FIVE_TRAPEZOIDS, *gaps[i]) for i in ones if weighting}
            value = measures.similarity(
                name, x, y, people, w if weighting == "numerator" else ones, low, high
            )
            yield (a, b), value * formulas.mean(w) ** 2 if weighting == "factor" else value


def assert_same(ours, theirs):
    assert sum(value > 0 for value in theirs.values()) > 20
    for pair in ours.keys() | theirs.keys():
        assert ours.get(pair, 0) == pytest.approx(max(theirs.get(pair, 0), 0), rel=2e-5, abs=1e-6), pair


@pytest.mark.parametrize(
    ("of", "weighting"), [("user", None), ("item", None), ("user", "factor"), ("item", "numerator")]
)
@pytest.mark.parametrize("name", USUAL)
def test_a_measure_is_its_published_formula(name, of, weighting):
    fuzzy = {"partition": "deviation", "weighting": weighting} if weighting else {"partition": None}
    model = fuzzrec.model(f"{of}-neighbors", similarity=name, **PLAIN, **fuzzy).fit(STARS)
    rows = generated.by_user(STARS if of == "user" else STARS.select("item", "user", "rating"))
    assert_same(found(model), dict(expected(name, rows, weighting)))


@pytest.mark.parametrize("name", USUAL)
def test_on_sparse_ratings_of_0_to_10_that_never_tie(name):
    table = generated.ratings(70, 90, 0.05, step=0).with_columns((pl.col("rating") - 1) * 2.5)
    model = fuzzrec.UserNeighbors(similarity=name, partition=None, **PLAIN)
    theirs = dict(expected(name, generated.by_user(table), None, 0, 10))
    assert_same(found(model.fit(fuzzrec.read(table, scale=fuzzrec.Scale(0, 10)))), theirs)


@pytest.mark.parametrize("name", MEASURES)
def test_a_prediction_is_the_same_alone_as_among_all_pairs(monkeypatch, name):
    monkeypatch.setattr(search, "WORK_AT_ONCE", 1000)
    monkeypatch.setattr(search, "RANKS_AT_ONCE", 300)
    model = fuzzrec.model("fprs", similarity=name, k=3, choose="per-target").fit(STARS)
    pairs = (
        STARS.select("user").unique().join(STARS.select("item").unique(), how="cross").sort("user", "item")
    )
    together = model.predict(pairs).filter(pl.col("user") > 24)
    assert together.equals(model.predict(pairs.filter(pl.col("user") > 24)))
    assert "fprs" in together["source"]


def test_later_ratings_reach_a_prediction_among_all_pairs():
    later = generated.table(*((1, item, 5.0 if item % 2 else 1.0) for item in range(1, 24)))
    model = fuzzrec.UserNeighbors().fit(STARS).updated(later)
    pairs = pl.DataFrame({"user": range(1, 31), "item": 24})
    assert model.predict(pairs)[0].equals(model.predict(pairs[0]))


@pytest.mark.parametrize("distance", DISTANCES)
def test_fuzzy_weights_by_each_distance(distance):
    a, b = np.round(np.random.default_rng(0).uniform(-4, 5, (2, 200)), 1)
    for partition in PARTITIONS.values():
        p, q = (partition.position(x, fuzzrec.Scale(1, 5)) for x in (a, b))
        theirs = [formulas.fuzzy_weight(partition.cores, *pair, distance) for pair in zip(a, b, strict=True)]
        assert fuzzy_weight(p, q, distance) == pytest.approx(theirs, abs=1e-9)
    people = generated.by_user(table := generated.ratings(12, 24, 0.7, step=0))
    theirs = {
        (a, b): np.mean([formulas.fuzzy_weight([1, 2, 3, 4, 5], x[i], y[i], distance) for i in x if i in y])
        for a, x in people.items()
        for b, y in people.items()
        if a != b
    }
    model = fuzzrec.model("fwrs", partition="rating-5-triangles", distance=distance, min_overlap=1)
    assert_same(found(model.fit(table)), theirs)


def in_place(both):
    gap = alias = abs(both.x - both.y)
    gap += 1
    square = gap**1
    square *= 2
    return both.mean(square / alias**2)


OWN = {
    "in place": in_place,
    "functions": lambda b: np.exp(-b.mean(np.tanh(b.deviation_x) * np.sign(b.y - 3))) * np.log1p(b.common),
    "powers": lambda b: b.sum(b.x**0.7 * 2**b.y + np.square(b.y) ** 1.5) ** -0.5 / np.log2(b.rated_y),
    "truths": lambda b: b.sum((b.x > 3) + (b.y >= 4)) + b.sum(~(b.x == b.y) * b.weight) / b.rated_x,
    "as numbers": lambda b: b.mean((b.x < 3).astype(float) + (b.y != 3) + np.where(b.x - 3, b.y, 0.5)),
    "nan": lambda b: np.minimum(b.mean(b.x) / 9, b.sum(b.x > 4) / b.sum(b.y > 4) * b.std_y),
    "ranks": lambda b: b.mean(np.clip(b.rank_x * b.rank_y, -1, b.average)),
    "six sums": lambda b: sum(b.mean(b.x * power - b.y) for power in range(1, 6)) + b.mean_x,
}


@pytest.mark.parametrize("function", OWN.values(), ids=OWN)
def test_your_own_function_is_compiled_and_gives_what_numpy_does(function, caplog):
    def uncompiled(both):
        return np.asarray(function(both))

    with caplog.at_level(logging.INFO, "fuzzrec"):
        ours = found(fuzzrec.ItemNeighbors(similarity=function).fit(STARS))
        assert "in NumPy" not in caplog.text
        assert_same(ours, found(fuzzrec.ItemNeighbors(similarity=uncompiled).fit(STARS)))
        assert "in NumPy" in caplog.text


def test_a_function_that_looks_at_its_values_still_works():
    def by_table(both):
        worth = np.array([0.8, 0.4, 0, -0.4, -0.8])[abs(both.x - both.y).astype(int)]
        return np.round(both.mean(worth), 6) if both.rated_x > 0 else 0

    assert_same(*(found(fuzzrec.model("mdw", similarity=s).fit(STARS)) for s in (by_table, "difference")))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda both: both.nothing, "AttributeError.*nothing"),
        (lambda both: both.sum(both.x * both.common), "ValueError"),
        (lambda both: both.position_x, "need a partition"),
        (lambda both: "near", "ValueError"),
        (lambda both: 1, "one value per"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(function, message):
    with pytest.raises(fuzzrec.FuzzrecError, match=message):
        fuzzrec.ItemNeighbors(similarity=function, partition=None).fit(STARS)
