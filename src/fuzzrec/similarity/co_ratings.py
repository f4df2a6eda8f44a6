"""What a similarity between rows of ratings may ask for, and how each of those is worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.membership import liking
from fuzzrec.fuzzy.partition import Partition
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels.tracing import Per


def _field(name: str, per: Per) -> Any:
    return property(lambda self: self._read(name, per))


@dataclass(frozen=True)
class CoRatings:
    """What a similarity may know about one user `x` and all others `y`. By item, users and items swap.

    Some arrays have an entry per item that x and some y both rated. `sum` and `mean` reduce such an
    array to one entry per y, which is what the similarity returns.
    """

    scale: Scale
    size: int
    """How many items anyone has rated."""
    common: Floats
    """Per y: how many items both rated."""
    sum: Callable[[Floats], Floats]
    _read: Callable[[str, Per], Any]
    _weight: Callable[["CoRatings"], Floats] | None

    x = _field("rating", Per.X_RATING)
    y = _field("rating", Per.Y_RATING)
    deviation_x = _field("deviation", Per.X_RATING)
    deviation_y = _field("deviation", Per.Y_RATING)
    position_x = _field("position", Per.X_RATING)
    position_y = _field("position", Per.Y_RATING)
    """Where the rating lies among the sets of the model's partition."""
    rank_x = _field("rank_x", Per.CO_RATING)
    rank_y = _field("rank_y", Per.CO_RATING)
    """The rating's rank among the pair's common items, less their mean rank. Ties share a rank."""
    average = _field("mean", Per.COLUMN)
    """The common item's mean rating."""
    raters = _field("count", Per.COLUMN)
    """How many rated the common item."""
    likers = _field("likers", Per.COLUMN)
    others = _field("others", Per.COLUMN)
    """The shares of all users who rated the common item above the scale's middle, and not above it."""
    kept = _field("kept", Per.COLUMN)
    """The share of the common item's raters that sampling left."""
    rated_x = _field("count", Per.X)
    rated_y = _field("count", Per.Y)
    mean_x = _field("mean", Per.X)
    mean_y = _field("mean", Per.Y)
    std_x = _field("std", Per.X)
    std_y = _field("std", Per.Y)
    norm_x = _field("norm", Per.X)
    norm_y = _field("norm", Per.Y)
    """Of all that a user rated: the count, the mean, the standard deviation and the norm of the likings."""

    @property
    def weight(self) -> Floats:
        """The fuzzy weight under the model's partition, or 1 without one."""
        return np.ones_like(self.x) if self._weight is None else self._weight(self)

    def mean(self, values: Floats) -> Floats:
        return self.sum(values) / self.common


class Rated(NamedTuple):
    """Rows of ratings, and their deviations as shares of the scale's span."""

    ratings: Rows
    deviations: Rows

    def take(self, rows: Ints) -> "Rated":
        return Rated(self.ratings.take(rows), self.deviations.take(rows))


def of_ratings(name: str, rated: Rated, scale: Scale, partition: Partition | None) -> Floats:
    """Each entry's "rating", "deviation" or "position"."""
    if name != "position":
        return rated.ratings.value if name == "rating" else rated.deviations.value * scale.span
    if partition is None:
        raise FuzzrecError("Positions need a partition, and the model has none.")
    return partition.position(of_ratings(partition.over, rated, scale, None), scale)


def moments(group: Ints, ratings: Floats, size: int, scale: Scale) -> Floats:
    """For each of `size` users or items: its number of ratings, its sum of likings, and of their squares."""
    likings = liking(ratings.astype(float, copy=False), scale)
    return np.array([np.bincount(group, each, size) for each in (None, likings, likings**2)], float)


def of_moments(name: str, moments: Floats, scale: Scale) -> Floats:
    """The "count", "mean", "std" or "norm" of each one's ratings."""
    count, total, squares = moments
    mean = total / np.maximum(count, 1)
    variance = squares / np.maximum(count, 1) - mean**2
    spread = np.sqrt(np.where(variance > 1e-12, variance, 0))  # Less is what rounding leaves of 0.
    found = {
        "count": count,
        "mean": scale.low + mean * scale.span,
        "std": spread * scale.span,
        "norm": squares**0.5,
    }
    return np.asarray(found[name])
