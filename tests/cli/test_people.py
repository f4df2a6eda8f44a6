"""Words, traits, groups, tastes and audiences on the command line."""

import polars as pl
import pytest

from tests import fitted
from tests.reference import words


@pytest.fixture
def saved(tmp_path):
    fitted.with_traits().save(tmp_path / "model.fuzzrec")
    return "model.fuzzrec", "--format", "json"


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        (
            "recommend --trait age=20 --trait plan=paid",
            lambda m: m.recommend(traits={"age": 20, "plan": "paid"}),
        ),
        ("recommend --user 1 --about drama", lambda m: m.recommend(1, about="drama")),
        (
            "recommend --user 1 --user 3 --user 4 --quantifier most",
            lambda m: m.recommend(group=[1, 3, 4], quantifier="most"),
        ),
        ("audience --item 31 -n 5", lambda m: m.audience(31, 5)),
        ("taste --user 2", lambda m: m.taste(2)),
        ("taste --like 1 --dislike 13 -n 1", lambda m: m.taste(ratings={1: 5, 13: 1}, n=1)),
    ],
)
def test_answers_are_the_librarys(run, saved, line, ask):
    expected = ask(fitted.with_traits()).with_columns(pl.col("^(item|user)$").cast(str))
    assert run(*line.split(), *saved).rows == [pytest.approx(row) for row in expected.to_dicts()]


def test_a_table_of_users_and_unknown_words(run):
    for name, table in zip(("ratings", "films", "users"), words.two_audiences(), strict=True):
        pl.DataFrame(table).write_csv(f"{name}.csv")
    data = "ratings.csv", "--items", "films.csv", "--users", "users.csv", "--format", "json"
    ran = run("recommend", *data, "--user", 61, "--about", "not drama zany", "-n", 5)
    assert set(map(int, ran.items)) <= set(range(13, 25))
    assert "'zany'" in ran.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recommend --trait age", "KEY=VALUE"),
        ("recommend --about zany", "any of the words"),
        ("recommend --user 1 --user 2 --like 3", "A group cannot"),
        ("recommend --user 1 --users users.csv", "--users cannot apply"),
        ("recommend --all --about drama", "--all cannot"),
        ("taste", "Say whose"),
    ],
)
def test_bad_requests(run, saved, line, message):
    assert message in run(*line.split(), *saved).error
