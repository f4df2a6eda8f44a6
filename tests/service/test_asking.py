"""Goals, sessions, carts and rules over HTTP."""

import polars as pl
import pytest

import fuzzrec
from fuzzrec.models import hybrid
from fuzzrec.signals.attributes import Attributes
from tests import fitted
from tests.service.harness import eventually, ids, serving
from tests.service.test_routes import LIST, same


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with serving(fitted.orders(), tmp_path_factory.mktemp("shop") / "feedback.db") as client:
        yield client


@pytest.mark.parametrize(
    "asked",
    [
        {"goal": "overall", "history": [20]},
        {"goal": "again", "history": [20]},
        {"history": [20, 4, 11]},
        {"history": [20], "cart": [11, 12]},
        {"history": [20], "cart": []},
    ],
)
def test_lists_and_explanations_are_the_librarys(shop, asked):
    own, visitor = (fitted.orders().recommend(user, reasons=True, **asked) for user in (3, None))
    same(shop.get(LIST.format(3), params=asked), own)
    same(shop.get(LIST.format("new"), params=asked), visitor)
    same(shop.post("/recommendations", json=asked), visitor)
    why = shop.get(f"/users/3/explanations/{own['item'][0]}", params=asked)
    assert why.json()["score"] == pytest.approx(own["score"][0])
    why = shop.post("/explanations", json=asked | {"item": visitor["item"][0]})
    assert why.json()["score"] == pytest.approx(visitor["score"][0])


@pytest.mark.parametrize(
    ("asked", "status", "detail"),
    [
        ({"cart": [""]}, 422, "blank"),
        ({"cart": [1], "goal": "again"}, 422, "cannot have the goal"),
        ({"goal": "cart"}, 422, "needs a cart"),
        ({"goal": "soon"}, 422, "'next'"),
        ({"history": [1] * 1001}, 422, "at most 1000"),
        ({"cart": [1] * 1001}, 422, "at most 1000"),
    ],
)
def test_a_bad_question_is_refused(shop, asked, status, detail):
    for response in (
        shop.get(LIST.format(3), params=asked),
        shop.get("/users/3/explanations/1", params=asked),
        shop.post("/recommendations", json=asked),
        shop.post("/explanations", json=asked | {"item": 1}),
    ):
        assert response.status_code == status
        assert detail in response.json()["detail"]


def test_a_stranger_is_told_what_is_selling_now(shop):
    for response in (shop.get(LIST.format("new")), shop.post("/recommendations", json={"ratings": {}})):
        assert response.json()["items"][0]["reason"].startswith("selling fast")


def test_goals_and_rules(shop):
    assert shop.get("/model").json()["goals"] == ["next", "overall", "again", "cart"]
    same(shop.get("/rules"), fitted.orders().rules())
    same(shop.get("/rules?goal=cart"), fitted.orders().rules("cart"))


def test_live_ratings_count_in_the_order_last_given(store):
    model = fitted.orders()
    expected = model.recommend(ratings={20: 1, 4: 1, 11: 1}, goal="next", reasons=True)
    assert not expected.equals(model.recommend(ratings={11: 1, 20: 1, 4: 1}, goal="next", reasons=True))
    with serving(model, store) as client:
        for item in (11, 20, 4, 11):
            client.put(f"/users/singly/ratings/{item}", json={"rating": 1})
            ids(client.get(LIST.format("singly")))
        for batch in ((4, 11, 20), (11, 20, 4, 11)):
            client.post(
                "/ratings", json={"ratings": [{"user": "bulk", "item": i, "rating": 1} for i in batch]}
            )
        for user in ("singly", "bulk"):
            same(client.get(LIST.format(user)), expected)
    with serving(model, store) as client:
        for user in ("singly", "bulk"):
            same(client.get(LIST.format(user)), expected)


def test_no_list_waits_for_a_goal_to_be_made(file, monkeypatch):
    made, make = [], hybrid._ranker
    monkeypatch.setattr(hybrid, "_ranker", lambda fit, goal: made.append(goal) or make(fit, goal))
    with serving(fuzzrec.Hybrid().fit(fitted.orders().data), file) as client:
        assert set(made) == {"next", "overall", "again", "cart", "similar"}
        made.clear()
        assert client.put("/items/new", json={"title": "New"}).is_success
        assert set(made) == {"next", "overall", "again", "cart", "similar"}


def test_tables_are_made_in_the_background_after_an_item_changes(client, monkeypatch):
    warmed = []
    monkeypatch.setattr(Attributes, "warm", lambda signal: warmed.append(len(signal.counts)))
    assert client.put("/items/new", json={"title": "New", "genres": ["Horror"]}).is_success
    eventually(lambda: client.get("/model").json()["items"] in warmed)


def test_a_search_finds_no_item_by_a_private_value(file):
    items = pl.DataFrame({"item": [1, 2], "title": ["Tea", "Jam"], "brand": ["Hill", "Vale"]})
    items = items.with_columns(supplier=pl.Series(["Quarry", "Mill"]))
    data = fuzzrec.read({"user": [1, 2], "item": [1, 2]}, items=items, attributes=["brand", "supplier"])
    with serving(fuzzrec.Popular().fit(data), file) as client:
        assert [ids(client.get("/items", params={"q": q})) for q in ("hill", "quarry")] == [["1"], []]
