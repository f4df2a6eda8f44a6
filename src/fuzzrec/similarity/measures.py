"""The similarities between two users' ratings, or two items'. Each is written as a user's own would be.

Products are bracketed so that x and y round alike, which lets a search compute each pair once.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.fuzzy.distance import fuzzy_weight
from fuzzrec.fuzzy.partition import Partition
from fuzzrec.kernels.neighbors import NOISE
from fuzzrec.similarity.co_ratings import CoRatings

RatingSimilarity = Callable[[CoRatings], Floats]

COMPARISONS = 1000
"""Co-ratings per rating. MovieLens 1M has some 800 between its users, and 500 between its items."""
TABLE = (0.8, 0.4, 0, -0.4, -0.8)


def pearson(both: CoRatings) -> Floats:
    """The cosine of the deviations from the model's center."""
    return _cosine(both, both.deviation_x, both.deviation_y)


def cosine(both: CoRatings) -> Floats:
    """The cosine of the ratings themselves."""
    return _cosine(both, both.x, both.y)


def constrained_pearson(both: CoRatings) -> Floats:
    """The cosine of the ratings less the scale's middle. Shardanand and Maes (1995)."""
    return _cosine(both, both.x - both.scale.middle, both.y - both.scale.middle)


def adjusted_cosine(both: CoRatings) -> Floats:
    """The cosine of the ratings less each item's mean, or by item each user's. Sarwar et al. (2001)."""
    return _cosine(both, both.x - both.average, both.y - both.average)


def spearman(both: CoRatings) -> Floats:
    """Pearson's correlation of the ranks among the common items."""
    return _cosine(both, both.rank_x, both.rank_y)


def liking(both: CoRatings, share: Floats | float = 1) -> Floats:
    """The cosine of two whole fuzzy sets of likings, in which an unrated item is 0."""
    low, span = both.scale.low, both.scale.span
    # Without `kept`, those who were drawn for an item that everybody has would crowd out the true neighbors.
    products = both.weight * ((both.x - low) * (both.y - low) * (both.kept * share))
    similarity: Floats = both.sum(products) / (both.norm_x * both.norm_y * span**2)
    return similarity


def resource_allocation(both: CoRatings) -> Floats:
    """`liking`, with each common item counting 1 over its number of raters."""
    return liking(both, 1 / both.raters)


def mean_weight(both: CoRatings) -> Floats:
    """The mean fuzzy weight. Al-Shamri and Al-Ashwal (2014)."""
    return _beyond_noise(both.mean(both.weight))


def difference(both: CoRatings, table: Sequence[float] = TABLE) -> Floats:
    """The mean worth, by a table, of the gaps between the ratings. Bobadilla et al. (2011)."""
    # In shares of the span, so that equal means round alike, and so tie, on every scale.
    gaps = abs(both.x - both.y) / both.scale.span
    return _beyond_noise(both.mean(np.interp(gaps, np.linspace(0, 1, len(table)), table)))


def jaccard(both: CoRatings) -> Floats:
    """The common items' share of those that either rated."""
    return both.sum(both.weight) / _union(both)


def msd(both: CoRatings) -> Floats:
    """1 less the mean squared difference, on a scale of 0 to 1."""
    return _beyond_noise(both.mean(_closeness(both)))


def jmsd(both: CoRatings) -> Floats:
    """Jaccard times MSD. Bobadilla, Serradilla and Bernal (2010)."""
    return both.common / _union(both) * msd(both)


def cjmsd(both: CoRatings) -> Floats:
    """JMSD times the share of all items that y rated and x did not. Bobadilla et al. (2012)."""
    coverage: Floats = (both.rated_y - both.common) / both.size
    return coverage * jmsd(both)


def pip(both: CoRatings) -> Floats:
    """The sum of proximity * impact * popularity. Ahn (2008)."""
    x, y = both.x - both.scale.middle, both.y - both.scale.middle
    disagree, gap, strength = x * y < 0, abs(x - y), (abs(x) + 1) * (abs(y) + 1)
    proximity = (2 * both.scale.span + 1 - np.where(disagree, 2 * gap, gap)) ** 2
    impact = np.where(disagree, 1 / strength, strength)
    x, y = both.x - both.average, both.y - both.average
    popularity = 1 + np.where(x * y > 0, ((x + y) * 0.5) ** 2, 0)
    return both.sum(both.weight * proximity * impact * popularity)


def singularities(both: CoRatings) -> Floats:
    """MSD with rare opinions counting more, averaged over the items that both, one and neither like.

    Bobadilla, Ortega and Hernando (2012).
    """
    x, y = both.x > both.scale.middle, both.y > both.scale.middle
    positive, negative = 1 - both.likers, 1 - both.others
    term = _closeness(both) * (np.where(x, positive, negative) * np.where(y, positive, negative))
    groups = x & y, x ^ y, ~(x | y)
    a, b, c = (both.sum(np.where(each, term, 0)) / np.maximum(both.sum(each), 1) for each in groups)
    return _beyond_noise((a + b + c) / 3)


def nhsm(both: CoRatings) -> Floats:
    """The sum of proximity * significance * singularity, times an overlap and a likeness of rating habits.

    Liu et al. (2014).
    """
    x, y, middle = both.x, both.y, both.scale.middle
    # Each factor is 1 / (1 + exp(...)), so their product takes one division.
    exponents = abs(x - y), -abs((x - middle) * (y - middle)), abs((x + y) * 0.5 - both.average)
    proximity, significance, singularity = (1 + np.exp(exponent) for exponent in exponents)
    pss = both.sum(both.weight / (proximity * significance * singularity))
    habits = 1 / (1 + np.exp(abs((both.mean_x - both.mean_y) * (both.std_x - both.std_y))))
    similarity: Floats = pss * both.common / (both.rated_x * both.rated_y) * habits
    return similarity


MEASURES: dict[str, RatingSimilarity] = {
    function.__name__.replace("_", "-"): function
    for function in (
        *(pearson, cosine, constrained_pearson, adjusted_cosine, spearman, liking, resource_allocation),
        *(mean_weight, difference, jaccard, msd, jmsd, cjmsd, pip, singularities, nhsm),
    )
}
WEIGHTS = ("mean-weight", "difference")
"""These are means of a weight themselves, so no other is added to them."""


def _cosine(both: CoRatings, a: Floats, b: Floats) -> Floats:
    return _beyond_noise(both.sum(both.weight * (a * b)) / np.sqrt(both.sum(a * a) * both.sum(b * b)))


def _closeness(both: CoRatings) -> Floats:
    closeness: Floats = both.weight * (1 - (both.x - both.y) ** 2 * both.scale.span**-2)
    return closeness


def _union(both: CoRatings) -> Floats:
    union: Floats = both.rated_x + both.rated_y - both.common
    return union


def _beyond_noise(similarity: Floats) -> Floats:
    return np.where(similarity > NOISE, similarity, 0)


class Measure(NamedTuple):
    """A similarity with all that shapes it. The fields are the neighbor models' settings."""

    similarity: str | RatingSimilarity
    partition: Partition | None
    weighting: str = "factor"
    min_overlap: int = 1
    shrinkage: float = 0
    power: float = 1
    table: tuple[float, ...] = TABLE
    comparisons: int | None = COMPARISONS
    distance: str = "euclidean"

    @property
    def uses_deviations(self) -> bool:
        by_deviation = self.partition is not None and self.partition.over == "deviation"
        return by_deviation or self.similarity == "pearson" or callable(self.similarity)

    @property
    def symmetric(self) -> bool:
        return isinstance(self.similarity, str) and self.similarity != "cjmsd"

    def weight(self, both: CoRatings) -> Floats:
        return fuzzy_weight(both.position_x, both.position_y, self.distance)

    def plain(self, both: CoRatings) -> Floats:
        """The weighted similarity. A user's own function decides for itself where the weight goes."""
        if callable(self.similarity):
            return self.similarity(both)
        function = MEASURES[self.similarity]
        function = partial(difference, table=self.table) if function is difference else function
        if self.partition is None or self.weighting == "numerator" or self.similarity in WEIGHTS:
            return function(both)
        return function(replace(both, _weight=None)) * both.mean(both.weight) ** 2

    def finished(self, similarity: Floats, common: Floats) -> Floats:
        """After `shrinkage`, `power` and `min_overlap`, and 0 unless it is positive and finite."""
        powered = (similarity * (common / (common + self.shrinkage))) ** self.power
        return np.where((common >= self.min_overlap) & (similarity > 0) & (powered < np.inf), powered, 0)
