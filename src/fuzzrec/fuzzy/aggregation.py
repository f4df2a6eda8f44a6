"""How a candidate's similarities to the rated items become one score (Zenebe and Norcio, 2009)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fuzzrec.arrays import Floats


@dataclass(frozen=True)
class Aggregation:
    """Each rated item gives a candidate some support, and a rule pools it.

    Similarities have a row per candidate and a column per rated item; likings, an entry per rated item.
    """

    support: Callable[[Floats, Floats], Floats]
    rule: Literal["sum", "max", "min", "ordered"]
    weights: Callable[[int], Floats] = np.ones
    """For the ordered rule: the weights of n supports, from the largest down."""
    deciding: int = 0
    """If the score is the mean of the largest one, two or three supports, how many. That is much quicker."""

    @property
    def liked_only(self) -> bool:
        """Over liked items alone, min-max could never fall below 0.5."""
        return self.rule != "min"

    def scores(self, similarities: Floats, likings: Floats) -> Floats:
        support = self.support(similarities, likings)
        if self.rule == "ordered":
            support = np.sort(support, axis=1) * self.weights(len(likings))[::-1].astype(support.dtype)
        scores: Floats = {"max": np.max, "min": np.min}.get(self.rule, np.sum)(support, axis=1)
        return scores

    def parts(self, similarities: Floats, likings: Floats) -> Floats:
        """What each rated item adds to each score. Under max and min, one item decides it all."""
        support = self.support(similarities, likings)
        weights = self.weights(len(likings))
        if self.rule in ("max", "min"):
            weights = np.eye(1, len(likings))[0]
        order = np.argsort(support if self.rule == "min" else -support, axis=1, kind="stable")
        parts: Floats = support * weights[np.argsort(order, axis=1)]
        return parts


def _quantifier(start: float, full: float) -> Callable[[int], Floats]:
    """Yager's weights Q(i / n) - Q((i - 1) / n), for a Q that ramps from `start` to `full`."""
    return lambda n: np.diff(np.interp(np.arange(n + 1) / n, [start, full], [0, 1]))


def _best_three(n: int) -> Floats:
    return (np.arange(n) < 3) / min(n, 3)


QUANTIFIERS: dict[str, Callable[[int], Floats]] = {
    "all": lambda n: np.eye(n)[-1],
    "most": _quantifier(0.3, 0.8),
}


def consensus(degrees: Floats, quantifier: str) -> Floats:
    """Each person's (column's) part in how far "all" or "most" of them want each item (row).

    A row adds up to Yager's ordered weighted average of its degrees, but to no more than twice the lowest,
    so that no majority can outvote a dislike.

    >>> consensus(np.array([[0.9, 0.8, 0.7], [1, 1, 0.1]]), "most").sum(axis=1).round(2)
    array([0.78, 0.2 ])
    """
    parts = Aggregation(np.multiply, "ordered", QUANTIFIERS[quantifier]).parts(
        degrees, np.ones(degrees.shape[1])
    )
    capped: Floats = parts * np.minimum(1, 2 * degrees.min(axis=1) / parts.sum(axis=1))[:, None]
    return capped


AGGREGATIONS = {
    "weighted-sum": Aggregation(np.multiply, "sum"),  # eq. 8
    "max-min": Aggregation(np.minimum, "max", deciding=1),  # eq. 9
    "max-product": Aggregation(np.multiply, "max", deciding=1),  # R4
    "min-max": Aggregation(lambda similarity, liking: np.maximum(1 - similarity, liking), "min"),  # R3
    "most": Aggregation(np.minimum, "ordered", QUANTIFIERS["most"]),
    "at-least-half": Aggregation(np.minimum, "ordered", _quantifier(0, 0.5)),
    "several": Aggregation(np.minimum, "ordered", _best_three, deciding=3),
}
