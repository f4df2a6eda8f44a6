"""Training and test parts, held where their data is: in memory, or on disk."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Ints
from fuzzrec.compute import require_memory
from fuzzrec.data import partitions
from fuzzrec.data.changes import rewritten
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.partitions import Partitioned
from fuzzrec.data.totals import Tally
from fuzzrec.evaluation.report import prepared
from fuzzrec.fuzzy.membership import DISLIKED
from fuzzrec.io.writing import write
from fuzzrec.ranking.accuracy import among, cells

Result = TypeVar("Result")


class Fold(NamedTuple):
    """The two parts share their ids and catalog. An undeclared scale is inferred from each on its own."""

    train: Dataset
    test: Dataset

    @property
    def in_one_piece(self) -> bool:
        return self.train.in_one_piece and self.test.in_one_piece

    def through(self, change: Callable[["Fold", Ints], Result], per_user: int = 0) -> Partitioned[Result]:
        """`change` of both parts of each partition, and of its users' positions here.

        A user counts for `per_user` events more, where that many items will be listed for them.
        """
        if self.in_one_piece:
            return Partitioned(partial(change, self), [np.arange(len(self.train.users))])
        _ = self.train.scale, self.test.scale  # Found here, or each worker would read every partition.
        users = partitions.cut(self.train.event_counts + self.test.event_counts + per_user)
        return Partitioned(self._of_users, users, self.train.on_disk).paired(change, users)

    @property
    def repeat_share(self) -> float:
        """The share of the test events that go back to an item which the user had in training."""
        if not self.test.implicit:
            return 0.0
        repeats, events = self.through(_repeats).sum(np.array, "Counting repeats")
        return float(repeats / max(events, 1))

    def _of_users(self, users: Ints) -> "Fold":
        return Fold(self.train.of_users(users), self.test.of_users(users))


def seen(log: Events, user: Ints, item: Ints) -> Bools:
    """Whether each of these pairs has an event in the log."""
    return among(cells(user, item), np.sort(cells(log.user, log.item)))


@dataclass(frozen=True, eq=False)
class DiskNumbers:
    """A number for each event on disk. To use it as an array loads them all."""

    partitions: Partitioned[Ints]
    events: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> Ints:
        purpose = f"This job takes the folds of all {self.events:,} events at once, and so"
        require_memory(10 * self.events, purpose, "Use another split, some of the users, or more --memory.")
        return np.concatenate(list(self.partitions))

    def __eq__(self, other: object) -> Any:
        return np.asarray(self) == other


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """A sequence of `(train, test)` data sets."""

    data: Dataset
    fold: Ints | DiskNumbers
    """For each event, the fold that tests it, or -1."""
    method: str
    size: str
    seed: int
    _written: dict[int, Fold] = field(default_factory=dict, init=False)
    """The latest fold of data on disk. To write one takes long, and to keep all would fill the disk."""

    @classmethod
    def of(cls, data: Dataset, numbers: Partitioned[Ints], method: str, size: str, seed: int) -> "Folds":
        """From the fold of each event in each of the data's partitions."""
        numbers = numbers.kept("Splitting")
        if data.on_disk:
            return cls(data, DiskNumbers(numbers, len(data.held)), method, size, seed)
        fold = np.empty(len(data.held), np.int8)
        fold[slice(None) if data.in_one_piece else data.events_by_user.column] = np.concatenate(list(numbers))
        return cls(data, fold, method, size, seed)

    def __len__(self) -> int:
        return int(self.sizes.values[-1]) + 1

    def __getitem__(self, number: int) -> Fold:
        number = range(len(self))[number]
        if not self.data.on_disk:
            held = self.fold == number
            return Fold(self.data.with_events(~held), self.data.with_events(held))
        if (fold := self._written.get(number)) is None:
            self._written.clear()
            places = {int(users[0]): at for at, users in enumerate(self.data.partitions.keys)}
            changes = (partial(_part, self._numbers, places, number, tested) for tested in (False, True))
            fold = self._written[number] = Fold(*(rewritten(self.data, change) for change in changes))
        return fold

    @cached_property
    def sizes(self) -> Tally:
        """How many events each fold tests, and at -1, how many none does."""
        return self._numbers.sum(Tally.of)

    @property
    def tested(self) -> int:
        return int(self.sizes.counts[self.sizes.values >= 0].sum())

    @property
    def name(self) -> str:
        return f"{self.method}:{self.size}" if self.size else self.method

    @cached_property
    def goal(self) -> str:
        """What models are asked for: "next" if the test part follows the training part, else "overall"."""
        if self.method != "files" or not self.data.ordered:
            return "next" if self.method in ("time", "latest") else "overall"
        # Users with no training events say nothing about it, and a few late records must not decide.
        earlier, returning = self[0].through(_out_of_order).sum(np.array)
        return "next" if earlier <= 0.1 * returning else "overall"

    def __repr__(self) -> str:
        return f"<Folds: {self.name}, seed {self.seed}, {self.tested:,} events tested>"

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> list[Path]:
        """Write train-1.csv, test-1.csv and so on, unless that would replace one of `inputs`."""
        names = [f"{part}-{number + 1}.csv" for number in range(len(self)) for part in Fold._fields]
        paths = prepared(folder, names, inputs)
        for path, part in zip(paths, (part for n in range(len(self)) for part in self[n]), strict=True):
            write(_tables(part), path)
        return paths

    @property
    def _numbers(self) -> Partitioned[Ints]:
        """`fold`, by partition if the data is on disk."""
        if isinstance(self.fold, DiskNumbers):
            return self.fold.partitions
        if not self.data.on_disk:
            return Partitioned.of(self.fold)
        ends = self.data.event_counts.cumsum()[[users[-1] for users in self.data.partitions.keys]]
        return Partitioned(np.asarray, np.split(self.fold, ends[:-1]))


def _part(
    numbers: Partitioned[Ints], places: dict[int, int], number: int, tested: bool, log: Events, users: Ints
) -> Events:
    """`places` finds a partition by its first user."""
    return log.take((numbers.load(numbers.keys[places[int(users[0])]]) == number) == tested)


def _repeats(fold: Fold, users: Ints) -> tuple[int, int]:
    test = fold.test.log.take(fold.test.log.worth > 0)
    return int(seen(fold.train.log, test.user, test.item).sum()), len(test)


def _out_of_order(fold: Fold, users: Ints) -> tuple[int, int]:
    """How many test events precede a training event of their user, and how many have such a user."""
    log, trained = Events.stack([fold.train.log, fold.test.log]), len(fold.train.log)
    order = np.zeros(len(log)) if log.order is None else log.order
    np.maximum.at(last := np.full(len(users), -np.inf), log.user[:trained], order[:trained])
    ends = last[log.user[trained:]]
    return int((order[trained:] < ends).sum()), int(np.isfinite(ends).sum())


def _tables(part: Dataset) -> Iterator[pl.DataFrame]:
    for table in part.partitions.each(_exported, "Saving folds"):
        yield table if part.in_one_piece else table.with_columns(user=part.users.values.gather(table["user"]))


def _exported(part: Dataset) -> pl.DataFrame:
    """A rating per pair; or for implicit feedback every event, with a count that holds its kind's weight."""
    counted = replace(part.log, rating=None, kind=None, weight=None, count=part.log.worth)
    frame = part.table(counted if part.implicit else part.pairs)
    if part.implicit and part.log.rating is not None:  # A view weighs 1, so the counts keep their worth.
        frame = frame.with_columns(event=np.where(part.log.rating < DISLIKED, "dislike", "view"))
    integral = [c.name for c in frame if c.dtype == pl.Float64 and ((c % 1 == 0) & (c.abs() < 1e15)).all()]
    return frame.cast(dict.fromkeys(integral, pl.Int64))
