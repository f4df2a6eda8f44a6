"""The routes give the library's answers, and follow every write at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import polars as pl
import pytest

import fuzzrec
from fuzzrec.service.folding import fold_in
from tests.service.harness import ids, ratings_of, serving

LIST = "/users/{}/recommendations"


def same(response, table):
    expected = table.with_columns(pl.col("^(user|item)$").cast(pl.String)).to_dicts()
    assert expected
    assert response.json()["items"] == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(
    ("quick", "options"), [(0, {}), (1e9, {"n": 500}), (1e9, {"variety": 0.5}), (1e9, {"where": "year>1990"})]
)
def test_a_slow_or_heavy_list_holds_up_no_other_request(client, monkeypatch, quick, options):
    monkeypatch.setattr("fuzzrec.service.routes.QUICK_SECONDS", quick)
    assert ids(client.get(LIST.format(7)))
    began, released, recommend = threading.Event(), threading.Event(), fuzzrec.Model.recommend

    def held(*arguments, **keywords):
        began.set()
        assert released.wait(30)
        return recommend(*arguments, **keywords)

    monkeypatch.setattr(fuzzrec.Model, "recommend", held)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.get, LIST.format(7), params=options)
        assert began.wait(30)
        assert client.get("/health").is_success
        released.set()
        assert ids(waiting.result())


@pytest.mark.parametrize("path", [LIST.format(7), "/items/96/similar"])
@pytest.mark.parametrize("query", ["n=0", "n=ten", "variety=nan", "exclude=", "allow_seen=2", "colour=red"])
def test_a_bad_list_option_is_named(client, path, query):
    response = client.get(f"{path}?{query}")
    assert response.status_code == 422
    assert response.json()["detail"].startswith(query.partition("=")[0])


def test_lists_are_the_librarys(client, model):
    same(client.get(LIST.format(7)), model.recommend(7, reasons=True))
    for options in [
        {"n": 3},
        {"where": ["genres=Horror", "year>=1990"]},
        {"among": list(range(1, 40)), "exclude": [2, 3], "allow_seen": True},
        {"variety": 0.6},
    ]:
        same(
            client.get("/users/7/recommendations", params=options),
            model.recommend(7, reasons=True, **options),
        )
        same(client.get("/items/5/similar", params=options), model.similar(5, reasons=True, **options))


@pytest.mark.parametrize("name", [None, "ftm", "fprs"])
def test_a_visitor_is_answered_and_nothing_is_stored(client, model, file, name):
    own = model.data.frame().filter(user=7)
    visitor = {"ratings": dict(own.select("item", "rating").rows()), "prefer": ["genres=Horror"]}
    chosen, before = fuzzrec.model(name).fit(model.data) if name else model, file.read_bytes()
    response = client.post("/recommendations", json=visitor | {"model": name})
    same(response, chosen.recommend(reasons=True, **visitor))
    best = response.json()["items"][0]
    why = client.post("/explanations", json=visitor | {"model": name, "item": best["item"]}).json()
    assert sum(part["contribution"] for part in why["parts"]) == pytest.approx(best["score"], rel=1e-4)
    assert file.read_bytes() == before


def test_a_rating_changes_the_next_answer_and_can_be_taken_back(client, model):
    assert {row["source"] for row in client.get(LIST.format("ann")).json()["items"]} == {"popular"}
    before = ids(client.get(LIST.format(7)))
    for user in (7, "ann"):
        assert client.put(f"/users/{user}/ratings/{before[0]}", json={"rating": 5}).status_code == 200
    same(client.get(LIST.format(7)), model.recommend(7, ratings={before[0]: 5}, reasons=True))
    same(client.get(LIST.format("ann")), model.recommend(ratings={before[0]: 5}, goal="next", reasons=True))
    assert client.delete(f"/users/7/ratings/{before[0]}").status_code == 204
    assert ids(client.get(LIST.format(7))) == before


def test_ratings_merge_the_data_and_the_store(client, model):
    expected = {str(item): r for item, r in model.data.frame().filter(user=7).select("item", "rating").rows()}
    first, second = list(expected)[:2]
    client.delete(f"/users/7/ratings/{first}")
    client.put(f"/users/7/ratings/{second}", json={"rating": 1.5})
    del expected[first]
    assert ratings_of(client, 7) == expected | {second: 1.5}


def test_predictions_keep_their_order_and_use_stored_ratings(client, model):
    pairs = [
        {"user": u, "item": i}
        for u, i in [("9", "4"), ("ann", "4"), ("7", "absent"), ("bo", "4"), ("7", "4")]
    ]
    client.put("/users/ann/ratings/1", json={"rating": 1})
    expected = model.predict(pl.DataFrame(pairs))
    own = model.predict([4], ratings={1: 1})
    expected[1, "prediction"], expected[1, "source"] = own[0, "prediction"], own[0, "source"]
    same(client.post("/predictions", json={"pairs": pairs}), expected)


@pytest.mark.parametrize("bad", [{"item": "none", "rating": 4}, {"item": 2, "rating": 6}, {"item": 2}])
def test_a_batch_is_all_or_nothing(client, bad):
    good = [{"user": "ann", "item": 1, "rating": 2}, {"user": "ann", "item": "1", "rating": 4}]
    refused = client.post("/ratings", json={"ratings": [*good, {"user": "ann"} | bad]})
    assert refused.status_code == 422
    assert "ratings.2" in refused.json()["detail"]
    assert ratings_of(client, "ann") == {}
    assert client.post("/ratings", json={"ratings": good}).is_success
    assert ratings_of(client, "ann") == {"1": 4}


def test_a_new_item_can_be_found_rated_and_recommended(client):
    alien = client.get("/items", params={"q": "alien"}).json()["items"][0]
    assert alien["title"] == "Alien (1979)"
    assert alien["memberships"]["genres"] == pytest.approx({"Horror": 1, "Science Fiction": 0.683}, abs=1e-3)
    assert client.put("/items/new", json={"title": "Zyzzyva", **alien["attributes"]}).is_success
    assert client.get("/items/new").json() == alien | {"item": "new", "title": "Zyzzyva", "chosen": False}
    assert ids(client.get("/items?q=zyzz")) == ["new"]
    assert alien["item"] in ids(client.get("/items/new/similar"))
    client.put(f"/users/ann/ratings/{alien['item']}", json={"rating": 5})
    [pick] = client.get("/users/ann/recommendations?among=new").json()["items"]
    assert pick["score"] > 0
    client.put("/users/ann/ratings/new", json={"rating": 4})
    assert ids(client.get("/users/ann/recommendations?among=new")) == []
    assert client.post("/predictions", json={"pairs": [{"user": 7, "item": "new"}]}).is_success
    client.put("/items/new", json={"title": "Renamed"})
    assert client.get("/items/new").json() == {
        "item": "new",
        "title": "Renamed",
        "attributes": {},
        "memberships": {},
        "chosen": False,
    }


def test_a_withdrawn_item_leaves_every_list_which_is_refilled(client):
    for path in [
        LIST.format(7),
        LIST.format("ann"),
        "/items/5/similar",
        "/items?q=the",
    ]:
        before = ids(client.get(path))
        described = client.get(item := f"/items/{before[0]}").json()
        assert client.delete(item).status_code == client.delete(item).status_code == 204
        after = ids(client.get(path))
        assert (after[:9], len(after)) == (before[1:], 10)
        assert before[0] not in ids(client.post("/recommendations", json={"among": before}))
        for gone in [item, f"{item}/similar", f"/users/7/explanations/{before[0]}"]:
            assert "withdrawn" in client.get(gone).json()["detail"]
        client.put(item, json={})
        assert (ids(client.get(path)), client.get(item).json()) == (before, described)


@pytest.mark.parametrize("name", ["hybrid", "fprs"])
def test_a_forgotten_user_is_a_stranger_on_every_route(model, file, name):
    def answers(user):
        paths = [LIST, "/users/{}/ratings", "/users/{}/explanations/5"]
        [predicted] = client.post("/predictions", json={"pairs": [{"user": user, "item": 5}]}).json()["items"]
        return [client.get(path.format(user)).json() for path in paths] + [predicted["prediction"]]

    model = model if name == "hybrid" else fuzzrec.model(name).fit(model.data)
    with serving(model, file) as client:
        client.put("/users/7/ratings/1", json={"rating": 5})
        assert all(own != other for own, other in zip(answers(7), answers("stranger"), strict=True))
        assert client.delete("/users/7").status_code == 204
        assert answers(7) == answers("stranger")
        client.put("/users/7/ratings/2", json={"rating": 4})
    with serving(model, file) as client:
        assert ratings_of(client, 7) == {"2": 4}


@pytest.mark.parametrize(("served", "asked"), [("fprs", None), ("popular", "fprs")])
def test_a_forgotten_user_is_nobodys_neighbor(file, served, asked):
    frame = pl.DataFrame({"user": ["ann"] * 6 + ["bo"], "item": range(7), "rating": [5, 1, 4, 2, 3, 5, 5]})
    twin = {"ratings": dict(enumerate([5, 1, 4, 2, 3])), "model": asked}
    with serving(fuzzrec.model(served).fit(frame), file) as client:
        assert client.post("/recommendations", json=twin).json()["items"][0]["source"] == "fprs"
        client.delete("/users/ann")
        assert {row["source"] for row in client.post("/recommendations", json=twin).json()["items"]} == {
            "popular"
        }


def test_explanations_name_only_the_users_own_ratings(model, file):
    frame = model.data.frame().with_columns(user="person-" + pl.col("user").cast(pl.String))
    with serving(fuzzrec.model("fprs").fit(frame), file) as client:
        [best] = ids(client.get("/users/person-7/recommendations?n=1"))
        why = client.get(f"/users/person-7/explanations/{best}")
    assert "person-" not in why.text
    assert [(part["kind"], part["rating"]) for part in why.json()["parts"]] == [("neighbors", None)]


def test_awkward_ids_stay_whole(client):
    awkward = ["a/b", "a%2Fb", "a/ratings/1", "Zoë 北京", "007", "a?b#c", "'; DROP TABLE x;--"]
    for id in awkward:
        escaped = quote(id, safe="")
        assert client.put(f"/items/{escaped}", json={"title": id, "genres": "Horror"}).is_success
        assert client.put(f"/users/{escaped}/ratings/{escaped}", json={"rating": 5}).is_success
        assert ratings_of(client, escaped) == {id: 5}
        assert id not in ids(client.get(LIST.format(escaped), params={"among": awkward}))


def test_implicit_feedback_gives_lists_and_no_predictions(model, file):
    with serving(fuzzrec.Hybrid().fit(model.data.frame().select("user", "item")), file) as client:
        client.put("/users/ann/ratings/1", json={"rating": 1})
        assert client.get(LIST.format("ann")).json()["items"][0]["source"] == "hybrid"
        assert "implicit" in client.post("/predictions", json={"pairs": [{"user": 1, "item": 1}]}).text


def test_metrics_count_requests_by_route_and_hold_no_ids(client):
    for _ in range(2):
        client.get(LIST.format("private"))
    client.get("/private")
    text = client.get("/metrics").text
    assert '_count{method="GET",route="/users/{user}/recommendations",status="200"} 2.0' in text
    assert "private" not in text


def test_a_search_pages_through_all_its_matches(client, model):
    horror = set(model.data.items.texts.filter(model.data.catalog.matching("genres=Horror")))
    client.delete(f"/items/{(withdrawn := horror.pop())}")
    total = client.get("/items?q=horror").json()["total"]
    found = [
        item for at in range(0, total + 10, 10) for item in ids(client.get(f"/items?q=horror&offset={at}"))
    ]
    assert len(found) == len(set(found)) == total > 10
    assert horror <= set(found)
    assert withdrawn not in found
    assert client.get("/items").json()["items"][0]["chosen"]


@pytest.mark.parametrize(
    ("ratings", "steps"),
    [
        ([0.5, 2, 3.5, 4], [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4]),
        ([2, 4, 5], [1, 2, 3, 4, 5]),
        ([1, 7, 10], [*range(1, 11)]),
        ([0, 37, 92], [*range(0, 101, 10)]),
        ([1.13, 2.5, 4.71], [1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]),
        (None, []),
    ],
)
def test_the_steps_to_rate_in_are_the_datas_own(file, ratings, steps):
    given = {"rating": pl.Series(ratings, dtype=pl.Float64)} if ratings else {}
    frame = pl.DataFrame({"item": range(len(ratings or "ab")), **given}).with_columns(user=1)
    with serving(fuzzrec.Popular().fit(frame), file) as client:
        assert client.get("/model").json()["steps"] == steps


def test_the_fingerprint_outlasts_a_refit_and_differs_for_other_data(model, file, tmp_path):
    def fingerprint(data, store):
        with serving(fuzzrec.Popular().fit(data), store) as client:
            client.put("/items/new", json={"title": "New"})
            client.put("/items/1", json={"title": "Renamed"})
            return client.get("/model").json()["fingerprint"]

    first = fingerprint(model.data, file)
    assert fingerprint(fold_in(model.data, file), file) == first
    assert fingerprint(model.data.frame(), tmp_path / "other.db") != first
