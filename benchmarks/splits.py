"""The data sets, their splits and the two metrics, in plain NumPy so that every library gets the same."""

import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix

from benchmarks.harness import HOME, Record, call

HELD_OUT = 0.2
N = 10
# The ratings' file, its separator, the scale, and the lowest rating that is relevant in a list.
SETS = {
    "ml-100k": ("ml-100k.zip/u.data", "\t", 1, 5, 4),
    "ml-1m": ("ml-1m.zip/ratings.dat", "::", 1, 5, 4),
    "ml-latest-small": ("ml-latest-small.zip/ratings.csv", ",", 0.5, 5, 4),
    "goodbooks": ("goodbooks/ratings.csv.gz", ",", 1, 5, 4),
    "filmtrust": ("filmtrust.txt", " ", 0.5, 4, 3.125),
}


@dataclass(frozen=True)
class Ratings:
    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray

    def __getitem__(self, keep: np.ndarray) -> "Ratings":
        return Ratings(self.user[keep], self.item[keep], self.rating[keep], self.time[keep])


@dataclass(frozen=True)
class Split:
    """Users and items are numbered from 0."""

    name: str
    kind: str
    """random, latest (each user's), implicit (random, with the ratings hidden) or new-items."""
    train: Ratings
    test: Ratings
    shape: tuple[int, int]
    low: float
    high: float
    relevant: float

    @classmethod
    def of(cls, name: str, kind: str = "random", seed: int = 0) -> "Split":
        with np.load(HOME / "data" / f"{name}.npz") as stored:
            columns = dict(stored)
        shape, scale = tuple(columns.pop("shape").tolist()), SETS[name][2:]
        if kind == "implicit":
            columns["rating"], scale = np.ones(len(columns["user"])), (0, 1, 1)
        ratings = Ratings(**columns)
        return cls(name, kind, ratings, ratings, shape, *scale).cut(seed)

    def cut(self, seed: int) -> "Split":
        """Hold out a part of the training ratings. A second cut gives validation data."""
        rng, whole = np.random.default_rng(seed), self.train
        if self.kind == "new-items":
            held = (rng.random(self.shape[1]) < HELD_OUT)[whole.item]
        elif self.kind == "latest":
            order = np.lexsort((rng.random(len(whole.user)), -whole.time, whole.user))
            counts = np.bincount(whole.user)
            age = np.argsort(order) - (np.cumsum(counts) - counts)[whole.user]
            held = age < (HELD_OUT * counts[whole.user]).round()
        else:
            held = rng.random(len(whole.user)) < HELD_OUT
        return replace(self, train=whole[~held], test=whole[held])

    def small(self) -> "Split":
        """Enough to load and compile a library's code."""
        train, test = (part[(part.user < 300) & (part.item < 600)] for part in (self.train, self.test))
        return replace(self, train=train, test=test, shape=(min(self.shape[0], 300), self.shape[1]))

    @property
    def catalog(self) -> Path | None:
        return _existing(HOME / "data" / f"{self.name}.items.csv")

    @property
    def tags(self) -> Path | None:
        return _existing(HOME / "data" / f"{self.name}.tags.csv")

    @property
    def candidates(self) -> np.ndarray | None:
        """The items that lists are limited to, if they are."""
        return np.unique(self.test.item) if self.kind == "new-items" else None

    def values(self, form: str) -> np.ndarray:
        """The training ratings as 1 if `seen`, as 1 or 0 if `crisp`, or `graded` from 0 to 1."""
        rating = self.train.rating
        graded = (rating - self.low) / (self.high - self.low)
        forms = {"seen": np.ones(len(rating)), "crisp": rating >= self.relevant, "graded": graded}
        return forms[form].astype(np.float32)

    def matrix(self, form: str) -> coo_matrix:
        """Users by items. Ratings that count as 0 are stored too."""
        return coo_matrix((self.values(form), (self.train.user, self.train.item)), self.shape)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each user's N best unseen items, from a users-by-items array that this overwrites."""
        scores[self.train.user, self.train.item] = -np.inf
        top = np.argpartition(scores, -N, axis=1)[:, -N:]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), axis=1), 1)

    def lists(self, user: Any, rank: Any, item: Any) -> np.ndarray:
        """A long table, with ranks from 1, as a row of N items per user. -1 is a gap."""
        lists = np.full((self.shape[0], N), -1)
        lists[np.asarray(user), np.asarray(rank) - 1] = np.asarray(item)
        return lists

    def rmse(self, predictions: Any) -> float:
        errors = np.clip(np.asarray(predictions), self.low, self.high) - self.test.rating
        return float(np.sqrt(np.mean(errors**2)))

    def ndcg(self, lists: np.ndarray) -> float:
        """nDCG@N with gains of 0 or 1, averaged over the users who have a relevant test item."""
        liked, (height, width) = self.test[self.test.rating >= self.relevant], self.shape
        hits = np.isin(np.arange(height)[:, None] * width + lists, liked.user * width + liked.item)
        discount, counts = 1 / np.log2(np.arange(N) + 2), np.bincount(liked.user, minlength=height)
        ideal = np.cumsum(discount)[np.minimum(counts, N) - 1]
        return float(np.mean(((hits & (lists >= 0)) @ discount / ideal)[counts > 0]))


def prepare(name: str) -> None:
    if not (HOME / "data" / f"{name}.npz").exists():
        if "FUZZREC_TEST_DATA" not in os.environ:
            raise SystemExit("Set FUZZREC_TEST_DATA to the folder of data sets (see benchmarks/README.md).")
        if "error" in call("splits.convert", {"name": name}, threads=1):
            raise SystemExit(f"Could not read {name}.")


def convert(name: str) -> Record:
    """Store a data set with its ids renumbered. Of a repeated pair, the last rating counts."""
    import polars as pl

    source, target = Path(os.environ["FUZZREC_TEST_DATA"]), HOME / "data"
    target.mkdir(parents=True, exist_ok=True)
    file, separator = SETS[name][:2]
    path = source / file
    if path.parent.suffix == ".zip":
        path = zipfile.Path(path.parent, f"{name}/{path.name}")
    content = path.read_bytes() if separator == "," else path.read_bytes().replace(separator.encode(), b",")
    frame = pl.read_csv(content, has_header=separator == ",", infer_schema_length=None)
    frame = frame.rename(dict(zip(frame.columns, ("user", "item", "rating", "time"), strict=False)))
    frame = frame.unique(["user", "item"], keep="last", maintain_order=True)

    files = {"items": f"catalogs/{name}.csv"} if name.startswith("ml-") else {}
    if name == "goodbooks":
        files = {"items": "goodbooks/books.csv", "tags": "goodbooks/tags.csv.gz"}
    tables = {part: pl.read_csv(source / file) for part, file in files.items()}
    items = np.unique(np.concatenate([frame["item"], *(table[:, 0] for table in tables.values())]))
    for part, table in tables.items():
        numbered = table[:, 1:].insert_column(0, pl.Series("item", np.searchsorted(items, table[:, 0])))
        numbered.write_csv(target / f"{name}.{part}.csv")
    users, user = np.unique(frame["user"], return_inverse=True)
    np.savez(
        target / f"{name}.npz",
        user=user,
        item=np.searchsorted(items, frame["item"]),
        rating=frame["rating"].cast(float),
        time=frame["time"] if "time" in frame else np.zeros(len(frame), int),
        shape=(len(users), len(items)),
    )
    return {}


def _existing(path: Path) -> Path | None:
    return path if path.exists() else None
