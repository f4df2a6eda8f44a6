"""Sparse sums over pairs of items. A row is added up in a full-width array, and only what was met is kept."""

from typing import Any

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel, prefetch

FARTHEST = 1000
"""No event is paired with more than this many on either side, so that a bot's basket costs little."""


@kernel
def _with_room(rows: Rows, size: Any, more: int) -> Rows:
    """The first `size` entries, in arrays that have room for `more`."""
    if size + more <= len(rows.column):
        return rows
    room = 2 * (size + more)
    grown = Rows(rows.start, np.empty(room, np.int32), np.empty(room, np.float32))
    for t in range(size):
        grown.column[t], grown.value[t] = rows.column[t], rows.value[t]
    return grown


@kernel
def neighbors_in_time(
    occurrences: Rows, items: Ints, weight: Floats, item: Ints, moment: Ints, by_gap: Floats
) -> Rows:
    """For each of `items`, the items around its events, each summed as weight * weight * by_gap[gap].

    Events are sorted by `moment`. The middle of `by_gap` is for the same moment, and what follows it is
    for higher ones. An event is paired with itself too.
    """
    reach, width = len(by_gap) // 2, len(occurrences.start) - 1
    below, above = reach, reach
    while below and by_gap[reach - below] == 0:
        below -= 1
    while above and by_gap[reach + above] == 0:
        above -= 1
    found = Rows(np.zeros(len(items) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
    sums, met, size = np.zeros(width, np.float32), np.full(width, -1, np.int32), np.int64(0)
    for row in range(len(items)):
        found = _with_room(found, size, width + 1)
        column, first = found.column, size
        for at in range(occurrences.start[items[row]], occurrences.start[items[row] + 1]):
            # An item's events lie anywhere in memory, so a later one is fetched while this one is counted.
            following = occurrences.column[min(at + 4, len(item) - 1)]
            prefetch(item, following)
            prefetch(weight, following)
            prefetch(moment, following)
            other = event = occurrences.column[at] + np.int64(0)
            while other > max(event - FARTHEST, 0) and moment[event] - moment[other - 1] <= below:
                other -= 1
            while other < min(event + FARTHEST, len(item)) and moment[other] - moment[event] <= above:
                near, gap = np.uint32(item[np.uint64(other)]), moment[np.uint64(other)] - moment[event]
                column[np.uint64(size)] = near
                size += met[near] != row
                met[near] = row
                sums[near] += weight[event] * weight[np.uint64(other)] * by_gap[np.uint64(reach + gap)]
                other += 1
        _gather(found, first, size, sums)
        found.start[row + 1] = size
    return Rows(found.start, found.column[:size], found.value[:size])


@kernel
def product(left: Rows, rows: Ints, right: Rows, width: int) -> Rows:
    """These rows of left @ right."""
    found = Rows(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
    sums, met, size = np.zeros(width, np.float32), np.full(width, -1, np.int32), np.int64(0)
    for row in range(len(rows)):
        found = _with_room(found, size, width + 1)
        column, first = found.column, size
        for entry in range(left.start[rows[row]], left.start[rows[row] + 1]):
            source, weight = left.column[entry], left.value[entry]
            following = right.start[left.column[min(entry + 1, len(left.column) - 1)]]
            prefetch(right.column, following)
            prefetch(right.value, following)
            for t in range(np.uint64(right.start[source]), np.uint64(right.start[source + 1])):
                near = np.uint32(right.column[t])
                column[np.uint64(size)] = near
                size += met[near] != row
                met[near] = row
                sums[near] += weight * right.value[t]
        _gather(found, first, size, sums)
        found.start[row + 1] = size
    return Rows(found.start, found.column[:size], found.value[:size])


@kernel
def _gather(found: Rows, first: Any, last: Any, sums: Floats) -> None:
    """Move the sums of one row's columns into it, which leaves all of them 0 for the next."""
    for t in range(np.uint64(first), np.uint64(last)):
        found.value[t] = sums[np.uint32(found.column[t])]
        sums[np.uint32(found.column[t])] = 0
