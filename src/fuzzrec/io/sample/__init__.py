"""The bundled sample: real films, rated by viewers who do not exist.

The ratings and their order are simulated: they show how the program works, and nothing of its accuracy.
The genres in `films.csv` are model-labelled, as are the columns that steer the simulation: `fame`
(1 to 5, or 0 for a film too new to have ratings), `acclaim` (0 to 5), `circles` (the audiences
that a film belongs to, its main one first) and `series`.
"""

from importlib.resources import files

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints

_SEED = 1979
_VIEWERS = 1500
_STAR_SHARES = (0.05, 0.11, 0.26, 0.35, 0.23)
_OPENING, _CLOSING = 1_546_300_800, 1_680_307_200  # 1 January 2019 and 1 April 2023, in UTC
_DAY, _YEAR = 86_400, 31_556_952


def tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Simulated ratings and the film catalog, the same on every call.

    The ratings are `user`, `item`, `rating` (1 to 5 stars) and `time` (Unix seconds). The catalog
    is `item`, `title`, `year`, `genres` (model-labelled, weightiest first), `director` and `cast`,
    with `|` between the values of a list. A few recent films have no ratings.
    """
    films = pl.read_csv(files(__name__).joinpath("films.csv").read_bytes())
    ratings = _simulate(films.filter(pl.col("fame") > 0))
    return ratings, films.select("item", "title", "year", "genres", "director", "cast")


def _simulate(films: pl.DataFrame) -> pl.DataFrame:
    # Unlike Generator, RandomState keeps its streams from one NumPy release to the next.
    random = np.random.RandomState(_SEED)
    fame, acclaim = films.select("fame", "acclaim").to_numpy().T
    taste = _tastes(films, random)
    viewer, film = _watched(taste + 0.7 * fame, random)

    generosity = random.normal(0, 0.45, _VIEWERS)
    mood = random.normal(0, 0.6, len(film))
    enjoyment = 0.33 * taste[viewer, film] + 0.42 * acclaim[film] + generosity[viewer] + mood
    stars = 1.0 + np.digitize(enjoyment, np.quantile(enjoyment, np.cumsum(_STAR_SHARES)[:-1]))

    viewings = films[film].with_columns(user=viewer + 1, rating=stars)
    time = _times(viewings, random)
    return viewings.select(pl.col("user").cast(pl.Int64), "item", "rating", time=time.cast(pl.Int64))


def _times(viewings: pl.DataFrame, random: np.random.RandomState) -> pl.Series:
    """People go through one circle after another, roughly from its old films to its new ones.

    A series, or several films by one director, is a spell of a few days. A new release is caught soon.
    """
    size, viewer = len(viewings), viewings["user"].to_numpy() - 1
    joined = random.uniform(_OPENING, _CLOSING - _YEAR / 2, _VIEWERS)[viewer]
    released = (viewings["year"].to_numpy() + 1 - 1970) * _YEAR  # by the end of its year
    caught = released + (_CLOSING - released) * random.beta(1, 3, size)

    director = pl.when(pl.len().over("user", "director") > 2).then("director")
    viewings = viewings.with_columns(
        spell=pl.coalesce("series", director, "title"),
        circle=pl.col("circles").str.split("|").list.first(),
        era=pl.col("year") + random.normal(0, 6, size),
        turn=random.rand(size),
    ).with_columns(pl.col("circle", "era").first().over("user", "spell"))
    viewings = viewings.with_columns(pl.col("turn").first().over("user", "circle"))
    # The catalog is in order of release, and so is a spell.
    place, within = pl.struct("turn", "era").rank("dense"), pl.col("item").rank().over("user", "spell")
    progress, days = viewings.select(((place - 1) / place.max()).over("user"), within).to_numpy().T
    planned = joined + progress * (_CLOSING - joined) + (days + random.rand(size)) * _DAY
    return pl.Series(np.where(released > joined, caught, planned))


def _tastes(films: pl.DataFrame, random: np.random.RandomState) -> Floats:
    """How much each viewer (row) expects to like each film (column)."""
    circles = _grades(films["circles"])
    taste = _circle_likings(circles, films["fame"].to_numpy(), random) @ circles.T
    for column, spread in {"genres": 0.4, "director": 0.55, "series": 1.0}.items():
        grades = _grades(films[column])
        taste += random.normal(0, spread, (_VIEWERS, grades.shape[1])) @ grades.T

    year = films["year"].to_numpy()
    favorite_year = random.choice(year, (_VIEWERS, 1))
    taste -= np.abs(year - favorite_year) / 60
    return taste


def _circle_likings(circles: Floats, fame: Ints, random: np.random.RandomState) -> Floats:
    """Each viewer likes a home circle and two that tend to share films with it, and dislikes two."""
    width = circles.shape[1]
    audience = np.sqrt(fame @ circles)
    home = random.choice(width, _VIEWERS, p=audience / audience.sum())
    shared = circles.T @ circles
    pull = np.log(shared[home] + 0.05) + random.gumbel(size=(_VIEWERS, width))
    pull[np.arange(_VIEWERS), home] = np.inf
    by_place = np.zeros(width)
    by_place[:3], by_place[-2:] = (4.2, 3.4, 2.6), -1.5
    return by_place[_places(pull)]


def _watched(appeal: Floats, random: np.random.RandomState) -> tuple[Ints, Ints]:
    """Viewer and film of every viewing: a few viewers see very many films, and most see few."""
    counts = np.clip(random.lognormal(3.6, 0.68, (_VIEWERS, 1)), 10, 250)
    # The highest after Gumbel noise are a draw without replacement, weighted by exp(appeal).
    viewer, film = np.nonzero(_places(appeal + random.gumbel(size=appeal.shape)) < counts)
    return viewer, film


def _places(scores: Floats) -> Ints:
    """Each score's place within its row, from 0 for the highest."""
    places = np.empty(scores.shape, np.intp)
    np.put_along_axis(places, np.argsort(-scores), np.arange(scores.shape[1]), axis=1)
    return places


def _grades(lists: pl.Series) -> Floats:
    """A row of length 1 per film and a column per label, with earlier labels weighing more."""
    labels = lists.str.split("|").to_frame("label").with_row_index("film").explode("label").drop_nulls()
    film, label, place = (
        labels.select("film", pl.col("label").rank("dense") - 1, place=pl.int_range(pl.len()).over("film"))
        .to_numpy()
        .T
    )
    grades = np.zeros((len(lists), label.max() + 1))
    grades[film, label] = 0.7**place
    grades[film] /= np.linalg.norm(grades[film], axis=1, keepdims=True)
    return grades
