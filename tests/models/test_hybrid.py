from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec.kernels.inverse import inverse
from fuzzrec.models.copies import with_items
from fuzzrec.signals import attributes, relation
from fuzzrec.signals.training import ESTABLISHED
from tests import fitted
from tests.reference import formulas, generated

ALIEN, ALIENS, TOY_STORY, DUNE, DUNE_TWO = 96, 130, 211, 415, 423


@pytest.fixture(scope="module")
def model(sample_model):
    return sample_model


def fixed(**settings):
    """Where the rules are not the point, fixed ones make for a much quicker fit."""
    return fuzzrec.Hybrid(learn_rules=False, **settings)


def held_out(data):
    held = np.random.default_rng(0).random(len(data)) < 0.2
    return data.subset(~held), data.subset(held).frame()


def hits(model, test, **options):
    return len(
        model.recommend_all(goal="overall", **options).join(
            test.filter(pl.col("rating") >= 4), on=["user", "item"]
        )
    )


@pytest.mark.parametrize("size", [1, 256, 700])
def test_the_inverse_is_lapacks_on_any_number_of_threads(size):
    x = np.random.default_rng(0).random((900, size), np.float32)
    with fuzzrec.using(threads=1):
        alone = inverse(x.T @ x, 50.0)
    assert np.abs(alone - np.linalg.inv(x.T.astype(float) @ x + 50 * np.eye(size))).max() < 1e-5
    with fuzzrec.using(threads=3):
        assert np.abs(inverse(x.T @ x, 50.0) - alone).max() < 1e-6


def test_scores_are_a_ridge_regression_of_each_item_on_the_rest():
    data = fuzzrec.read(generated.ratings(density=0.8))
    likings, sizes = np.zeros(data.shape), np.bincount(data.pairs.user)
    likings[data.pairs.user, data.pairs.item] = (data.rating - 1) / 4
    x = likings**2 * (sizes / (sizes @ sizes / sizes.sum()))[:, None] ** -0.15
    weights = formulas.ridge_on_the_rest(x, 3 * np.sqrt((x**2).sum(axis=0) + 1))
    model = fuzzrec.Hybrid(ridge=3, sharpness=2, novelty=0, dislikes=False).fit(data)
    found = model.recommend(1, n=40, allow_seen=True).sort("item")["score"].to_numpy()
    assert found == pytest.approx((likings[0] ** 2 * (likings[0] >= 0.5)) @ weights, abs=1e-5)


def test_beyond_the_dense_solve_lists_stay_nearly_as_good(monkeypatch):
    train, test = held_out(fuzzrec.read(fuzzrec.read().frame().drop("time")))
    dense = hits(fuzzrec.Hybrid().fit(train), test)
    monkeypatch.setattr(relation, "DENSE_ITEMS", 60)
    assert (
        hits(fuzzrec.Hybrid().fit(train), test)
        > 0.95 * dense
        > 1.5 * hits(fuzzrec.Popular().fit(train), test)
    )


def test_validation_finds_the_ratings_that_say_nothing():
    """Fives follow two circles of taste; threes and fours are strewn at random."""
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((400, 200)) < 0.3)
    rating = np.where((user % 10 == item % 10), 5, random.choice([1, 3, 3, 3], len(user)))
    model = fixed().fit(pl.DataFrame({"user": user, "item": item, "rating": rating}))
    assert model.recipe.sharpness > 1
    assert fixed(sharpness=0.7).fit(model.data).recipe.sharpness == 0.7


@pytest.mark.parametrize("drifting", [True, False])
def test_old_ratings_fade_only_where_tastes_drift(drifting):
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        early, late = random.permutation(8)[:2] * 50
        items = [*(early + random.permutation(50)[:30]), *(late + random.permutation(50)[:25])]
        rows += [
            (user, item, 5, time)
            for time, item in enumerate(items if drifting else random.permutation(items))
        ]
    model = fixed().fit(pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row"))
    assert bool(model.recipe.half_life) == drifting


def test_one_like_finds_its_relatives(model):
    assert ALIENS in model.recommend(ratings={ALIEN: 5}, n=3)["item"]
    why = model.explain(item=ALIENS, ratings={ALIEN: 5})
    assert "Alien (1979)" in why.reason
    assert why.parts[0].text.startswith("you strongly liked Alien (1979) (also with Sigourney Weaver")


def test_a_lone_like_has_a_relative_among_the_first_five():
    learned = fitted.sample()
    ranker, items = learned.fitted.ranker("overall"), learned.data.items
    relatives, lifted = ranker.promotion.relatives, 0
    for like in range(0, len(items), 7):
        span, asking = relatives.span(like), {"ratings": {items.values[like]: 5}}
        for relative, place in zip(items.take(relatives.column[span]), relatives.value[span], strict=True):
            found = learned.recommend(n=int(place), **asking).filter(item=relative)
            assert len(found) == 1
            why = learned.explain(item=relative, **asking)
            assert sum(part.contribution for part in why.parts) == pytest.approx(found["score"][0], 1e-4)
            query = learned.fitted.known.query(**asking)
            lifted += ranker.scores(query).sum() > replace(ranker, promotion=None).scores(query).sum()
    assert lifted > 3


def test_a_dislike_pushes_its_relatives_down(model):
    sequel = model.similar(TOY_STORY)["item"][0]
    assert sequel in model.recommend(n=200)["item"]
    for ratings in ({TOY_STORY: 1}, {TOY_STORY: 2, ALIEN: 5}):
        assert sequel not in model.recommend(ratings=ratings, n=300)["item"]


def test_new_items_are_scored_from_their_attributes(model):
    new = range(418, 424)
    assert model.recommend(ratings={DUNE: 5}, among=new)["item"][0] == DUNE_TWO
    assert model.similar(DUNE_TWO)["item"][0] == DUNE
    train = model.data.subset(model.data.pairs.item % 5 != 0)
    test, new = (
        model.data.subset(model.data.pairs.item % 5 == 0).frame(),
        model.data.items.values.gather_every(5),
    )
    with_content, without = (hits(fixed(content=c).fit(train), test, among=new) for c in (True, False))
    assert with_content > 2 * without


def test_an_item_added_later_is_scored_as_if_it_had_been_there(model):
    twin = model.data.catalog.table.filter(item=str(DUNE_TWO)).with_columns(item=pl.lit("999"))
    scores = with_items(model, twin).recommend(ratings={DUNE: 5}, among=[DUNE_TWO, 999])["score"]
    assert scores[0] > 0
    assert scores[0] == pytest.approx(scores[1], rel=0.05)


def test_content_hands_over_to_ratings_without_a_cliff(model):
    data, alien = model.data, model.data.items.find(ALIEN)
    own = np.flatnonzero(data.pairs.item == alien)
    fans = data.frame().filter(item=ALIENS, rating=5)["user"]
    means = []
    for count in (0, 1, 5, 10, ESTABLISHED - 1, ESTABLISHED, 60):
        fitted = fixed(**model.recipe._asdict()).fit(
            data.with_events(np.delete(np.arange(len(data)), own[count:]))
        )
        means.append(fitted.recommend_all(users=fans, among=[ALIEN], allow_seen=True)["score"].mean())
    assert min(np.divide(means[1:], means[:-1])) > 0.7
    assert means[-1] > means[0] > 0


def test_quality_on_movielens_100k(real_data):
    train, test = held_out(fuzzrec.read(real_data / "ml-100k.zip"))
    model = fixed().fit(train)
    assert ((model.predict(test)["prediction"] - test["rating"]) ** 2).mean() ** 0.5 < 0.897
    crisp = fixed(graded=False, dislikes=False).fit(train)
    assert hits(model, test) > hits(crisp, test) > 1.5 * hits(fuzzrec.Popular().fit(train), test)


def test_a_long_profile_of_unrated_items_still_counts(model):
    catalog = pl.DataFrame({"item": range(60), "genres": ["Comedy|Romance"] * 30 + ["Horror|Action"] * 30})
    found = (
        fuzzrec.Hybrid().fit(fuzzrec.read(items=catalog)).recommend(ratings=dict.fromkeys(range(30, 55), 5))
    )
    assert found["item"].to_list()[:5] == [55, 56, 57, 58, 59]
    before, after = (model.explain(4, DUNE, ratings=ratings).score for ratings in ({}, {DUNE_TWO: 5}))
    assert after > before


def test_on_a_large_catalog_only_well_rated_items_gain_from_resemblance(model, monkeypatch):
    full = fixed(**model.recipe._asdict()).fit(model.data).recommend(ratings={ALIEN: 5}, n=500).sort("item")
    monkeypatch.setattr(attributes, "SHORTLIST", 100)
    large = fixed(**model.recipe._asdict()).fit(model.data)
    short = large.recommend(ratings={ALIEN: 5}, n=500).sort("item")
    assert 50 < (full["score"] - short["score"]).abs().lt(1e-7).sum() < 400
    top = large.recommend(ratings={ALIEN: 5}, n=20)
    assert (top["score"] > 0).sum() == 20
    for item in top["item"]:
        why = large.explain(item=item, ratings={ALIEN: 5})
        assert sum(part.contribution for part in why.parts) == pytest.approx(why.score, abs=1e-6)
