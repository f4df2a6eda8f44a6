"""What release 0.1.0 stored and answered. That release wrote these fixtures, so never write them again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import psycopg
import pytest

import fuzzrec
from tests.reference import generated
from tests.service.harness import ids, ratings_of, serving

FIXTURES = Path(__file__).parent / "version-1" / "cases"
FILES = ["plays", "seen", "refitted", "shop"]
PAPERS = ["ftm", "csm", "cbrs", "fprs", "fprs1", "cvrs", "fcrs", "fcrs1", "fwrs", "fwrs1", "mdw"]


def answers(model):
    """Numbers by name, for the questions that 0.1.0 was asked."""
    lists = {f"user {user}": model.recommend(user, n=6) for user in (1, 2, 3)}
    lists["visitor"] = model.recommend(ratings={1: model.data.scale.high, 2: model.data.scale.low}, n=6)
    lists["similar"] = model.similar(3, n=6)
    if model.kind == "hybrid" and model.data.catalog.attributes:
        lists["new items"] = model.recommend(1, among=[41, 42, 43])
        lists["like a new item"] = model.similar(42, n=6)
    found = {f"{name}, item {i}": s for name, t in lists.items() for i, s in t["item", "score"].rows()}
    if not model.data.implicit:
        pairs = pl.DataFrame({"user": [1, 2, 3, 4, 999], "item": [5, 6, 7, 42, 8]})
        found |= {f"rating {u}, {i}": r for u, i, r, _ in model.predict(pairs).rows()}
    return found


def paper(name):
    return fuzzrec.model(name).fit(fuzzrec.read(generated.ratings(step=0), generated.catalog(43)))


def recorded(name):
    return json.loads((FIXTURES / "answers.json").read_text())[name]


@pytest.mark.parametrize("name", FILES)
def test_an_old_file_holds_its_ratings_and_gives_its_answers(name, tmp_path):
    old = fuzzrec.load(FIXTURES / f"{name}.fuzzrec")
    old.save(tmp_path / "new")
    table = pl.read_csv(FIXTURES / f"{name}.csv").sort("user", "item")
    for model in (old, fuzzrec.load(tmp_path / "new")):
        assert model.data.frame().sort("user", "item").to_numpy() == pytest.approx(
            table.to_numpy(), 1e-12, 1e-6
        )
        assert answers(model) == pytest.approx(recorded(name), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", PAPERS)
def test_a_papers_preset_gives_the_same_numbers(name):
    assert answers(paper(name)) == pytest.approx(recorded(name), rel=1e-5, abs=1e-6)


def test_what_was_seen_or_withdrawn_stays_out_of_lists():
    seen, refitted = (fuzzrec.load(FIXTURES / f"{name}.fuzzrec") for name in ("seen", "refitted"))
    assert [41 in seen.recommend(user, n=99)["item"] for user in (1, 2)] == [False, True]
    assert set(refitted.recommend(n=99)["item"]) == set(range(1, 41)) - {4}


def test_purchases_add_to_an_old_files_totals():
    user, item, plays = generated.ratings(30).row(0)
    old = fuzzrec.load(FIXTURES / "plays.fuzzrec")
    data = old.updated({"user": [user], "item": [item], "plays": [7 - plays]}).data
    assert data.frame().filter(user=user, item=item)["rating"].item() == pytest.approx(0.875)


def weighted_margin(kind):
    catalog = generated.catalog(43).with_columns(
        margin=pl.col("item") % 3 / 10, supplier=pl.format("Mill {}", pl.col("item") % 3)
    )
    data = fuzzrec.read(
        generated.ratings(), catalog, attributes=["genres", "margin:number:5", "supplier:set:5"]
    )
    return fuzzrec.model(kind).fit(data)


@pytest.mark.parametrize("kind", ["an old file", "hybrid", "content", "item-neighbors"])
def test_no_reason_names_a_private_attribute(kind):
    model = fuzzrec.load(FIXTURES / "shop.fuzzrec") if kind == "an old file" else weighted_margin(kind)
    said = [*model.recommend_all(20, reasons=True)["reason"], *model.similar(1, 42, reasons=True)["reason"]]
    for item in range(2, 44):
        why = model.explain(item=item, ratings={1: 5})
        said += [str(why), why._repr_html_(), repr(why.parts), repr(why.memberships)]
    assert any("(also " in text for text in said)
    assert [text for text in said if any(word in text for word in ("margin", "supplier", "Mill"))] == []


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_an_old_store_opens_whole(database, request, tmp_path):
    store = shutil.copy(FIXTURES / "feedback.db", tmp_path)
    if database == "postgresql":
        with closing(sqlite3.connect(store)) as source:
            store = request.getfixturevalue("postgres_url")
            with psycopg.connect(store) as target:
                target.execute(
                    "DROP TABLE IF EXISTS fuzzrec_store, fuzzrec_facts, fuzzrec_events, fuzzrec_turns"
                )
                target.execute((FIXTURES / "postgresql.sql").read_text())
                for table in ("fuzzrec_store", "fuzzrec_facts"):
                    for row in source.execute(f"SELECT * FROM {table}"):
                        target.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
    with serving(fuzzrec.load(FIXTURES / "plays.fuzzrec"), store) as client:
        assert ratings_of(client, 77) == {"1": 1, "2": 0, "3": 0.6}
        assert ratings_of(client, 5) == {}
        assert str(generated.ratings(30)["item"][0]) not in ratings_of(client, 1)
        assert set(ids(client.get("/users/77/recommendations?n=99"))) == set(map(str, range(5, 41)))
        assert client.put("/users/77/ratings/5", json={"rating": 1}).is_success
        assert ratings_of(client, 77)["5"] == 1
