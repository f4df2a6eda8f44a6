"""Small seeded tables of ratings and items."""

import numpy as np
import polars as pl

GENRES = ["Horror", "Comedy", "Drama", "Action", "Romance", "Western", "Crime"]


def ratings(users=60, items=40, density=0.4, seed=0, step=1.0):
    """Ratings from 1 to 5 with some taste in them. With a `step` of 0 they are continuous and never tie."""
    random = np.random.default_rng(seed)
    table = 3.3 + random.normal(size=(users, 3)) @ random.normal(size=(3, items)) * 0.6
    table += random.normal(size=table.shape) * 0.5
    user, item = np.nonzero(random.random(table.shape) < density)
    values = np.clip(np.round(table / step) * step, 1, 5) if step else 3 + 2 * np.tanh((table - 3) / 2)
    return pl.DataFrame({"user": user + 1, "item": item + 1, "rating": values[user, item]})


def catalog(items=40, seed=0):
    random = np.random.default_rng(seed)

    def some(values, most):
        return "|".join(random.permutation(values)[: random.integers(1, most + 1)])

    return pl.DataFrame(
        {
            "item": range(1, items + 1),
            "title": [f"Film {number}" for number in range(1, items + 1)],
            "genres": [some(GENRES, 4) for _ in range(items)],
            "cast": [some([f"Actor {number}" for number in range(items)], 3) for _ in range(items)],
            "year": random.integers(1950, 2020, items),
        }
    )


def by_user(table):
    people = {}
    for user, item, rating in table.iter_rows():
        people.setdefault(user, {})[item] = rating
    return people


def table(*rows):
    return pl.DataFrame(rows, schema=["user", "item", "rating"], orient="row")
