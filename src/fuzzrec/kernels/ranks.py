"""Ranks among the columns that two rows have in common, for Spearman's correlation."""

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows, sorting
from fuzzrec.kernels.jit import kernel


def levels(row: Ints, rating: Floats, height: int) -> tuple[Ints, Ints]:
    """Numbers the distinct ratings upward, row after row: each entry's number, and each row's first."""
    order = sorting(row, rating)
    new = np.ones(len(row), bool)
    new[1:] = (np.diff(row[order]) != 0) | (np.diff(rating[order]) != 0)
    level = np.empty(len(row), np.int32)
    level[order] = np.cumsum(new) - 1
    return level, np.searchsorted(row[order][new], np.arange(height + 1))


@kernel
def common_ranks(query: Rows, order: Ints, index: Rows, level: Ints, first: Ints) -> tuple[Floats, Floats]:
    """For each co-rating, x's and y's rank among their common columns, less the mean rank. Ties share one.

    `order` sorts the query's entries by row and rating. `level` and `first` are the index's `levels`.
    """
    offset = np.zeros(len(order) + 1, np.int64)
    for entry, column in enumerate(query.column):
        offset[entry + 1] = offset[entry] + index.start[column + 1] - index.start[column]
    of_x, of_y = np.zeros(offset[-1], np.float32), np.empty(offset[-1], np.float32)
    seen, tally = np.zeros(len(first) - 1, np.float32), np.zeros(first[-1], np.float32)
    touched = np.empty(len(first), np.int32)
    for row in range(len(query.start) - 1):
        entries, size = order[query.start[row] : query.start[row + 1]], 0
        ratings, low = query.value[entries], 0
        # Twice a rank is the count of ratings below it, plus the count up to and including it, plus 1.
        while low < len(entries):
            high = np.searchsorted(ratings, ratings[low], side="right")
            for counting in (False, True, False):
                for entry in entries[low:high]:
                    start = index.start[query.column[entry]]
                    ranks, ys, steps = (
                        of_x[offset[entry] : offset[entry + 1]],
                        index.column[start:],
                        level[start:],
                    )
                    for t in range(len(ranks)):
                        y = np.uint32(ys[t])
                        if counting:
                            touched[size] = y
                            size += seen[y] == 0
                            seen[y] += 1
                            tally[np.uint32(steps[t])] += 1
                        else:
                            ranks[t] += seen[y]
            low = high
        for y in touched[:size]:
            below = np.float32(0)
            for at in range(first[y], first[y + 1]):
                tally[at], below = below + (tally[at] - seen[y]) / 2, below + tally[at]
        for entry in entries:
            start, at = index.start[query.column[entry]], offset[entry]
            xs, others, ys, steps = (
                of_x[at : offset[entry + 1]],
                of_y[at:],
                index.column[start:],
                level[start:],
            )
            for t in range(len(xs)):
                xs[t], others[t] = (xs[t] - seen[np.uint32(ys[t])]) / 2, tally[np.uint32(steps[t])]
        for y in touched[:size]:
            seen[y] = 0
            for at in range(first[y], first[y + 1]):
                tally[at] = 0
    return of_x, of_y
