"""What fuzzy sets have in common: sum(min(a, b)) and sum(a * b). And the strongest supports of an item."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel


@kernel
def overlaps(sets: Rows, by_value: Rows, width: int, room: int, dense: bool) -> tuple[Rows, Floats]:
    """Intersections and dot products of each set with the `width` sets that `by_value` lists.

    If `dense`, with every one of them; otherwise with those that share a value, at most `room` in all.
    """
    height = len(sets.start) - 1
    start, column = np.zeros(height + 1, np.int64), np.empty(0 if dense else room, np.int32)
    intersection, dot = np.zeros(room), np.zeros(room)
    place = np.full(width, -1, np.int64)
    for row in range(height):
        first = size = start[row]
        for entry in range(sets.start[row], sets.start[row + 1]):
            value, a = sets.column[entry], sets.value[entry]
            for t in range(np.uint64(by_value.start[value]), np.uint64(by_value.start[value + 1])):
                other, b = np.uint32(by_value.column[t]), by_value.value[t]
                if not dense and place[other] < first:
                    place[other], column[size] = size, other
                    size += 1
                cell = np.uint64(first + other if dense else place[other])
                intersection[cell] += min(a, b)
                dot[cell] += a * b
        start[row + 1] = first + width if dense else size
    return Rows(start, column[: start[-1]], intersection[: start[-1]]), dot[: start[-1]]


@kernel
def pair_overlaps(sets: Rows, left: Ints, right: Ints) -> tuple[Floats, Floats]:
    """The intersection and dot product of each pair of sets, whose rows are sorted."""
    intersection, dot = np.zeros(len(left)), np.zeros(len(left))
    for pair in range(len(left)):
        s, t = sets.start[left[pair]], sets.start[right[pair]]
        while s < sets.start[left[pair] + 1] and t < sets.start[right[pair] + 1]:
            a, b = sets.column[s], sets.column[t]
            if a == b:
                intersection[pair] += min(sets.value[s], sets.value[t])
                dot[pair] += sets.value[s] * sets.value[t]
            s, t = s + (a <= b), t + (b <= a)
    return intersection, dot


@kernel
def strongest(likings: Rows, table: Floats, product: bool, best: Floats) -> None:
    """Keep in `best` the three greatest products, or else minimums, of a liking and its row of the table.

    `best` is by person, place and column.
    """
    sources, factors, caps = np.zeros(4, np.uint64), np.ones(4, np.float32), np.empty(4, np.float32)
    # Four likings at a time spare most of the writing.
    for row in range(len(best)):
        a, b, c, end = best[row, 0], best[row, 1], best[row, 2], likings.start[row + 1]
        for entry in range(likings.start[row], end, 4):
            caps[:] = -np.inf
            for k in range(min(4, end - entry)):
                sources[k], liking = likings.column[entry + k], likings.value[entry + k]
                factors[k], caps[k] = (liking, np.float32(np.inf)) if product else (np.float32(1), liking)
            source, factor, cap = (
                to_fixed_tuple(sources, 4),
                to_fixed_tuple(factors, 4),
                to_fixed_tuple(caps, 4),
            )
            for t in range(table.shape[1]):
                x, y, z = a[t], b[t], c[t]
                for k in range(4):
                    support = _less(table[source[k], t] * factor[k], cap[k])
                    x, y, z = _more(x, support), _more(y, _less(x, support)), _more(z, _less(y, support))
                a[t], b[t], c[t] = x, y, z


@kernel
def _less(x: Any, y: Any) -> Any:
    """`min`, without the care for NaN that keeps a loop from being vectorized."""
    return x if x < y else y


@kernel
def _more(x: Any, y: Any) -> Any:
    return x if x > y else y
