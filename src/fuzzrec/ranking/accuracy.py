"""What a list is worth. Reports and a model's own validation both use this."""

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows


def top_quarter(likings: Floats) -> Bools:
    """The crisp sense of "liked": 4 or more of 5, whichever way it was rounded."""
    return likings > 0.75 - 1e-6


def cells(row: Ints, item: Ints) -> Ints:
    """One number for each pair of a person and an item. An unknown item, at -1, matches no known one."""
    return (row.astype(np.int64) << 32) + item


def among(asked: Ints, ordered: Ints) -> Bools:
    """Which of the numbers asked about are in a sorted array."""
    found: Bools = np.searchsorted(ordered, asked, "right") > np.searchsorted(ordered, asked)
    return found


def f1(hits: Floats, length: Ints | int, relevant: Ints) -> Floats:
    """The harmonic mean of precision (hits / length) and recall (hits / relevant)."""
    return 2 * hits / (length + relevant)


def accuracy(lists: Rows, wanted: Rows, n: int) -> dict[str, Floats]:
    """Each list's figures, given a sorted row of the items that it should have found."""
    row, relevant = lists.row, np.maximum(wanted.sizes, 1)
    hit = among(cells(row, lists.column), cells(wanted.row, wanted.column)).astype(float)
    rank, discount = np.arange(len(row)) - lists.start[row], 1 / np.log2(np.arange(n) + 2)
    found = lists.sums(hit)
    return {
        "ndcg": lists.sums(hit * discount[rank]) / np.cumsum(discount)[np.minimum(relevant, n) - 1],
        "precision": found / n,
        "recall": found / relevant,
        "f1": f1(found, n, relevant),
        "mrr": lists._replace(value=hit / (rank + 1)).peaks(),
        "hit_rate": np.minimum(found, 1),
    }
