"""How similar two fuzzy sets are. Equations are those of Zenebe and Norcio (2009)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats


class Sizes(NamedTuple):
    """Of fuzzy sets `x`: sum(x), sum(x ** 2) and max(x)."""

    total: Floats
    square: Floats
    peak: Floats


@dataclass(frozen=True)
class SetPairs:
    """What a similarity may know about many pairs of fuzzy sets `a` and `b`. The arrays broadcast."""

    intersection: Floats
    """sum(min(a, b))"""
    dot: Floats
    """sum(a * b)"""
    a: Sizes
    b: Sizes
    vocabulary: int
    """How many values the attribute has in the whole catalog."""

    @property
    def union(self) -> Floats:
        """sum(max(a, b))"""
        return self.a.total + self.b.total - self.intersection

    @property
    def distance(self) -> Floats:
        """Euclidean."""
        # The root would turn the rounding left between equal sets into a visible distance.
        squared = np.round(self.a.square + self.b.square - 2 * self.dot, 12)
        distance: Floats = np.sqrt(np.maximum(squared, 0))
        return distance


SetSimilarity = Callable[[SetPairs], Floats]


def jaccard(pairs: SetPairs) -> Floats:
    """sum(min(a, b)) / sum(max(a, b)), eq. 3."""
    return pairs.intersection / pairs.union


def cosine(pairs: SetPairs) -> Floats:
    """a . b / (norm(a) * norm(b)), eq. 4."""
    similarity: Floats = pairs.dot / np.sqrt(pairs.a.square * pairs.b.square)
    return similarity


def proximity(pairs: SetPairs) -> Floats:
    """1 - distance / sum(max(a, b)): eq. 5 in the form that gives the paper's worked number."""
    return 1 - pairs.distance / pairs.union


def proximity_printed(pairs: SetPairs) -> Floats:
    """1 - distance / max(max(a, b)): eq. 5 as printed, which can be negative."""
    similarity: Floats = 1 - pairs.distance / np.maximum(pairs.a.peak, pairs.b.peak)
    return similarity


def correlation(pairs: SetPairs) -> Floats:
    """1 - 2 * distance ** 2 / (Z(a) + Z(b)), with Z(x) = sum((2x - 1) ** 2) over the vocabulary; eq. 6."""
    z = sum(4 * (x.square - x.total) + pairs.vocabulary for x in (pairs.a, pairs.b))
    similarity: Floats = 1 - 2 * pairs.distance**2 / np.maximum(z, 1e-12)
    return similarity


SIMILARITIES: dict[str, SetSimilarity] = {
    "jaccard": jaccard,
    "cosine": cosine,
    "proximity": proximity,
    "proximity-printed": proximity_printed,
    "correlation": correlation,
}

ZERO_WHEN_DISJOINT = (jaccard, cosine)
"""Similarities for which pairs that share no value need not be looked at."""
