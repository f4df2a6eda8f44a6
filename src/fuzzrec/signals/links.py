"""Links between items, from counts that are summed over the partitions.

All pairs would not fit in memory, and to drop weak ones along the way would lose those that are spread
thinly. So a block of items is summed over every partition before its weak links are dropped.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, memory_per_thread, parts_at_once, run
from fuzzrec.data.partitions import Partitioned
from fuzzrec.kernels.pairs import product

AT_ONCE = 2**22
"""Pairs that a block counts in one partition: some hundredths of a second."""
BYTES_PER_PAIR = 64

Table = TypeVar("Table")
Prune = Callable[[Rows, Ints], Rows]
"""From the counts of some items, and those items, the links to keep."""


def summed(
    tables: Partitioned[Table],
    count: Callable[[Table, Ints], Rows],
    prune: Prune,
    items: Ints,
    pairs: Floats,
    width: int,
    label: str,
) -> Rows:
    """A row for each of these items, given about how many `pairs` it is in."""
    costs, budget = np.minimum(pairs, width) + pairs / len(tables) + 16, max(AT_ONCE, 16.0 * width)
    if len(tables) > 1:  # Every block reads every partition, so blocks are as large as memory allows.
        budget = max(
            min(memory_per_thread() / BYTES_PER_PAIR, costs.sum() / (2 * parts_at_once()) + 1), budget
        )
    parts = [items[part] for part in blocks(costs, budget)]
    return Rows.stack(list(run(partial(_block, tables, count, prune, width), parts, label)))


def _block(
    tables: Partitioned[Table], count: Callable[[Table, Ints], Rows], prune: Prune, width: int, items: Ints
) -> Rows:
    sums = _added((count(table, items) for table in tables), width)
    return Rows.stack([prune(sums.take(rows), items[rows]) for rows in blocks(sums.sizes, 2**20)])


def _added(tables: Iterable[Rows], width: int) -> Rows:
    """Tables wait until they hold as much as the sum so far, so that each entry is moved only a few times."""
    waiting: list[Rows] = []
    for table in tables:
        waiting.append(table)
        if sum(len(each.column) for each in waiting[1:]) > len(waiting[0].column):
            waiting = [_merged(waiting, width)]
    return _merged(waiting, width) if len(waiting) > 1 else waiting[0]


def _merged(tables: list[Rows], width: int) -> Rows:
    """Their sum. The list is emptied, to free the memory."""
    rows, count, stacked = np.arange(tables[0].height), len(tables), Rows.stack(tables)
    tables.clear()
    picks = (rows[:, None] + len(rows) * np.arange(count)).ravel()
    ones = Rows.of_sizes(np.full(len(rows), count), picks, np.ones(len(picks), np.float32))
    return product(ones, rows, stacked, width)
