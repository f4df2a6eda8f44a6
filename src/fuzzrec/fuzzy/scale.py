"""The range that ratings lie in."""

import math
from dataclasses import dataclass

from fuzzrec.arrays import Floats
from fuzzrec.errors import FuzzrecError

USUAL_SCALES = ((0, 1), (1, 5), (0.5, 5), (0, 5), (1, 10), (0, 10), (0, 100))


@dataclass(frozen=True)
class Scale:
    """The lowest and highest rating that a user can give. The lowest is not liked at all, the highest fully.

    Args:
        low: The lowest rating.
        high: The highest rating, which must be above `low`.

    >>> import fuzzrec
    >>> print(fuzzrec.read({"user": [1], "item": ["tea"], "rating": [4]}, scale=fuzzrec.Scale(0, 10)).scale)
    0 to 10
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.span) and self.span > 0):
            raise FuzzrecError(f"A scale runs from a lower number to a higher one, not from {self}.")

    @classmethod
    def holding(cls, ratings: Floats) -> "Scale":
        """The smallest usual scale that holds the ratings, else their range.

        >>> import numpy as np
        >>> print(Scale.holding(np.array([3.0, 5.0])))
        1 to 5
        """
        least, most = (float(ratings.min()), float(ratings.max())) if len(ratings) else (1.0, 5.0)
        for low, high in USUAL_SCALES:
            if low <= least and most <= high:
                return cls(low, high)
        return cls(least, most) if least < most else cls(min(least, 0), max(most, 0))

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return self.low + self.span / 2

    @property
    def like(self) -> float:
        """The rating that stands for a plain like: 4 on a scale of 1 to 5."""
        return self.low + 0.75 * self.span

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"
