"""Ways to hold ratings out of training."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.reading import read, read_split
from fuzzrec.data.writing import write
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.report import prepared

Random = np.random.Generator
MOST_FOLDS = 100


class Fold(NamedTuple):
    """The two parts share their ids and catalog. An undeclared scale is inferred from each on its own."""

    train: Dataset
    test: Dataset


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """A sequence of `(train, test)` data sets."""

    data: Dataset
    fold: Ints
    """For each rating, the fold that tests it, or -1."""
    method: str
    size: str
    seed: int

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def __getitem__(self, number: int) -> Fold:
        held = self.fold == range(len(self))[number]
        return Fold(self.data.subset(~held), self.data.subset(held))

    @property
    def name(self) -> str:
        return f"{self.method}:{self.size}" if self.size else self.method

    def __repr__(self) -> str:
        return f"<Folds: {self.name}, seed {self.seed}, {(self.fold >= 0).sum():,} ratings tested>"

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> list[Path]:
        """Write train-1.csv, test-1.csv and so on, unless that would replace one of `inputs`."""
        names = [f"{part}-{number + 1}.csv" for number in range(len(self)) for part in Fold._fields]
        paths = prepared(folder, names, inputs)
        for path, part in zip(paths, (part for n in range(len(self)) for part in self[n]), strict=True):
            write(_exported(part), path)
        return paths


def split(data: Any = None, method: str = "random", *, seed: int = 0, test: Any = None) -> Folds:
    """Cut ratings into training and test parts.

    Args:
        data: A Dataset, or anything that `read` takes.
        method: "random", "k-fold", "latest", "time", "given" or "new-items", each with an optional
            size after a colon: "random:0.1", "k-fold:10", "latest:1", "time:2024-01-31", "given:3".
        seed: The same seed cuts the same file in the same way.
        test: Your own test table. `data` is then the training table.
    """
    random = generator(seed)
    if test is not None:
        if method != "random":
            raise FuzzrecError("Give a test table or a way to split, not both.")
        return given_by_user(*read_split(data, test), seed)
    data = dataset(data)
    name, _, size = (part.strip() for part in str(method).partition(":"))
    name = name.lower().replace("_", "-").replace("kfold", "k-fold")
    if name not in METHODS:
        raise unknown("split", name, METHODS)
    if len(data) < 2:
        raise FuzzrecError("Evaluating needs ratings to split, and this data has fewer than two.")
    cut, default = METHODS[name]
    fold = cut(data, size or default, random)
    fold = (fold.astype(np.int8) - 1) if fold.dtype == bool else fold.astype(np.int8)
    if (fold == fold[0]).all():
        part = "test" if fold[0] < 0 else "train"
        raise FuzzrecError(f"The split {method!r} leaves no rating to {part} on. Choose another, or a size.")
    return Folds(data, fold, name, size or default, seed)


def given_by_user(data: Dataset, held: Bools, seed: int) -> Folds:
    return Folds(data, held.astype(np.int8) - 1, "files", "", seed)


def folds_of(data: Any, method: str, seed: int, test: Any) -> Folds:
    """What `evaluate` and `tune` take: ready folds, or the arguments of `split`."""
    if not isinstance(data, Folds):
        return split(data, method, seed=seed, test=test)
    if method != "random" or test is not None or seed not in (0, data.seed):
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


def places(group: Ints, *keys: Floats | Ints | Bools) -> Ints:
    """Each entry's place from 0 within its group, in the order of the keys, and then of the entries."""
    columns = {f"key{number}": key for number, key in enumerate((group, *keys))}
    order = pl.DataFrame(columns).select(pl.arg_sort_by(*columns, maintain_order=True)).to_series()
    sizes = np.bincount(group)
    place = np.empty(len(group), np.int64)
    place[order.to_numpy()] = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return place


def _random(data: Dataset, size: str, random: Random) -> Bools:
    return random.random(len(data)) < _share(size)


def _k_fold(data: Dataset, size: str, random: Random) -> Ints:
    return random.permutation(len(data)) % whole("The number of folds", size, 2, min(MOST_FOLDS, len(data)))


def _latest(data: Dataset, size: str, random: Random) -> Bools:
    """Each user's latest ratings, as a count or a share. Everyone keeps at least one for training."""
    counts = np.bincount(data.user)
    held = whole("The count", size, 1, 10**9) if size.isdecimal() else np.ceil(counts * _share(size) - 1e-9)
    # Files are often sorted by item, so their order must not decide between equal times.
    return (
        places(data.user, -_times(data), random.random(len(data))) < np.minimum(held, counts - 1)[data.user]
    )


def _time(data: Dataset, size: str, random: Random) -> Bools:
    """Everything from one moment on, given as a date or as the share of ratings that follow it."""
    times = _times(data)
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
    tested = _some(np.bincount(data.user) > known, 0.2, random)
    return tested[data.user] & (places(data.user, random.random(len(data))) >= known)


def _new_items(data: Dataset, size: str, random: Random) -> Bools:
    return _some(np.bincount(data.item) > 0, _share(size), random)[data.item]


def _some(eligible: Bools, share: float, random: Random) -> Bools:
    chosen = np.zeros(len(eligible), bool)
    chosen[random.permutation(np.flatnonzero(eligible))[: max(round(share * eligible.sum()), 1)]] = True
    return chosen


def _share(size: str, otherwise: str = "") -> float:
    with suppress(ValueError):
        if 0 < (share := float(size)) < 1:
            return share
    raise FuzzrecError(f"This split takes a share between 0 and 1, such as 0.2{otherwise}, not {size!r}.")


def _times(data: Dataset) -> Floats:
    if data.time is None or data.time.min() == data.time.max():
        cause = "have no timestamps" if data.time is None else "all have the same timestamp"
        raise FuzzrecError(f"These ratings {cause}, so there is no time order. Use the random split.")
    return data.time


def _exported(part: Dataset) -> pl.DataFrame:
    frame = part.frame()
    if part.implicit:
        # The inverse of `engagement`: other programs expect counts, and so does reading it back.
        totals = np.round(np.exp2(0.5 / (1 - part.rating) - 1) - 1, 6)
        frame = frame.with_columns(rating=totals).rename({"rating": "count"})
    integral = [c.name for c in frame if c.dtype == pl.Float64 and ((c % 1 == 0) & (c.abs() < 1e15)).all()]
    return frame.cast(dict.fromkeys(integral, pl.Int64))


METHODS: dict[str, tuple[Callable[[Dataset, str, Random], Bools | Ints], str]] = {
    "random": (_random, "0.2"),
    "k-fold": (_k_fold, "5"),
    "latest": (_latest, "0.2"),
    "time": (_time, "0.2"),
    "given": (_given, "5"),
    "new-items": (_new_items, "0.2"),
}
"""Each marks the test ratings, or gives every rating's fold; and its default size."""
