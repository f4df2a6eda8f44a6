"""How sure a figure is. Intervals and tests are over the units sampled: users, or whole samples of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from scipy import stats

from fuzzrec.arrays import Bools, Floats, Ints

LEVEL = 0.05
TIE = 1e-12
"""A difference below this comes from rounding alone."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and how far each unit pulls on it (the delta method).

    Differences keep the pulls unit by unit, which is what makes a test paired. For a plain mean
    the interval and p-value are exactly Student's.
    """

    value: float
    pulls: Floats
    units: Bools
    """Who has a part in it."""

    @classmethod
    def ratio(cls, totals: Floats, counts: Floats) -> "Estimate":
        """sum(totals) / sum(counts), from one of each per unit."""
        count = float(counts.sum()) or np.nan
        value = float(totals.sum()) / count
        return cls(value, (totals - value * counts) / count, counts > 0)

    @classmethod
    def mean(cls, estimates: Iterable["Estimate"]) -> "Estimate":
        first, *rest = estimates
        return sum(rest, first) * (1 / (len(rest) + 1))

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.pulls + other.pulls, self.units | other.units)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.pulls * factor, self.units)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    def root(self) -> "Estimate":
        root = self.value**0.5
        return Estimate(root, self.pulls / (2 * root or 1), self.units)

    @property
    def error(self) -> float:
        """The standard error. NaN with fewer than two units."""
        n = int(self.units.sum())
        return float(np.sqrt((self.pulls**2).sum() * n / (n - 1))) if n > 1 else np.nan

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        margin = self.error * float(stats.t.isf(level / 2, self.units.sum() - 1))
        return self.value - margin, self.value + margin

    @property
    def p(self) -> float:
        """Two-sided, against a true value of 0."""
        if not abs(self.value) > TIE or np.isnan(self.error):
            return 1.0
        if self.error < TIE:  # Two users who differ equally prove little, so this is the sign test.
            return float(0.5 ** (self.units.sum() - 1))
        return float(2 * stats.t.sf(abs(self.value) / self.error, self.units.sum() - 1))


def holm(p: Floats) -> Floats:
    """P-values that allow for all of them having been looked at (Holm, 1979).

    statsmodels has this too, but every comparison needs it, and with pandas that would add 150 MB to
    the smallest install for the sake of three lines.

    >>> holm(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def anova(y: Floats, level: Ints, covariate: Floats, factors: list[str]) -> pl.DataFrame:
    """A full factorial analysis of variance with one covariate.

    Each row of `y` belongs to one `level` of the first factor and has one covariate. Its other axes
    are the other factors, fully crossed. The effects are then orthogonal, so their sums of squares
    come from centered means, with no design matrix.

    statsmodels builds that matrix, with a column for each of the content study's 720 cells. For one
    metric and the paper's 100 users it took 15 s of CPU and 1.5 GB, against 0.01 s here. The tests
    hold this function to its results.
    """
    axes, cell = range(1, y.ndim), y[0].size
    _, level, sizes = np.unique(level, return_inverse=True, return_counts=True)
    means = np.stack([y[level == each].mean(axis=0) for each in range(len(sizes))])
    weights = sizes.reshape(-1, *[1] * len(axes))
    x_means = np.bincount(level, covariate) / sizes
    x, residuals = covariate - x_means[level], y - means[level]
    xx, xy = cell * (x @ x), x @ residuals.reshape(len(y), -1).sum(axis=1)
    explained = xy**2 / xx if xx else 0.0
    rows = []
    for effect in (e for order in range(y.ndim) for e in combinations(range(y.ndim), order + 1)):
        part = means
        for axis in range(y.ndim):
            mean = np.average(part, axis, sizes if axis == 0 else None, keepdims=True)
            part = part - mean if axis in effect else mean
        squares = (np.broadcast_to(part, means.shape) ** 2 * weights).sum()
        if effect == (0,) and xx:  # The covariate varies with no other effect.
            between = cell * sizes * (x_means - covariate.mean())
            squares += explained - (xy + between @ part.ravel()) ** 2 / (xx + between @ x_means)
        freedom = int(np.prod([means.shape[axis] - 1 for axis in effect]))
        rows.append((" x ".join(factors[axis] for axis in effect), freedom, float(squares)))
    rows.append((factors[-1], int(xx > 0), float(explained)))
    table = pl.DataFrame(rows, ["effect", "df", "sum_of_squares"], orient="row").filter(pl.col("df") > 0)
    error, freedom = (residuals**2).sum() - explained, y.size - means.size - int(xx > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        f = table["sum_of_squares"].to_numpy() / table["df"].to_numpy() / (error / freedom)
    return table.with_columns(f=f, p=stats.f.sf(f, table["df"].to_numpy(), freedom))
