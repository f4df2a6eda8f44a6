"""Ways to hold events out of training."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, places
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.report import prepared
from fuzzrec.fuzzy.membership import DISLIKED
from fuzzrec.io.reading import read, read_split
from fuzzrec.io.writing import write
from fuzzrec.ranking.accuracy import among, cells

Random = np.random.Generator
MOST_FOLDS = 100
WHOLE_BASKETS = ("time", "latest", "baskets")
"""The splits that cut the events, and never part a basket."""


class Fold(NamedTuple):
    """The two parts share their ids and catalog. An undeclared scale is inferred from each on its own."""

    train: Dataset
    test: Dataset

    @property
    def seen(self) -> Ints:
        """The pairs of user and item in the training part, as sorted `cells`."""
        return np.sort(cells(self.train.merged.user, self.train.merged.item))

    @property
    def repeat_share(self) -> float:
        """The share of the test events that go back to an item which the user had in training."""
        if not self.test.implicit:
            return 0.0
        test = self.test.log.take(self.test.log.worth > 0)
        return float(among(cells(test.user, test.item), self.seen).sum() / max(len(test), 1))


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """A sequence of `(train, test)` data sets."""

    data: Dataset
    fold: Ints
    """For each event, the fold that tests it, or -1."""
    method: str
    size: str
    seed: int

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def __getitem__(self, number: int) -> Fold:
        held = self.fold == range(len(self))[number]
        return Fold(self.data.with_events(~held), self.data.with_events(held))

    @property
    def name(self) -> str:
        return f"{self.method}:{self.size}" if self.size else self.method

    @property
    def goal(self) -> str:
        """What models are asked for: "next" if the test part follows the training part, else "overall"."""
        log, held = self.data.log, self.fold >= 0
        if self.method != "files" or log.order is None:
            return "next" if self.method in ("time", "latest") else "overall"
        np.maximum.at(last := np.full(len(self.data.users), -np.inf), log.user[~held], log.order[~held])
        # Users with no training events say nothing about it, and a few late records must not decide.
        returning = held & np.isfinite(last)[log.user]
        earlier = returning & (log.order < last[log.user])
        return "next" if earlier.sum() <= 0.1 * returning.sum() else "overall"

    def __repr__(self) -> str:
        return f"<Folds: {self.name}, seed {self.seed}, {(self.fold >= 0).sum():,} events tested>"

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> list[Path]:
        """Write train-1.csv, test-1.csv and so on, unless that would replace one of `inputs`."""
        names = [f"{part}-{number + 1}.csv" for number in range(len(self)) for part in Fold._fields]
        paths = prepared(folder, names, inputs)
        for path, part in zip(paths, (part for n in range(len(self)) for part in self[n]), strict=True):
            write(_exported(part), path)
        return paths


def split(data: Any = None, method: str | None = None, *, seed: int = 0, test: Any = None) -> Folds:
    """Cut events into training and test parts.

    Args:
        data: A Dataset, or anything that `read` takes.
        method: "random", "k-fold", "latest", "time", "given", "new-items" or "baskets", each with an
            optional size after a colon: "random:0.1", "k-fold:10", "latest:1", "time:2024-01-31".
            By default "time:0.2" if the data has a clock, "latest:1" if it has only steps, else "random:0.2".
        seed: The same seed cuts the same file in the same way.
        test: Your own test table. `data` is then the training table.

    >>> [(train, test)] = split({"user": [1, 1, 1], "item": ["tea", "jam", "tea"], "step": [1, 2, 3]})
    >>> train.events()["item"].to_list(), test.events()["item"].to_list()
    (['tea', 'jam'], ['tea'])
    """
    random = generator(seed)
    if test is not None:
        if method not in (None, "random"):
            raise FuzzrecError("Give a test table or a way to split, not both.")
        return given_by_user(*read_split(data, test), seed)
    data = dataset(data)
    usual = "time" if _varies(data.log.time) else "latest:1" if _varies(data.log.step) else "random"
    method = method or usual
    name, _, size = (part.strip() for part in str(method).partition(":"))
    name = name.lower().replace("_", "-").replace("kfold", "k-fold")
    if name not in METHODS:
        raise unknown("split", name, METHODS)
    if len(data) < 2:
        raise FuzzrecError("Evaluating needs ratings to split, and this data has fewer than two.")
    cut, default = METHODS[name]
    fold = cut(data, size or default, random)
    fold = (fold.astype(np.int8) - 1) if fold.dtype == bool else fold.astype(np.int8)
    if name not in WHOLE_BASKETS:  # The others cut the ratings, and a pair's events stay together.
        fold = data.spread(fold, -1)
    if (fold == fold[0]).all():
        part = "test" if fold[0] < 0 else "train"
        raise FuzzrecError(f"The split {method!r} leaves no rating to {part} on. Choose another, or a size.")
    return Folds(data, fold, name, size or default, seed)


def given_by_user(data: Dataset, held: Bools, seed: int) -> Folds:
    return Folds(data, held.astype(np.int8) - 1, "files", "", seed)


def folds_of(data: Any, method: str | None, seed: int, test: Any) -> Folds:
    """What `evaluate` and `tune` take: ready folds, or the arguments of `split`."""
    if not isinstance(data, Folds):
        return split(data, method, seed=seed, test=test)
    if method not in (None, "random") or test is not None or seed not in (0, data.seed):
        raise FuzzrecError("These folds are already cut. Give the method, seed or test table to split().")
    return data


def dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else read(data)


def generator(seed: int) -> Random:
    return np.random.default_rng(whole("The seed", seed, 0, 2**63))


def whole(name: str, value: Any, least: int, most: int) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 20 else value
    if not isinstance(number, Integral) or not least <= int(number) <= most:
        raise FuzzrecError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(number)


def _random(data: Dataset, size: str, random: Random) -> Bools:
    return random.random(len(data)) < _share(size)


def _k_fold(data: Dataset, size: str, random: Random) -> Ints:
    return random.permutation(len(data)) % whole("The number of folds", size, 2, min(MOST_FOLDS, len(data)))


def _latest(data: Dataset, size: str, random: Random) -> Bools:
    """Each user's latest occasions, as a count or a share. Everyone keeps at least one for training."""
    occasion, user, last = _occasions(data, data.log.order)
    counts = np.bincount(user)
    held = whole("The count", size, 1, 10**9) if size.isdecimal() else np.ceil(counts * _share(size) - 1e-9)
    # Files are often sorted by item, so their order must not decide between equal times.
    latest: Bools = places(user, -last, random.random(len(user))) < np.minimum(held, counts - 1)[user]
    return latest[occasion]


def _time(data: Dataset, size: str, random: Random) -> Bools:
    """Everything from one moment on, given as a date or as the share of events that follow it."""
    # A basket counts from its end, so that training holds nothing from after the cut.
    occasion, _, last = _occasions(data, data.log.time)
    times = last[occasion]
    with suppress(ValueError):
        moment = datetime.fromisoformat(size)
        return times >= moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    share = _share(size, ", or a date such as 2024-01-31")
    cut = np.quantile(times, 1 - share, method="higher")
    held: Bools = times >= cut if cut > times.min() else times > cut
    return held


def _given(data: Dataset, size: str, random: Random) -> Bools:
    """A fifth of the users who have more than N ratings keep just N; the others keep all."""
    known = whole("The number of given ratings", size, 0, 10**9)
    tested = _some(np.bincount(data.pairs.user) > known, 0.2, random)
    return tested[data.pairs.user] & (places(data.pairs.user, random.random(len(data))) >= known)


def _new_items(data: Dataset, size: str, random: Random) -> Bools:
    return _some(data.item_counts > 0, _share(size), random)[data.pairs.item]


def _baskets(data: Dataset, size: str, random: Random) -> Bools:
    if not data.has_baskets:
        raise FuzzrecError("This data has no baskets to hold out. Use the random split.")
    stands = slice(None) if data.implicit else data.log.latest
    return _some(np.bincount(data.log.baskets) > 0, _share(size), random)[data.log.baskets[stands]]


def _some(eligible: Bools, share: float, random: Random) -> Bools:
    chosen = np.zeros(len(eligible), bool)
    chosen[random.permutation(np.flatnonzero(eligible))[: max(round(share * eligible.sum()), 1)]] = True
    return chosen


def _share(size: str, otherwise: str = "") -> float:
    with suppress(ValueError):
        if 0 < (share := float(size)) < 1:
            return share
    raise FuzzrecError(f"This split takes a share between 0 and 1, such as 0.2{otherwise}, not {size!r}.")


def _varies(values: Floats | None) -> TypeGuard[Floats]:
    return values is not None and len(values) > 0 and bool(np.ptp(values))


def _occasions(data: Dataset, order: Floats | None) -> tuple[Ints, Ints, Floats]:
    """What a split by time never parts: a basket, a step, or a rating and those that it replaced.

    Returns each event's occasion, and each occasion's user and end.
    """
    if not _varies(order):
        cause = "have no timestamps" if data.log.time is None else "all have the same timestamp"
        way = "latest" if _varies(data.log.step) else "random"
        raise FuzzrecError(f"These ratings {cause}, so there is no time order. Use the {way} split.")
    stands = np.arange(len(data.log)) if data.implicit else data.log.latest
    grouped = data.log.basket is not None or data.log.step is not None or data.has_baskets
    numbers = data.log.baskets[stands] if grouped else stands
    _, firsts, occasion = np.unique(numbers, return_index=True, return_inverse=True)
    np.maximum.at(last := np.full(len(firsts), -np.inf), occasion, order[stands])
    return occasion, data.log.user[firsts], last


def _exported(part: Dataset) -> pl.DataFrame:
    """A rating per pair; or for implicit feedback every event, with a count that holds its kind's weight."""
    counted = replace(part.log, rating=None, kind=None, weight=None, count=part.log.worth)
    frame = part.table(counted if part.implicit else part.pairs)
    if part.implicit and part.log.rating is not None:  # A view weighs 1, so the counts keep their worth.
        frame = frame.with_columns(event=np.where(part.log.rating < DISLIKED, "dislike", "view"))
    integral = [c.name for c in frame if c.dtype == pl.Float64 and ((c % 1 == 0) & (c.abs() < 1e15)).all()]
    return frame.cast(dict.fromkeys(integral, pl.Int64))


METHODS: dict[str, tuple[Callable[[Dataset, str, Random], Bools | Ints], str]] = {
    "random": (_random, "0.2"),
    "k-fold": (_k_fold, "5"),
    "latest": (_latest, "0.2"),
    "time": (_time, "0.2"),
    "given": (_given, "5"),
    "new-items": (_new_items, "0.2"),
    "baskets": (_baskets, "0.2"),
}
"""Each marks what is tested, or gives every rating's fold; and its default size."""
