"""What bounds the work on very long histories, on items that everybody has, and on very many ratings."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec.rating import blend
from fuzzrec.signals import relation, timeline
from fuzzrec.similarity import attributes
from tests.reference import generated

CATALOG = generated.catalog(300)
RATINGS = generated.ratings(items=300, density=0.1)


def test_an_item_that_everybody_has_does_not_hide_the_true_neighbors():
    """Users 0 to 99 share an item in pairs. 900 more have nothing but the item that everybody has."""
    rows = [(user, 0) for user in range(1000)] + [(user, 1 + user // 2) for user in range(100)]
    rows += [(user, 100 + 3 * user + own) for user in range(100) for own in range(3)]
    data = fuzzrec.read(pl.DataFrame(rows, ["user", "item"], orient="row"))
    model = fuzzrec.UserNeighbors(k=1000, comparisons=20).fit(data)
    found = model.neighbors()
    assert len(found) <= 20 * len(rows)
    nearest = found.unique("user", keep="first", maintain_order=True).head(100)
    assert nearest["neighbor"].to_list() == [user ^ 1 for user in range(100)]
    assert_frame_equal(
        model.neighbors(7), found.filter(user=7).select(user="neighbor", similarity="similarity")
    )


@pytest.mark.parametrize("kind", ["user-neighbors", "item-neighbors"])
def test_sampled_neighbors_do_not_depend_on_the_order_of_rows(kind):
    lists = [
        fuzzrec.model(kind, comparisons=most).fit(rows).recommend_all()
        for most, rows in ((4, RATINGS), (4, RATINGS.reverse()), (None, RATINGS))
    ]
    assert lists[0].equals(lists[1])
    assert not lists[0].equals(lists[2])


def test_the_presets_and_older_files_have_no_limits():
    older = fuzzrec.load(Path(__file__).with_name("version-1") / "user-neighbors.fuzzrec")
    assert [older.comparisons, fuzzrec.model("fprs").comparisons, fuzzrec.model("csm").longest] == [None] * 3


def test_a_long_history_speaks_through_its_most_decided_ratings():
    data = fuzzrec.read(RATINGS, CATALOG)
    history, options = {1: 4, 2: 5, 3: 1, 4: 4, 5: 5, 6: 5}, {"among": range(7, 300)}
    found = fuzzrec.Content(longest=3).fit(data).recommend(ratings=history, **options)
    assert_frame_equal(found, fuzzrec.Content().fit(data).recommend(ratings={2: 5, 5: 5, 6: 5}, **options))


@pytest.mark.parametrize("longest", [None, 10])
@pytest.mark.parametrize("largest_table", [0, 2**27])
def test_a_prediction_is_the_same_alone_as_among_many(monkeypatch, largest_table, longest):
    monkeypatch.setattr(attributes, "LARGEST_TABLE", largest_table)
    model = fuzzrec.Content(longest=longest).fit(fuzzrec.read(RATINGS, CATALOG))
    pairs = pl.DataFrame([(u, i) for u in range(1, 9) for i in range(1, 301)], ["user", "item"], orient="row")
    before, among_many, after = (model.predict(each) for each in (pairs[::170], pairs, pairs[::170]))
    assert before.rows() == among_many[::170].rows() == after.rows()


def test_a_bot_relates_only_its_most_rated_items(monkeypatch):
    def links(bot):
        rows = pl.concat(
            [RATINGS, pl.DataFrame({"user": 0, "item": bot, "rating": 5.0})], how="vertical_relaxed"
        )
        model = fuzzrec.Hybrid(ridge=9, sharpness=1, novelty=0, learn_rules=False).fit(rows)
        return model.fitted.ranker("overall").signals[0].links

    monkeypatch.setattr(relation, "LONGEST", 60)
    ranked = RATINGS["item"].value_counts().sort("count", "item", descending=[True, False])["item"]
    assert all(map(np.allclose, links(ranked), links(ranked[:60])))


def test_a_bots_basket_links_only_its_first_items(monkeypatch):
    monkeypatch.setattr(timeline, "LONGEST", 3)
    rows = [(0, item, 0, 1) for item in range(6)] + [(1, 6, 1, 1), (1, 7, 1, 1), (1, 8, 2, 2)]
    log = pl.DataFrame(rows, ["user", "item", "basket", "step"], orient="row")
    model = fuzzrec.Hybrid(learn_rules=False).fit(log)
    for goal, name in (("cart", "is often in one basket"), ("next", "comes near")):
        [links] = (each.links for each in model.fitted.ranker(goal).signals if each.name.startswith(name))
        assert links.sizes[:6].tolist() == [2, 2, 2, 0, 0, 0]


def test_fitting_on_a_share_predicts_nearly_as_well(monkeypatch):
    rows = generated.ratings(users=600, items=100, density=0.3)
    test, train = rows[::10], rows.filter(pl.int_range(pl.len()) % 10 > 0)

    def error():
        model = fuzzrec.Hybrid(ridge=9, sharpness=1, novelty=0, learn_rules=False).fit(train)
        return ((model.predict(test)["prediction"] - test["rating"]) ** 2).mean() ** 0.5

    whole = error()
    monkeypatch.setattr(blend, "PLENTY", len(train) // 3)
    assert whole != error() < 1.02 * whole
