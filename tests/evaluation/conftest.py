import numpy as np
import polars as pl
import pytest

import fuzzrec

GENRES = ["Drama", "Comedy", "Horror", "War", "Action", "Crime"]


@pytest.fixture(scope="session")
def tables():
    """Simulated ratings that follow each user's taste in genres, and their catalog."""
    random = np.random.default_rng(3)
    genres = [random.permutation(6)[: random.integers(1, 4)] for _ in range(90)]
    user, item = np.nonzero(random.random((80, 90)) < random.uniform(0.15, 0.7, (80, 1)))
    taste = random.normal(size=(80, 6))[user, np.array([own[0] for own in genres])[item]]
    stars = np.clip(np.round(3.4 + taste + random.normal(0, 0.6, len(user))), 1, 5)
    times = 1_700_000_000 + 86_400 * random.integers(0, 40, len(user))
    ratings = pl.DataFrame({"user": user + 1, "item": item + 1, "rating": stars, "time": times})
    listed = ["|".join(GENRES[genre] for genre in own) for own in genres]
    items = pl.DataFrame({"item": range(1, 91), "genres": listed, "year": random.integers(1950, 2020, 90)})
    return ratings[random.permutation(len(ratings))], items


@pytest.fixture(scope="session")
def data(tables):
    return fuzzrec.read(*tables)
