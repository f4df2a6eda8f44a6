"""What a list's reasons may say to a customer."""

import polars as pl
import pytest

import fuzzrec
from tests import fitted
from tests.reference import generated

FILLERS = [(f"Filler{at}", "Drama", f"Author {at}", "to-buy:1|read-in-2015:1", 50 + at) for at in range(60)]


def reason(first, second, rating=5, **reading):
    """Why the content model offers the second item to someone who rated the first."""
    rows = [(at, *row) for at, row in enumerate([first, second, *FILLERS])]
    items = pl.DataFrame(rows, ["item", "title", "genres", "author", "tags", "price"], orient="row")
    model = fuzzrec.Content().fit(fuzzrec.read(items=items, **reading))
    return model.recommend(ratings={0: rating}, among=[1], reasons=True)["reason"][0]


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (("B", "Drama", "Author A", "author-a:1|sea:1", 9), " (both by Author A; sea)"),
        (("B", "Crime", "Author B", "to-buy:1|Nonfiction:0.5|non-fiction:0.4", 9), " (both Nonfiction)"),
        (("Tall Red Lighthouse", "Crime", "Author B", None, 9), ' (both mention "red lighthouse")'),
    ],
)
def test_telling_values_are_named_once(second, said):
    tags = "to-buy:1|author-a:0.9|sea:0.8|Nonfiction:0.7|non-fiction:0.6"
    first = "Red Lighthouse", "Drama", "Author A", tags, 1.63
    assert reason(first, second) == f"similar to Red Lighthouse, which you strongly liked{said}"


def test_common_values_shelves_and_far_numbers_are_not_named():
    first = "A", "Drama", "Author A", "to-buy:1|read-in-2015:1", 1.63
    second = "B", "Drama", "Author B", "to-buy:1|read-in-2015:1", 4.25
    assert reason(first, second, 4) == "because you liked A"
    assert reason(first, second, 4, attributes="price") == "be the first to try it"
    near = reason(first, (*second[:4], 1.7), 4, attributes="price")
    assert near == "similar to A, which you liked (close in price)"


def test_shared_words_in_japanese():
    items = {"id": [1, 2, 3, 4], "name": ["陶器マグカップ", "木のマグカップ", "竹まな板", "鉄鍋"]}
    picks = fuzzrec.Content().fit(fuzzrec.read(items=items)).similar(1, n=1, reasons=True)
    assert picks["reason"][0] == 'similar to 陶器マグカップ (both mention "マグカップ")'


@pytest.mark.parametrize("name", ["hybrid", "content", "item-neighbors"])
def test_only_a_like_speaks_for_a_pick(name):
    ratings = generated.ratings(step=0.5)
    model = fuzzrec.model(name).fit(fuzzrec.read(ratings, generated.catalog()))
    picks = model.recommend_all(n=3, reasons=True)
    cited = picks.select("user", item=pl.col("reason").str.extract(r"Film (\d+)").cast(int))
    cited = cited.join(ratings, ["user", "item"])
    assert len(cited) > 100
    assert cited["rating"].min() >= 4


@pytest.mark.parametrize(
    ("columns", "verb"),
    [({"quantity": 1}, "bought"), ({"plays": 3}, "played"), ({"event": "watch"}, "watched"), ({}, "chose")],
)
def test_other_peoples_events_are_told_in_the_datas_verb(columns, verb, tmp_path):
    events = [
        {"user": user, "item": item, **columns} for user in range(12) for item in ("ab", "cd")[user % 2]
    ]
    fuzzrec.ItemNeighbors().fit([*events, {"user": 99, "item": "a", **columns}]).save(tmp_path / "m.fuzzrec")
    picks = fuzzrec.load(tmp_path / "m.fuzzrec").recommend(99, n=1, reasons=True)
    assert picks["reason"][0] == f"people who {verb} item a also {verb} this"


def test_nobody_is_told_that_they_bought_what_they_only_viewed():
    events = {"user": [1, 2, 2], "item": [1, 1, 1], "event": ["view", "view", "buy"]}
    model = fuzzrec.Content().fit(
        fuzzrec.read(events, {"item": [1, 2, 3, 4], "name": ["Red Mug", "Mug", "Jug", "Pan"]})
    )
    assert model.recommend_all(n=1, reasons=True)["reason"].to_list() == [
        f'similar to Red Mug, which you {verb} (both mention "mug")' for verb in ("viewed", "bought")
    ]


def test_one_other_person_is_not_called_people():
    model = fuzzrec.Hybrid().fit({"user": [1, 1, 2, 3], "item": ["a", "b", "a", "c"], "quantity": [1] * 4})
    assert model.recommend(2, n=1, reasons=True)["reason"][0] == "because you bought item a"


def test_a_groups_reason_shows_no_members_history_and_a_taste_no_column():
    model = fitted.with_traits()
    assert set(model.recommend(group=[0, 1], reasons=True)["reason"]) == {"chosen to suit your group"}
    assert model.recommend(prefer="genres=Drama", reasons=True)["reason"][0] == "you prefer Drama"


@pytest.mark.parametrize(("title", "cited"), [("DOTCOM POSTAGE", False), ("POSTAGE STAMP ALBUM", True)])
def test_a_charge_is_no_reason(title, cited):
    rows = [(user, item, user) for user in range(9) for item in (1, 2)] + [(9, 1, 9)]
    orders = pl.DataFrame(rows, ["user", "item", "order_id"], orient="row")
    model = fuzzrec.Hybrid().fit(fuzzrec.read(orders, {"item": [1, 2], "title": [title, "MUG"]}))
    assert (title in model.recommend(9, reasons=True)["reason"][0]) == cited


def test_vintages_are_close_only_within_two_years():
    wines = {"item": [1, 2, 3], "vintage": [2015, 2016, 1961]}
    comparer = fuzzrec.Content().fit(fuzzrec.read(items=wines)).fitted.known.narrator.comparer
    assert (comparer.close(0, 1), comparer.close(0, 2)) == (["vintage"], [])


def test_popularity_is_one_part():
    model = fitted.sample()
    assert {"is widely liked", "is well known already"} <= set(model.fitted.ranker("overall").rules.signals)
    for user in (1, 42, 300):
        parts = model.explain(user, 96, goal="overall").parts
        [own] = [part for part in parts if part.item is None and part.kind != "neighbors"]
        assert own.text == ("widely liked" if own.contribution > 0 else "it is well known already")
