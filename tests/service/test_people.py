"""Words, vectors, traits, groups, tastes and audiences over HTTP."""

import pytest

import fuzzrec
from fuzzrec.service.folding import fold_in
from tests import fitted
from tests.service.harness import ids, serving
from tests.service.test_routes import LIST, same


@pytest.fixture
def model():
    return fitted.with_traits()


def test_words_and_traits(client, model):
    answer = client.get(LIST.format(1), params={"about": "drama zany"})
    same(answer, model.recommend(1, about="drama", reasons=True))
    assert answer.json()["unknown_words"] == ["zany"]
    asked = {"traits": {"age": 70}, "about": "not horror"}
    same(client.post("/recommendations", json=asked), expected := model.recommend(reasons=True, **asked))
    why = client.post("/explanations", json=asked | {"item": expected["item"][0]}).json()
    assert why["score"] == pytest.approx(expected["score"][0])
    for bad in ({"about": "zany"}, {"traits": {"height": 2}}, {"group": []}, {"group": [1], "cart": [2]}):
        assert client.post("/recommendations", json=bad).status_code == 422


def test_groups_and_tastes_count_stored_ratings(client, model):
    first = ids(client.post("/recommendations", json={"group": [0, 2]}))[0]
    client.put(f"/users/2/ratings/{first}", json={"rating": 1})
    picks = client.post("/recommendations", json={"group": [0, 2]}).json()["items"]
    expected = model.recommend(group={0: None, 2: {first: 1}}).to_dicts()
    assert [(int(pick["item"]), pick["degrees"]) for pick in picks] == [
        (row["item"], {"0": row["degree_0"], "2": row["degree_2"]}) for row in expected
    ]
    assert client.get("/users/2/taste").json()["items"] == model.taste(2, ratings={first: 1}).to_dicts()


def test_an_audience_follows_feedback_and_forgetting(client, model, file):
    def audience():
        return [row["user"] for row in client.get("/items/31/audience").json()["items"]]

    first, second, *_ = before = audience()
    assert before == model.audience(31)["user"].cast(str).to_list()
    client.put(f"/users/{first}/ratings/31", json={"rating": 5})
    client.delete(f"/users/{second}")
    client.put("/users/new/ratings/1", json={"rating": 5})
    assert set(audience()) == set(before) - {first, second} | {"new"}
    assert client.get(f"/users/{second}/taste").json()["items"] == []
    assert second not in fold_in(model.data, str(file)).traits.table["item"]
    assert client.get("/items/99/audience").status_code == 404


def test_an_item_arrives_with_a_text_and_a_vector(file):
    items = {"id": [1, 2], "plot": ["A shark attacks", "Two people marry"], "embedding": [[1, 0.1], [0.1, 1]]}
    with serving(fuzzrec.Content().fit(fuzzrec.read(items=items)), file) as client:
        assert client.put("/items/3", json={"embedding": [0, 2.5]}).is_success
        assert ids(client.get("/items/3/similar")) == ["2", "1"]
        assert client.put("/items/3", json={"plot": "The shark is back"}).is_success
        assert ids(client.get("/items/3/similar"))[0] == "1"
        assert client.get("/items/1").json()["attributes"] == {
            "plot": "A shark attacks",
            "embedding": [127, 13],
        }
        assert "list of 2 numbers" in client.put("/items/3", json={"embedding": [1]}).json()["detail"]
