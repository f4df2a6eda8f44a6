from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fuzzrec.io.sample import tables


@pytest.fixture(scope="module")
def ratings():
    return tables()[0]


@pytest.fixture(scope="module")
def films():
    return tables()[1]


@pytest.fixture(scope="module")
def neighbors(ratings, films):
    """The eight titles that a ridge regression between items (EASE) ties closest to a title."""
    liking = np.zeros((ratings["user"].max(), len(films)))
    liking[ratings["user"] - 1, ratings["item"] - 1] = (ratings["rating"] - 1) / 4
    precision = np.linalg.inv(liking.T @ liking + 200 * np.eye(len(films)))
    weights = np.eye(len(films)) - precision / np.diag(precision)
    titles = films["title"].to_list()
    return lambda title: {titles[film] for film in np.argsort(-weights[titles.index(title)])[:8]}


def test_every_call_gives_the_same_tables(ratings, films):
    ratings_again, films_again = tables()
    assert_frame_equal(ratings_again, ratings, check_exact=True)
    assert_frame_equal(films_again, films)


def test_catalog_is_complete_and_hides_what_steers_the_simulation(films):
    assert films.columns == ["item", "title", "year", "genres", "director", "cast"]
    assert films["item"].to_list() == list(range(1, len(films) + 1))
    assert films.drop_nulls().height == len(films) > 380
    assert films["title"].is_unique().all()
    assert all(title.endswith(f" ({year})") for title, year in films.select("title", "year").rows())
    assert (films["cast"].str.split("|").list.n_unique() == 3).all()


def test_every_genre_is_well_covered(films):
    genres = films["genres"].str.split("|")
    assert genres.list.n_unique().is_between(2, 4).all()
    counts = genres.explode().value_counts()
    assert len(counts) == 20
    assert counts["count"].min() >= 10


def test_catalog_has_titles_that_are_easy_to_confuse(films):
    assert {"Alien (1979)", "Aliens (1986)", "300 (2006)", "Dune (1984)", "Dune (2021)"} <= {*films["title"]}


def test_ratings_are_whole_stars_given_once(ratings):
    assert ratings.schema == {"user": pl.Int64, "item": pl.Int64, "rating": pl.Float64, "time": pl.Int64}
    assert 60_000 < len(ratings) < 80_000
    assert set(ratings["user"]) == set(range(1, 1501))
    assert ratings.select("user", "item").is_unique().all()
    assert ratings["rating"].value_counts(sort=True)["rating"].to_list() == [4, 3, 5, 2, 1]


@pytest.mark.parametrize("column", ["user", "item"])
def test_activity_and_popularity_have_long_tails(ratings, column):
    counts = ratings[column].value_counts()["count"]
    assert counts.min() >= 10
    assert counts.max() > 3 * counts.median()


def test_a_few_recent_films_are_unrated(ratings, films):
    unrated = films.join(ratings, on="item", how="anti")
    assert len(unrated) == 6
    assert unrated["year"].min() >= 2023


def test_films_are_rated_after_their_release(ratings, films):
    rated = ratings.join(films, on="item").with_columns(pl.from_epoch("time"))
    assert len(rated) == len(ratings)
    assert (rated["time"].dt.year() >= rated["year"]).all()
    assert ratings["time"].max() < datetime(2025, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Alien (1979)", {"Aliens (1986)", "The Thing (1982)", "Blade Runner (1982)"}),
        ("Toy Story (1995)", {"Toy Story 2 (1999)", "Toy Story 3 (2010)", "Up (2009)"}),
        ("The Godfather (1972)", {"The Godfather Part II (1974)", "Goodfellas (1990)"}),
        ("Spirited Away (2001)", {"Princess Mononoke (1997)", "My Neighbor Totoro (1988)"}),
        ("Notting Hill (1999)", {"Four Weddings and a Funeral (1994)", "Love Actually (2003)"}),
    ],
)
def test_people_who_like_a_film_like_its_kin(neighbors, title, expected):
    assert expected <= neighbors(title)


def watched(ratings, films, title):
    return ratings.join(films.filter(pl.col("title").str.contains(title)), on="item").select("user", "time")


def test_a_series_is_watched_in_order_and_close_together(ratings, films):
    both = watched(ratings, films, "Two Towers").join(
        watched(ratings, films, "Return of the King"), on="user"
    )
    days = (both["time_right"] - both["time"]) / 86_400
    assert len(days) > 100
    assert 0 < days.min() < days.median() < 7


def test_a_director_is_watched_in_a_spell(ratings, films):
    own = ratings.join(films.filter(director="Alfred Hitchcock"), on="item").group_by("user")
    spells = own.agg(pl.len(), days=(pl.col("time").max() - pl.col("time").min()) / 86_400)
    assert spells.filter(pl.col("len") > 2)["days"].median() < 30


def test_a_new_film_is_watched_most_soon_after_its_release(ratings, films):
    years = pl.from_epoch(watched(ratings, films, r"Dune \(2021")["time"]).dt
    assert (years.quarter().filter(years.year() == 2022) <= 2).mean() > 0.6
