"""An id means the same by every way in, and every user can be forgotten."""

import random
from contextlib import contextmanager
from urllib.parse import quote

import polars as pl
import pytest
import sqlalchemy as sql

import fuzzrec
from fuzzrec.service.folding import fold_in
from tests.service.harness import ids, ratings_of, serving

JOSE, CAFE = "Jos\u00e9", "caf\u00e9"
JOSE_DECOMPOSED, CAFE_DECOMPOSED = "Jose\u0301", "cafe\u0301"
# Random, so that PostgreSQL cannot compress it to fit its index.
VERY_LONG = random.Random(0).randbytes(50_000).hex()


def fitted(*users):
    rows = [(user, item, 4) for user in ("ann", *users) for item in (CAFE_DECOMPOSED, "tea")]
    return fuzzrec.Popular().fit(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"))


def folded(model, store):
    return {(user, item): rating for user, item, rating in fold_in(model.data, store).frame().rows()}


@contextmanager
def database_of(store):
    url = store.replace("://", "+psycopg://") if isinstance(store, str) else f"sqlite:///{store}"
    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        yield connection


def ratings_held(store):
    """The users of all the rows that hold a rating, in any spelling."""
    with database_of(store) as connection:
        return set(connection.scalars(sql.text("SELECT user_id FROM fuzzrec_facts WHERE number > 1")))


def test_a_decomposed_accent_is_the_same_id(file):
    model = fitted(JOSE_DECOMPOSED)
    with serving(model, file) as client:
        client.put(f"/users/ann/ratings/{CAFE_DECOMPOSED}", json={"rating": 2})
        client.post("/ratings", json={"ratings": [{"user": JOSE, "item": CAFE_DECOMPOSED, "rating": 5}]})
        assert ratings_of(client, JOSE_DECOMPOSED) == {CAFE: 5, "tea": 4}
        assert client.delete(f"/users/{JOSE_DECOMPOSED}").status_code == 204
        assert ratings_of(client, JOSE) == {}
        client.delete(f"/items/{CAFE_DECOMPOSED}")
        assert ids(client.get("/items")) == ["tea"]
        assert client.get(f"/items/{CAFE}").status_code == 404
    assert folded(model, file) == {("ann", CAFE): 2, ("ann", "tea"): 4}


def store_as_sent(store, *facts):
    """Write facts as version 0.1.0 did, with ids in the spelling that the client chose."""
    with database_of(store) as connection:
        for fact in facts:
            connection.execute(sql.text("UPDATE fuzzrec_store SET revision = revision + 1"))
            connection.execute(
                sql.text(
                    "INSERT INTO fuzzrec_facts SELECT :u, :i, :k, :n, NULL, 0, revision FROM fuzzrec_store"
                ),
                dict(zip("kuin", fact, strict=True)),
            )


def test_ratings_stored_under_a_decomposed_id_count_and_can_be_erased(store):
    model = fitted()
    with serving(model, store) as client:
        store_as_sent(
            store,
            ("rating", JOSE, CAFE, 2),
            ("rating", JOSE_DECOMPOSED, CAFE_DECOMPOSED, 3),
            ("rating", JOSE_DECOMPOSED, "tea", 2),
            ("rating", JOSE, "tea", 5),
        )
        assert ratings_of(client, JOSE) == {CAFE: 3, "tea": 5}
        assert folded(model, store).items() >= {((JOSE, CAFE), 3), ((JOSE, "tea"), 5)}
        client.delete(f"/users/{JOSE}")
    assert ratings_held(store) == {"ann"}


def test_a_user_once_forgotten_under_a_decomposed_id_is_now_erased(store):
    model = fitted(JOSE)
    with serving(model, store):
        store_as_sent(store, ("rating", JOSE, "tea", 5), ("forgotten", JOSE_DECOMPOSED, "", None))
    assert {user for user, _ in folded(model, store)} == ratings_held(store) == {"ann"}


def test_every_user_that_can_be_read_can_be_forgotten(store):
    in_a_url = ["x" * 300, VERY_LONG[:5000], "a/b", "a\0b", "a\x1f"]
    in_a_body = [".", "..", VERY_LONG]
    model = fitted(*in_a_url, *in_a_body)
    assert len(model.data.users) == 9
    with serving(model, store) as client:
        rated = [{"user": user, "item": "tea", "rating": 2} for user in in_a_url + in_a_body]
        assert client.post("/ratings", json={"ratings": rated}).is_success
        assert folded(model, store)[VERY_LONG, "tea"] == 2
        for user in (quote(user, safe="") for user in in_a_url):
            assert ratings_of(client, user) == {CAFE: 4, "tea": 2}
            assert client.delete(f"/users/{user}").status_code == 204
            assert ratings_of(client, user) == {}
        for user in in_a_body:
            assert client.post("/users/forget", json={"user": user}).status_code == 204
    with serving(model, store):
        assert {user for user, _ in folded(model, store)} == ratings_held(store) == {"ann"}


@pytest.mark.parametrize("item", ["x" * 300, VERY_LONG[:5000]], ids=len)
def test_an_item_with_a_long_id_is_stored_whole(store, item):
    model = fitted()
    with serving(model, store) as client:
        assert client.put(f"/items/{item}", json={"title": "Long"}).is_success
        assert client.put(f"/users/ann/ratings/{item}", json={"rating": 3}).is_success
    with serving(model, store) as client:
        assert client.get(f"/items/{item}").json()["title"] == "Long"
    assert folded(model, store)["ann", item] == 3
