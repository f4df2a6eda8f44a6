"""How far a value belongs to an item, and an item to what a user likes."""

from typing import Literal

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.fuzzy.scale import Scale

Membership = Literal["gaussian", "reciprocal", "crisp"]

LABELS = ("strongly disliked", "disliked", "indifferent", "liked", "strongly liked")
DISLIKED, LIKED = 0.375, 0.625
"""The degrees of liking beyond which "disliked" or "liked" fits better than "indifferent"."""

# A row per rating from 1 to 5, a column per label. Zenebe and Norcio print the last two rows.
_POSSIBILITIES = np.array(
    [
        [1, 0.55, 0.2, 0, 0],
        [0.5, 1, 0.5, 0.25, 0],
        [0.25, 0.5, 1, 0.5, 0.25],
        [0, 0.25, 0.5, 1, 0.5],
        [0, 0, 0.2, 0.55, 1],
    ]
)


def ranked(rank: Ints, length: Ints | int, membership: Membership = "gaussian", alpha: float = 1.2) -> Floats:
    """The membership of the value at `rank` (from 1) in a list: r / 2 ** sqrt(alpha * L * (r - 1)).

    Zenebe and Norcio (2009), eq. 1. Their alternatives are 1 / r and 1.

    >>> ranked(np.array([1, 2]), 2).round(3)
    array([1.   , 0.683])
    """
    if membership == "crisp":
        return np.ones(len(rank))
    if membership == "reciprocal":
        return 1 / rank
    memberships: Floats = np.exp2(-np.sqrt(alpha * length * (rank - 1))) * rank
    return memberships


def liking(ratings: Floats, scale: Scale) -> Floats:
    """How far each rating belongs to "liked": (r - min) / (max - min).

    Zenebe and Norcio (2009), eq. 2.

    >>> liking(np.array([1.0, 4.0]), Scale(1, 5))
    array([0.  , 0.75])
    """
    return (ratings - scale.low) / scale.span


def liked(likings: Floats) -> Floats:
    """Membership in the paper's set E: the degree of liking where it is above 0.5, else 0."""
    # The margin keeps the middle of a scale such as 0.1 to 0.7 out, whichever way it was rounded.
    return np.where(likings > 0.5 + 1e-9, likings, 0)


def engagement(totals: Floats) -> Floats:
    """How far a total of plays or purchases belongs to "liked": 1 - 0.5 / (1 + log2(1 + total)).

    Any event at all counts as liked, and the thousandth adds next to nothing. The curve has no
    fitted constant, so no held-out row can shape it.

    >>> engagement(np.array([1.0, 7.0]))
    array([0.75 , 0.875])
    """
    memberships: Floats = 1 - 0.5 / (1 + np.log2(1 + totals))
    return memberships


def possibilities(likings: Floats) -> Floats:
    """A row per degree of liking: how possible each of the five `LABELS` is.

    >>> possibilities(np.array([0.75]))
    array([[0.  , 0.25, 0.5 , 1.  , 0.5 ]])
    """
    return np.column_stack([np.interp(likings, np.linspace(0, 1, 5), column) for column in _POSSIBILITIES.T])


def label(liking: float) -> str:
    """The most possible of the five labels.

    >>> label(0.75)
    'liked'
    """
    return LABELS[int(possibilities(np.array([liking])).argmax())]


def nearness(numbers: Floats) -> Rows:
    """Each number as a triangular fuzzy set over a grid, so that near numbers overlap.

    A triangle reaches one typical spread to either side. Numbers that span orders of magnitude,
    as prices do, are compared by ratio.
    """
    steps = 4
    if len(numbers) == 0:
        return Rows.empty(0)
    positive = numbers[numbers > 0]
    if numbers.min() >= 0 and len(positive) and positive.max() > 20 * positive.min():
        numbers = np.log(np.maximum(numbers, positive.min() / 2))
    lower, middle, upper = np.quantile(numbers, [0.16, 0.5, 0.84])
    spread = (upper - lower) / 2 or np.ptp(numbers) or 1
    # Rounding leaves few distinct sets, and each distinct set is compared only once.
    position = np.round(np.clip((numbers - middle) / spread, -1e6, 1e6) * steps * 16) / 16
    cells = np.floor(position)[:, None] + np.arange(1 - steps, steps + 1)
    grades = (1 - np.abs(cells - position[:, None]) / steps).ravel()
    columns = np.unique(cells.ravel(), return_inverse=True)[1]
    return Rows.of_sizes(np.full(len(numbers), 2 * steps), columns, grades).where(grades > 0)
