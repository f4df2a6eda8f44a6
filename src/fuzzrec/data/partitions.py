"""Partitions: runs of whole users, so that long work holds only a few million events at a time.

Where the cuts fall depends on the data alone, and never on its files, the memory or the number of workers.
So every sum is added up in the same order.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, Generic, TypeVar

from fuzzrec.arrays import Ints
from fuzzrec.compute import blocks, run

EVENTS = 2**21
"""A partition has at most about this many."""
BYTES_AT_WORK = 250
"""What a job needs for each event that it has in memory."""

Table = TypeVar("Table")
Result = TypeVar("Result")


def cut(sizes: Ints) -> list[Ints]:
    """The users of each partition, from their numbers of events. Partitions are of about one size."""
    total = int(sizes.sum())
    return blocks(sizes, total / max(math.ceil(total / EVENTS), 1) + 1)


def in_turns(job: Callable[[Any], Result], parts: Sequence[Any], label: str) -> Iterator[Result]:
    """`run` for jobs that hold a partition each, and so cannot all have a thread if memory is short."""
    return run(job, parts, label, bytes_each=BYTES_AT_WORK * EVENTS)


@dataclass(frozen=True, eq=False)
class Partitioned(Generic[Table]):
    """A table for each partition. Jobs are sent to a cluster's workers, so they cannot be lambdas."""

    load: Callable[[Any], Table]
    keys: Sequence[Any]
    """What `load` is given for each partition."""
    on_disk: bool = False

    @classmethod
    def of(cls, *tables: Table) -> "Partitioned[Table]":
        """Tables in memory. Keys are sent with every task, so they are only numbers."""
        return cls(tables.__getitem__, range(len(tables)))

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Table]:
        return map(self.load, self.keys)

    def through(self, change: Callable[[Table], Result]) -> "Partitioned[Result]":
        """Each table is changed anew whenever it is needed."""
        return Partitioned(partial(_changed, self.load, change), self.keys, self.on_disk)

    def paired(self, change: Callable[[Table, Any], Result], others: Sequence[Any]) -> "Partitioned[Result]":
        """`through`, for a change that also takes something of each partition's own."""
        keys = list(zip(self.keys, others, strict=True))
        return Partitioned(partial(_paired, self.load, change), keys, self.on_disk)

    def each(self, job: Callable[[Table], Result], label: str = "") -> Iterator[Result]:
        return in_turns(self.through(job).load, self.keys, label)

    def sum(self, job: Callable[[Table], Result], label: str = "") -> Result:
        total: Result = reduce(add, self.each(job, label))
        return total

    def kept(self, label: str = "") -> "Partitioned[Table]":
        """Each table is made now, once, and kept where the events are: in memory, or on disk."""
        if not self.on_disk:
            return Partitioned.of(*self.each(_same, label))
        from fuzzrec.scratch import Kept, Scratch

        with Scratch.new().removed_on_failure() as scratch:
            return Partitioned(Kept.__call__, list(self.each(scratch.keep, label)), on_disk=True)


def _same(table: Table) -> Table:
    return table


def _changed(load: Callable[[Any], Table], change: Callable[[Table], Result], key: Any) -> Result:
    return change(load(key))


def _paired(load: Callable[[Any], Table], change: Callable[[Table, Any], Result], key: Any) -> Result:
    return change(load(key[0]), key[1])
