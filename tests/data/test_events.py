"""A data set keeps every event, and its ratings follow from them."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzrec
from fuzzrec.cli import main

ROWS = st.lists(
    st.tuples(
        st.integers(1, 4), st.sampled_from("abc"), st.integers(1, 5), st.integers(0, 3), st.integers(0, 2)
    ),
    max_size=30,
)


def log(rows, implicit):
    """The first row is there so that the table always has a usable rating."""
    table = pl.DataFrame([(9, "z", 5, 0, 0), *rows], ["user", "item", "rating", "time", "step"], orient="row")
    table = table.with_columns(time=1_700_000_000 + pl.col("time"))
    return table.with_columns(count=pl.col("rating") - 2).drop("rating") if implicit else table


def ratings(data):
    return {(user, item): rating for user, item, rating, *_ in data.frame().rows()}


def test_every_row_is_kept_with_all_its_facts():
    rows = [
        ("ann", "tea", "view", 1, 1_700_000_300, 3, "B2"),
        ("ann", "tea", "buy", 2, 1_700_000_100, 1, "B1"),
        ("bob", "jam", "buy", 1, 1_700_000_200, 1, None),
        ("ann", "tea", "buy", -1, 1_700_000_200, 2, "B1"),
    ]
    names = ["customer", "sku", "action", "quantity", "timestamp", "sequence", "order_id"]
    data = fuzzrec.read(pl.DataFrame(rows, names, orient="row"))
    assert data.events().columns == ["user", "item", "event", "count", "time", "step", "basket"]
    assert data.events().rows() == rows
    assert ratings(data)["ann", "tea"] == pytest.approx(1 - 0.5 / (1 + math.log2(1 + 1 + 20 - 10)))


@pytest.mark.parametrize(
    ("name", "columns", "role", "values"),
    [
        ("InvoiceNo", None, "basket", ["7", "7", "5"]),
        ("session", None, "basket", ["7", "7", "5"]),
        ("trip_id", "basket=trip_id", "basket", ["7", "7", "5"]),
        ("step", None, "step", [7, 7, 5]),
        ("turn", "step=turn", "step", [7, 7, 5]),
        ("other_id", "step=row", "step", [1, 2, 3]),
    ],
)
def test_the_roles_of_an_order(name, columns, role, values):
    events = fuzzrec.read({"user": [1, 1, 2], "item": list("abc"), name: [7, 7, 5]}, columns=columns).events()
    assert events.columns == ["user", "item", role]
    assert events[role].cast(type(values[0])).to_list() == values


def test_a_session_is_the_user_where_there_is_no_other():
    events = fuzzrec.read({"session": ["s1", "s2"], "item": ["a", "b"]}).events()
    assert events.rows() == [("s1", "a"), ("s2", "b")]


def test_a_returned_item_was_had_but_is_not_liked():
    rows = "ann,teapot,1 ann,cup,1 ann,cup,-1 bob,teapot,1 bob,cup,1 cy,teapot,1 cy,cup,1 cy,jam,1"
    data = fuzzrec.read(pl.read_csv(("user,item,quantity\n" + rows.replace(" ", "\n")).encode()))
    assert (len(data.events()), len(data)) == (8, 6)
    model = fuzzrec.Hybrid().fit(data)
    assert model.recommend("ann")["item"].to_list() == ["jam"]
    assert {part.item for part in model.explain("ann", "jam").parts} - {None} == {"teapot"}


def test_ratings_that_are_all_1_are_implicit(tmp_path, capsys):
    rows = [f"{user},{item},1\n" for user in range(5, 10) for item in range(2 - user % 2, 9, 2)]
    (file := tmp_path / "ones.csv").write_text("".join(rows))
    assert set(ratings(fuzzrec.read(file)).values()) == {0.75}
    assert not fuzzrec.read(file, scale=(1, 5)).implicit
    assert main(["similar", str(file), "--item", "1", "-n", "3", "--format", "csv"]) == 0
    assert set(pl.read_csv(capsys.readouterr().out.encode())["item"]) == {3, 5, 7}


@given(ROWS)
def test_the_latest_rating_counts(rows):
    table = log(rows, implicit=False)
    expected = {(user, item): rating for user, item, rating, *_ in sorted(table.rows(), key=lambda r: r[3:])}
    data = fuzzrec.read(table, scale=(1, 5))
    assert ratings(data) == expected
    assert data.events().rows() == table.rows()


@given(ROWS)
def test_purchases_and_returns_add_up(rows):
    table = log(rows, implicit=True)
    totals = table.group_by("user", "item").agg(pl.sum("count")).rows()
    expected = {(user, item): 1 - 0.5 / (1 + math.log2(1 + n)) for user, item, n in totals if n > 0}
    assert ratings(fuzzrec.read(table)) == pytest.approx(expected)


@given(ROWS, st.booleans(), st.sets(st.integers(1, 4)))
def test_any_partition_of_whole_users_gives_the_same_ratings(rows, implicit, some):
    def read(part):
        return ratings(fuzzrec.read(log(part, implicit), scale=None if implicit else (1, 5)))

    assert read([r for r in rows if r[0] in some]) | read([r for r in rows if r[0] not in some]) == read(rows)


@pytest.mark.parametrize("weights", [None, {"purchase": 4}])
def test_a_return_takes_a_purchase_back(weights):
    log = {
        "user": [1] * 5,
        "item": list("aabbb"),
        "event": ["purchase", "Refund", "purchase", "purchase", "return"],
    }
    data = fuzzrec.read(log, events=weights)
    once = fuzzrec.read({"user": [1], "item": ["b"], "event": ["purchase"]}, events=weights)
    assert data.frame().rows() == once.frame().rows()
    assert fuzzrec.read(data.events(), events=weights).frame().equals(data.frame())


def test_a_librarys_returns_are_asked_about():
    with pytest.raises(fuzzrec.FuzzrecError, match="return"):
        fuzzrec.read({"user": [1, 1], "item": ["a", "a"], "event": ["borrow", "return"]})
