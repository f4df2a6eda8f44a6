"""The store, on SQLite and on PostgreSQL, and what it does to a data set."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzrec
from fuzzrec import Dataset, FuzzrecError
from fuzzrec.cli import main
from fuzzrec.data.origin import Export
from fuzzrec.service.database import UnavailableError
from fuzzrec.service.feedback import Fact, Feedback
from fuzzrec.service.folding import applied, fold_in
from fuzzrec.service.store import Store
from tests.service.harness import command, connect, ids, ratings_of, serving
from tests.service.proxies import pgbouncer


def shop(**options):
    ratings = {"user": ["ann", "ann", "bo", "bo", "cy"], "item": [1, 2, 1, 3, 2], "rating": [5, 2, 4, 3, 1]}
    items = {"item": [1, 2, 3], "title": ["Tea", "Jam", "Rye"], "tags": ["hot|dry", "sweet", "dry"]}
    return fuzzrec.read(pl.DataFrame(ratings), pl.DataFrame(items), attributes=["tags:set"], **options)


def rated(data):
    return {(str(user), str(item)): rating for user, item, rating, *_ in data.frame().rows()}


def test_a_version_1_store_still_opens(file):
    shutil.copy(Path(__file__).with_name("version-1.db"), file)
    data = fold_in(shop(), file)
    assert rated(data) == {("ann", "1"): 3, ("dee", "oat"): 4.5}
    assert data.catalog.table.row(-1) == ("oat", "Oats", ["dry"])
    assert data.withdrawn == ("3",)
    with serving(fuzzrec.Content().fit(shop()), file) as client:
        assert ids(client.get("/users/dee/recommendations")) == ["1", "2"]
        assert client.put("/users/bo/ratings/2", json={"rating": 2}).is_success
        assert ratings_of(client, "bo") == {"2": 2}


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["ann", "bo", "7"]),
            st.sampled_from("123"),
            st.sampled_from([1.0, 4.0, None, "forget"]),
        )
    )
)
def test_folding_equals_replaying_and_can_be_repeated(steps):
    frame = pl.DataFrame(
        {"user": [7, 7, 8, 8], "item": [1, 2, 1, 3], "rating": [0.5, None, 4, None], "time": 9}
    )
    data = Dataset.of(frame)
    expected, facts = {(str(u), str(i)): r for u, i, r, _ in frame.rows()}, {}
    for user, item, step in steps:
        if step == "forget":
            expected = {pair: r for pair, r in expected.items() if pair[0] != user}
            facts = {key: f for key, f in facts.items() if f.user_id != user} | {
                user: Fact("forgotten", user)
            }
        else:
            expected[user, item], facts[user, item] = step, Fact("rating", user, item, step, time=10)
            if step is None:
                del expected[user, item]
    for _ in range(2):
        data = applied(data, Feedback().add(facts.values()))
        seen = data.events().select(pl.col("user", "item").cast(pl.String)).rows()
        assert dict.fromkeys(seen) | rated(data) == expected
        assert (len(data), data.scale) == (len(rated(data)), fuzzrec.Scale(0.5, 5))


def test_a_failed_write_stores_nothing(store):
    with closing(Store(store)) as opened:
        assert opened.revision() == 0  # A read outside a transaction must leave its connection as it was.
        with pytest.raises(UnavailableError):
            opened.write([Fact("rating", "ann", "1", 4), Fact(None, "ann", "2", 4)])
        assert opened.read() == (0, [])


def test_a_reader_misses_nothing_that_others_write_meanwhile(store):
    def write(user):
        with closing(Store(store)) as own:
            for item in range(15):
                own.write([Fact("rating", user, f"{item}{half}", 4) for half in "ab"])

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, user) for user in "abcd"]
        with closing(Store(store)) as reader:
            revision, seen, done = 0, [], False
            while not done:
                done = all(writer.done() for writer in writers)
                revision, facts = reader.read(revision)
                assert len(facts) % 2 == 0
                seen += facts
    assert len(seen) == len(set(seen)) == 120


def test_two_services_see_each_others_writes_at_once(model, store):
    with serving(model, store) as one, serving(model, store) as other:
        for writer, reader in [(one, other), (other, one)] * 3:
            best, second, third = ids(reader.get("/users/7/recommendations?n=3"))
            writer.delete(f"/items/{best}")
            assert ids(reader.get("/users/7/recommendations?n=3"))[:2] == [second, third]
            writer.put(f"/users/7/ratings/{second}", json={"rating": 1})
            assert second not in ids(reader.get("/users/7/recommendations?n=3"))
        one.put("/items/Zo%C3%AB", json={"title": "北京"})
        assert other.get("/items/Zo%C3%AB").json()["title"] == "北京"
        one.delete("/users/7")
        assert ratings_of(other, 7) == {}


def test_forgetting_leaves_no_rating_in_the_file(file):
    with closing(Store(file)) as opened:
        opened.claim(shop())
        opened.write([Fact("rating", "ann", "a private matter", 4)])
        assert b"a private matter" in file.read_bytes()
        opened.write([Fact("forgotten", "ann")])
        opened.claim(shop())
        assert [fact.kind for fact in opened.read()[1] if fact.user_id == "ann"] == ["forgotten"]
    assert b"a private matter" not in file.read_bytes()


def test_a_store_takes_a_later_export_but_not_another_data_set(model, store):
    frame = model.data.frame()
    with closing(Store(store)) as opened:
        opened.claim(model.data)
        opened.write([Fact("rating", "ann", "1", 1)])
        other_people = fuzzrec.read(
            frame.with_columns(user=pl.col("user") + 1), model.data.catalog.table[:, :2]
        )
        for other in (shop(), other_people):
            for use in (opened.claim, lambda data: fold_in(data, store)):
                with pytest.raises(FuzzrecError, match="another data set"):
                    use(other)
        with pytest.raises(FuzzrecError, match="scale is 2 to 5"):
            opened.claim(fuzzrec.read(frame.filter(pl.col("rating") > 1), scale="2:5"))
        later = fuzzrec.read(frame.filter(pl.col("time") > pl.col("time").median()))
        opened.claim(later)
        assert len(fold_in(later, store)) == len(later) + 1


def test_a_description_outlives_a_dropped_attribute():
    fact = Fact(
        "description", item_id="4", text='{"title": "Fig", "attributes": {"gone": 1, "tags": "sweet"}}'
    )
    assert applied(shop(), Feedback().add([fact])).catalog.table.row(-1) == ("4", "Fig", ["sweet"])


def test_what_is_not_a_usable_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("user,item,rating\n" * 20)
    Store(tmp_path / "newer").close()
    for name, statement in {
        "newer": "UPDATE fuzzrec_store SET version = 3",
        "shop": "CREATE TABLE t (x)",
    }.items():
        with closing(sqlite3.connect(tmp_path / name, isolation_level=None)) as connection:
            connection.execute(statement)
    for name, cause in {"text": "not a database", "newer": "Upgrade", "shop": "not a fuzzrec store"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(FuzzrecError, match=cause):
            Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(FuzzrecError, match="Cannot create"):
        Store(tmp_path / "no folder" / "store")
    with pytest.raises(FuzzrecError, match="no store at"):
        fold_in(shop(), tmp_path / "misspelt")
    with pytest.raises(FuzzrecError, match="postgresql://"):
        Store("mysql://")


def write_at_once(model, store):
    """Eight clients of one service each store ten ratings."""

    def write(user):
        with connect(client.base_url) as own:
            return {
                own.put(f"/users/{user}/ratings/{item}", json={"rating": 4}).status_code
                for item in range(1, 11)
            }

    with serving(fuzzrec.Popular().fit(model.data), store) as client, ThreadPoolExecutor(8) as pool:
        assert set().union(*pool.map(write, "abcdefgh")) == {200}
        assert [len(ratings_of(client, user)) for user in "abcdefgh"] == [10] * 8


@pytest.fixture
def own_database(postgres_url):
    """A connection from which to make the database `own`, and the URL that it will have."""
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection, postgres_url.removesuffix("postgres") + "own"
        connection.execute("DROP DATABASE own WITH (FORCE)")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writes_succeed_whatever_the_databases_isolation_level(model, own_database, level):
    connection, url = own_database
    connection.execute("CREATE DATABASE own")
    connection.execute(f"ALTER DATABASE own SET default_transaction_isolation = '{level}'")
    write_at_once(model, url)


@pytest.mark.parametrize("connections", [1, 3])
def test_the_store_works_behind_pgbouncer_and_leaves_its_connections_as_they_were(
    model, postgres, database, connections
):
    with pgbouncer(postgres, connections) as url:
        write_at_once(model, url)
        with psycopg.connect(url) as other:
            assert (
                other.execute(
                    "SELECT name FROM pg_settings WHERE source = 'session' AND name LIKE '%timeout'"
                ).fetchall()
                == []
            )
            assert other.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_another_encoding_is_refused_at_the_start(own_database, encoding, capsys, monkeypatch):
    connection, url = own_database
    connection.execute(f"CREATE DATABASE own ENCODING '{encoding}' TEMPLATE template0")
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it began to serve"))
    assert main(["serve", "--model", "popular", "--port", "0", "--store", url]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert encoding in error
    assert "UTF8" in error


def test_lists_do_not_depend_on_how_the_catalog_came_to_be(model, file, tmp_path):
    def answers(client):
        paths = [f"/users/{user}/recommendations" for user in (1, 2, 3, "stranger")] + ["/items/new0/similar"]
        return [client.get(path, params={"among": list(items)}).json()["items"] for path in paths]

    genres = ["Horror", "Comedy", "Drama", "Mumblecore", "MUMBLECORE"]
    items = {
        f"new{n}": {"genres": [genres[n % 5], genres[n % 3]], "year": 1950 + n % 4 * 20} for n in range(8)
    }
    items["1"] = {"genres": ["Western"]}
    backwards = tmp_path / "backwards.db"
    model.save(saved := tmp_path / "films.fuzzrec")
    with (
        command(saved, "--store", file) as (_, one),
        command(saved, "--store", file) as (_, other),
        serving(saved, backwards) as third,
    ):
        for client, order in [(one, list), (third, reversed)]:
            for item in order(items):
                assert client.put(f"/items/{item}", json=items[item]).is_success
                client.put(f"/users/ann/ratings/{item}", json={"rating": 4})
        expected = answers(one)
        assert all(expected)
        assert answers(other) == expected
        assert one.get("/items/new3").json()["attributes"]["genres"] == ["MUMBLECORE", "Horror"]
    for store in (file, backwards):
        with serving(saved, store) as restarted:
            assert answers(restarted) == expected
    first, second = (fold_in(model.data, store) for store in (file, backwards))
    assert first.catalog.table.equals(second.catalog.table)
    assert rated(first) == rated(second)


def test_new_graded_values_get_one_spelling():
    data = fuzzrec.read(items=pl.DataFrame({"item": [1], "tags": ["hot:0.5"]}), attributes=["tags:graded"])
    facts = [
        Fact("description", item_id=item, text=json.dumps({"title": None, "attributes": {"tags": tags}}))
        for item, tags in {"2": {"sour": 0.5}, "3": {"Sour": 0.25}, "4": None}.items()
    ]
    assert applied(data, Feedback().add(facts)).catalog.table["tags"].to_list()[1:] == [
        [{"value": "Sour", "grade": 0.5}],
        [{"value": "Sour", "grade": 0.25}],
        None,
    ]


def priced():
    orders = {
        "user": ["ann", "bo"],
        "item": [1, 2],
        "quantity": [1, 1],
        "time": [1_600_000_000, 1_600_000_100],
    }
    return fuzzrec.read(
        pl.DataFrame(orders), pl.DataFrame({"item": [1, 2], "title": ["Tea", "Jam"], "price": [2, 4]})
    )


def test_a_version_2_store_still_opens(file):
    shutil.copy(Path(__file__).with_name("version-2.db"), file)
    data = fold_in(replace(priced(), origins=(), export=Export()), file)
    assert data.events().rows() == [
        ("ann", "1", None, 1, 1_600_000_000, None),
        ("dee", "2", "buy", 2, 1_700_000_000, "b1"),
        ("dee", "1", "view", 1, 1_700_000_060, None),
        ("d" * 300, "oat", None, 1, 1_700_000_120, None),
    ]
    assert data.catalog.table.rows() == [("1", "Green tea", 3), ("2", "Jam", 4), ("oat", "Oats", 1)]
    with serving(fuzzrec.Popular().fit(priced()), file) as client:
        again = {"id": "e1", "user": "dee", "item": 2, "event": "buy"}
        assert client.post("/events", json={"events": [again]}).json()["stored"] == 0


def test_a_migration_that_is_killed_halfway_loses_nothing(file):
    shutil.copy(Path(__file__).with_name("version-1.db"), file)
    # The identity is made after the new columns and tables, and before the commit.
    program = "import os, sys, uuid, fuzzrec.service.store as store; uuid.uuid4 = lambda: os._exit(9)"
    program += "; store.Store(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", program, file], check=False).returncode == 9
    with closing(sqlite3.connect(file)) as connection:
        assert [row[0] for row in connection.execute("SELECT * FROM fuzzrec_store")] == [1]
        assert connection.execute("SELECT count(*) FROM sqlite_master WHERE type = 'table'").fetchone() == (
            2,
        )
    assert rated(fold_in(shop(), file)) == {("ann", "1"): 3, ("dee", "oat"): 4.5}
