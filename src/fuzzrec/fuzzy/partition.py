"""Fuzzy partitions of ratings, or of their deviations from a mean."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale


@dataclass(frozen=True)
class Partition:
    """Fuzzy sets that sum to 1 everywhere: each is full on its core, and fades linearly toward the next.

    A neighbor model takes one as its `partition`, to weigh how far two ratings agree.

    Args:
        cores: Two or more, rising and apart. Each is a point (for a triangle) or a `(from, to)` pair
            (for a trapezoid). They are written for ratings of 1 to 5, or deviations of -4 to 4, and are
            stretched to the scale in use.
        over: What the sets divide: the "rating" itself, or its "deviation" from the mean.

    >>> Partition([(1, 2), 3, (4, 5)], over="rating").memberships(np.array([2.5]), Scale(1, 5))
    array([[0.5, 0.5, 0. ]])
    """

    cores: Sequence[float | tuple[float, float]]
    over: Literal["rating", "deviation"] = "deviation"

    def __post_init__(self) -> None:
        if self.over not in ("rating", "deviation"):
            raise FuzzrecError(f"A partition is over 'rating' or 'deviation', not {self.over!r}.")
        try:
            steps = np.diff(np.asarray_chkfinite(self._edges))
        except (TypeError, ValueError):
            problem = f"A partition's cores are numbers or pairs of numbers, not {self.cores}."
            raise FuzzrecError(problem) from None
        plain = (np.asarray(core).tolist() for core in self.cores)
        object.__setattr__(self, "cores", tuple(tuple(c) if isinstance(c, list) else c for c in plain))
        if len(self.cores) < 2 or not ((steps[::2] >= 0).all() and (steps[1::2] > 0).all()):
            raise FuzzrecError(f"A partition needs two or more cores, rising and apart, not {self.cores}.")

    @classmethod
    def parse(cls, text: str) -> "Partition":
        """From its written form, as on the command line.

        >>> Partition.parse("deviation(-4..-1,0,1..4)") == Partition([(-4, -1), 0, (1, 4)])
        True
        """
        found = re.fullmatch(r"(\w+)\((.*)\)", text.strip().lower())
        over: Any = found and found[1]
        try:
            cores: Any = [
                tuple(map(float, core.split(".."))) for core in (found[2] if found else "").split(",")
            ]
        except ValueError:
            raise FuzzrecError(f"Write a partition like deviation(-4..-1,0,1..4), not {text!r}.") from None
        return cls([core[0] if len(core) == 1 else core for core in cores], over)

    def moved(self, step: float) -> Iterator["Partition"]:
        """Each partition that differs in one breakpoint by a step, down or up. Triangles stay triangles."""
        for place, core in enumerate(self.cores):
            for shift in np.kron(np.eye(np.size(core)), [[-step], [step]]):
                new: Any = np.round(core + shift, 6).squeeze()
                with suppress(FuzzrecError):  # The breakpoint has passed its neighbor.
                    yield Partition((*self.cores[:place], new, *self.cores[place + 1 :]), self.over)

    @property
    def _edges(self) -> Floats:
        return np.array([np.broadcast_to(core, 2) for core in self.cores], float).ravel()

    def position(self, values: Floats, scale: Scale) -> Floats:
        """Where each value lies among the sets: 1.25 is 0.75 in set 1 and 0.25 in set 2."""
        stretched = self._edges * scale.span / 4
        if self.over == "rating":
            stretched += scale.low - scale.span / 4
        position = np.zeros_like(values, np.result_type(values, np.float32))
        for end, start in stretched[1:-1].reshape(-1, 2).tolist():
            position += np.clip((values - end) / (start - end), 0, 1)
        return position

    def memberships(self, values: Floats, scale: Scale) -> Floats:
        """A row per value, a column per set."""
        distance = np.abs(self.position(values, scale)[:, None] - np.arange(len(self.cores)))
        memberships: Floats = np.maximum(1 - distance, 0)
        return memberships


PARTITIONS = {
    "rating": Partition((1, 5), "rating"),
    "rating-5-triangles": Partition((1, 2, 3, 4, 5), "rating"),
    "rating-3-sets": Partition(((1, 2), 3, (4, 5)), "rating"),
    "rating-2-sets": Partition(((1, 2), (3, 5)), "rating"),
    "deviation": Partition(((-4, -3.5), (-2.5, -1.5), (-0.5, 0.5), (1.5, 2.5), (3.5, 4))),
    "deviation-9-triangles": Partition(tuple(range(-4, 5))),
    "deviation-5-triangles": Partition((-4, -2, 0, 2, 4)),
    "deviation-3-trapezoids": Partition(((-4, -3), (-1, 1), (3, 4))),
    "deviation-narrow": Partition((-3, -1.5, 0, 1.5, 3)),
}
"""The eight that Al-Shamri and Al-Ashwal (2014) draw, and last the one that our defaults use."""
