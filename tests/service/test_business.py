"""Caps, boosts and pins over HTTP give the library's lists."""

import pytest

from tests.service.harness import ids

RULES = {"cap": {"genres": 2, "title": 1}, "boost": {"year>=2000": 1.5}, "pin": ["130", "7"]}
QUERY = {"cap": ["genres=2", "title=1"], "boost": "year>=2000:1.5", "pin": ["130", "7"]}


def listed(table):
    return table["item"].cast(str).to_list()


def test_every_list_takes_rules(client, model):
    for user, known in (("42", 42), ("stranger", None)):
        answer = client.get(f"/users/{user}/recommendations", params=QUERY)
        assert ids(answer) == listed(model.recommend(known, **RULES)) != listed(model.recommend(known))
    assert ids(client.get("/items/96/similar", params=QUERY)) == listed(model.similar(96, **RULES))
    for question in ({"cart": ["96"]}, {"group": ["1", "2"]}):
        answer = client.post("/recommendations", json=question | RULES)
        assert ids(answer) == listed(model.recommend(**question, **RULES))


def test_explanations_take_rules(client, model):
    item = model.recommend(history=[96], where="year>=2000")["item"][0]
    query, body = QUERY | {"pin": item, "history": 96}, RULES | {"pin": [item], "history": [96], "item": item}
    for answer in (
        client.get(f"/users/new/explanations/{item}", params=query),
        client.post("/explanations", json=body),
    ):
        assert {"boost", "pin"} < {part["kind"] for part in answer.json()["parts"]}
        assert answer.json()["score"] == pytest.approx(1.5 * model.explain(item=item, history=[96]).score)


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ({"cap": ["genres"]}, 422),
        ({"cap": {"genres": "x"}}, 422),
        ({"boost": {"year>1": 0}}, 422),
        ({"pin": ["?"]}, 404),
    ],
)
def test_bad_rules_are_refused_by_name(client, rules, status):
    answer = client.post("/recommendations", json=rules)
    assert (answer.status_code, next(iter(rules)) in answer.json()["detail"]) == (status, True)
