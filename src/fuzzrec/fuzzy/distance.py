"""The fuzzy weight of two ratings: 1 less the distance between their membership vectors, from 0 to 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats


class Vectors(NamedTuple):
    """Two membership vectors in a partition. Each lies in at most two adjacent sets, and sums to 1."""

    a: tuple[Floats, Floats]
    """The memberships of the lower of the two values, in its own two sets."""
    b: tuple[Floats, Floats]
    """Those of the higher, in the same two sets."""
    rest: tuple[Floats, Floats]
    """Those of the higher, in any other sets."""

    @property
    def gaps(self) -> tuple[Floats, ...]:
        return self.a[0] - self.b[0], self.a[1] - self.b[1], *self.rest

    @property
    def overlap(self) -> Floats:
        overlap: Floats = np.minimum(self.a[0], self.b[0]) + np.minimum(self.a[1], self.b[1])
        return overlap


def _squares(*parts: Floats) -> Floats:
    return sum((part * part for part in parts[1:]), parts[0] * parts[0])


def _cosine(v: Vectors) -> Floats:
    dot = v.a[0] * v.b[0] + v.a[1] * v.b[1]
    return 1 - dot / np.sqrt(_squares(*v.a) * _squares(*v.b, *v.rest))


def _chebyshev(v: Vectors) -> Floats:
    a, b, c, d = v.gaps
    largest: Floats = np.maximum(np.maximum(abs(a), abs(b)), np.maximum(c, d))
    return largest


DISTANCES: dict[str, Callable[[Vectors], Floats]] = {
    "euclidean": lambda v: np.sqrt(_squares(*v.gaps) * 0.5),
    "manhattan": lambda v: 1 - v.overlap,
    "chebyshev": _chebyshev,
    "cosine": _cosine,
    "jaccard": lambda v: 1 - v.overlap / (2 - v.overlap),
}
"""Each is 1 between two different crisp sets. The first is that of Al-Shamri and Al-Ashwal (2014)."""


def fuzzy_weight(p: Floats, q: Floats, distance: str) -> Floats:
    """The weight of the values at two of `Partition.position`'s positions.

    >>> fuzzy_weight(np.array([0.5, 0.0]), np.array([1.5, 2.0]), "manhattan")
    array([0.5, 0. ])
    """
    # In order, so that swapping the two does not even change the rounding.
    low, high = np.where(p < q, p, q), np.where(p > q, p, q)
    share, own_share = low - np.floor(low), high - np.floor(high)
    apart, remainder = np.floor(high) - np.floor(low), 1 - own_share
    b = np.where(apart < 1, remainder, 0), np.maximum(1 - abs(high - np.floor(low) - 1), 0)
    rest = np.where(apart > 1, remainder, 0), np.where(apart < 1, 0, own_share)
    return 1 - DISTANCES[distance](Vectors((1 - share, share), b, rest))
