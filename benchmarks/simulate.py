"""Simulated ratings, long-tailed as MovieLens is, for sizes at which no real set is at hand."""

from pathlib import Path
from shutil import copytree

import numpy as np
import polars as pl

from benchmarks.harness import Record

GENRES = 20
FACTORS = 4
YEAR = 365 * 86_400


def write(folder: str, ratings: int, users: int, items: int, text_ids: bool = False) -> Record:
    """ratings.csv, items.csv, and a fifth as many pairs.csv to predict. Every id has a rating."""
    if not users + items <= ratings <= users * items / 4:
        raise ValueError(f"{ratings} ratings are too few or too many for {users} users and {items} items.")
    rng, target = np.random.default_rng(0), Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    favorites = rng.integers(GENRES, size=(users, 2))
    user, item = _choices(rng, ratings, favorites, items)
    rating = _ratings(rng, user, item, favorites, items)
    # Ids say nothing about popularity.
    ids = rng.permutation(items)

    def labelled(frame: pl.DataFrame) -> pl.DataFrame:
        names = [name for name in ("user", "item") if text_ids and name in frame]
        return frame.with_columns(pl.format(f"{name}-{{}}", name).alias(name) for name in names)

    time = rng.integers(10**9, 16 * 10**8, len(user))
    frame = labelled(pl.DataFrame({"user": user, "item": ids[item], "rating": rating, "timestamp": time}))
    frame.write_csv(target / "ratings.csv")
    pairs = {name: frame[name].gather(rng.integers(ratings, size=ratings // 5)) for name in ("user", "item")}
    pl.DataFrame(pairs).write_csv(target / "pairs.csv")
    labelled(_catalog(rng, ids)).write_csv(target / "items.csv")
    counts = np.bincount(user)
    return {"co_ratings": int((counts * (counts - 1) // 2).sum())}


def write_log(folder: str, events: int, users: int, items: int) -> Record:
    """items.csv, and a folder `events` of Parquet files with a year of clicks, in which order matters.

    Each file has a month's clicks by users from all over the range of ids, as a warehouse would export them.
    """
    rng, target = np.random.default_rng(0), Path(folder)
    (target / "events").mkdir(parents=True, exist_ok=True)
    ids, sequels = rng.permutation(items), (np.arange(items) + rng.integers(1, 400, (4, items))) % items
    groups = np.array_split(rng.permutation(users), -(-events // 12_500_000))
    for number, group in enumerate(groups):
        count = events // len(groups) + (number < events % len(groups))
        activity = rng.lognormal(0, 1.2, len(group)).clip(0.2, 100)
        user = np.repeat(
            np.arange(len(group)), 1 + rng.multinomial(count - len(group), activity / activity.sum())
        )
        item = _picks(rng, user, rng.integers(GENRES, size=(len(group), 2)), items)
        # A third of the clicks go on from the one before.
        onward = np.flatnonzero((rng.random(count) < 1 / 3) & (np.diff(user, prepend=-1) == 0))
        way = rng.integers(len(sequels), size=len(onward))
        for _ in range(4):
            item[onward] = sequels[way, item[onward - 1]]
        time = np.sort(user * YEAR + rng.integers(YEAR, size=count)) % YEAR
        frame = pl.DataFrame({"user": group[user], "item": ids[item], "timestamp": 17 * 10**8 + time})
        for month, rows in enumerate(frame.sort("timestamp").iter_slices(-(-count // 12))):
            rows.write_parquet(target / "events" / f"month-{month + 1}-part-{number}.parquet")
    _catalog(rng, ids).write_csv(target / "items.csv")
    return {}


def with_oddity(source: str, folder: str, oddity: str) -> Record:
    """A copy in which user 1 is a "bot" that rates every item, or a "guest" with 100,000 more events among
    them; or in which item 1 is "universal"."""
    copytree(source, folder, dirs_exist_ok=True)
    rng, frame = np.random.default_rng(1), pl.read_csv(path := Path(folder, "ratings.csv"))
    user, item = ("user-1", "item-1") if frame["user"].dtype == pl.String else (1, 1)
    items = frame["item"].unique().sort()
    added = pl.DataFrame(
        {
            "bot": {"user": user, "item": items},
            "guest": {"user": user, "item": items.gather(rng.integers(len(items), size=100_000))},
            "universal": {"user": frame["user"].unique().sort(), "item": item},
        }[oddity]
    )
    added = added.with_columns(
        rating=rng.integers(1, 6, len(added)), timestamp=rng.integers(10**9, 16 * 10**8, len(added))
    )
    pl.concat([frame, added], how="vertical_relaxed").write_csv(path)
    return {}


def _choices(rng, count: int, favorites: np.ndarray, items: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct (user, item) pairs. An item's number is its rank; its genre is that modulo GENRES."""
    users = len(favorites)
    activity = rng.lognormal(0, 1.2, users).clip(0.2, 100)

    def picks(user: np.ndarray) -> np.ndarray:
        return user * items + _picks(rng, user, favorites, items)

    pairs = np.r_[picks(np.arange(users)), rng.integers(users, size=items) * items + np.arange(items)]
    while True:
        pairs.sort()
        pairs = pairs[np.r_[True, pairs[1:] != pairs[:-1]]]
        if len(pairs) >= count:
            return np.divmod(pairs, items)
        more = rng.multinomial(count - len(pairs), activity / activity.sum())
        pairs = np.r_[pairs, picks(np.repeat(np.arange(users), more))]


def _picks(rng, user: np.ndarray, favorites: np.ndarray, items: int) -> np.ndarray:
    # Popularity falls as (rank + knee) ** -2.6.
    knee = max(min(700, items / 3), items / 80)
    head, tail = knee**-1.6, (items + knee) ** -1.6
    rank = ((head + rng.random(len(user)) * (tail - head)) ** (-1 / 1.6) - knee).astype(np.int64)
    favorite = rank - rank % GENRES + favorites[user, rng.integers(2, size=len(user))]
    return np.where((rng.random(len(user)) < 0.3) & (favorite < items), favorite, rank)


def _ratings(rng, user: np.ndarray, item: np.ndarray, favorites: np.ndarray, items: int) -> np.ndarray:
    users = len(favorites)
    worth = (
        3.5
        + rng.normal(0, 0.4, users)[user]
        + rng.normal(0, 0.45, items)[item]
        + rng.normal(0, 0.75, len(user))
    )
    for genres in rng.normal(0, 0.4, (FACTORS, GENRES)):
        taste = genres[favorites].mean(axis=1) + rng.normal(0, 0.35, users)
        worth += taste[user] * (genres[np.arange(items) % GENRES] + rng.normal(0, 0.3, items))[item]
    return worth.round().clip(1, 5).astype(np.int8)


def _catalog(rng, ids: np.ndarray) -> pl.DataFrame:
    count = len(ids)

    def names(prefix: str, numbers: np.ndarray) -> pl.Series:
        return prefix + pl.Series(numbers.astype(int)).cast(pl.String)

    def lists(prefix: str, columns: list[np.ndarray], lengths: np.ndarray) -> pl.Expr:
        values = pl.concat_list([pl.lit(names(prefix, column)) for column in columns])
        return values.list.head(pl.lit(lengths)).list.unique(maintain_order=True).list.join("|")

    genres = [np.arange(count) % GENRES, *rng.integers(GENRES, size=(3, count))]
    return pl.DataFrame({"item": ids}).with_columns(
        title=names("Simulated film ", ids),
        year=(2025 - rng.exponential(18, count).clip(0, 100)).astype(int),
        genres=lists("Genre ", genres, rng.integers(1, 5, count)),
        cast=lists("Actor ", list(2 * count * rng.random((5, count)) ** 2), np.full(count, 5)),
        director=names("Director ", count / 2 * rng.random(count) ** 2),
    )
