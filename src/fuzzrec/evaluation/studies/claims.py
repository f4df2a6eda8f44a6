"""A paper's claims, and whether a run bears them out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.report import Report, Section, with_interval
from fuzzrec.evaluation.statistics import LEVEL, Estimate
from fuzzrec.models.base import Model

MARGIN = 0.02
"""Neither paper says how near "close" or "no loss" is. We take 2% of the figure."""


@dataclass(frozen=True, eq=False, repr=False)
class Study(Report):
    """`results` has a row per cell of the experiment."""

    claims: pl.DataFrame
    """`claim`, its `verdict`, and its weakest comparison with `difference`, `low` and `high`."""


class Check(NamedTuple):
    """A claim that a difference lies between two bounds; by default, that it is positive."""

    about: str
    difference: Estimate
    least: float = 0
    most: float = np.inf

    @property
    def room(self) -> float:
        """By how many standard errors the difference is inside the bounds."""
        inside = min(self.difference.value - self.least, self.most - self.difference.value)
        return inside / max(self.difference.error, 1e-12)


def verdict(checks: list[Check], level: float = LEVEL) -> str:
    """A claim holds if each of its intervals is within bounds, and fails if one is wholly outside.

    Among many intervals one strays by chance, so those that refute are widened by their number.
    """
    if all(c.least < (ends := c.difference.interval(level))[0] and ends[1] < c.most for c in checks):
        return "held"
    wide = [(check, *check.difference.interval(level / len(checks))) for check in checks]
    return "not held" if any(high <= c.least or low >= c.most for c, low, high in wide) else "unclear"


def judged(claims: Mapping[str, list[Check]], levels: Mapping[str, float] | None = None) -> pl.DataFrame:
    """`levels` are stricter ones, for claims whose comparison was picked from many."""
    rows = []
    for claim, checks in claims.items():
        level, weakest = (levels or {}).get(claim, LEVEL), min(checks, key=lambda check: check.room)
        ends = weakest.difference.interval(level)
        rows.append(
            (claim, verdict(checks, level), len(checks), weakest.about, weakest.difference.value, *ends)
        )
    names = ["claim", "verdict", "comparisons", "weakest", "difference", "low", "high"]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def opening(about: str, claims: pl.DataFrame, units: str) -> list[Section]:
    header = ["Claim", "Verdict", "Weakest comparison", "Difference (95% interval)"]
    rows = [
        [claim, result, weakest + f" (of {count})" * (count > 1), with_interval(*gap)]
        for claim, result, count, weakest, *gap in claims.rows()
    ]
    rule = (
        f"A claim held if the interval of every comparison behind it, paired over {units}, is on its side. "
        "It did not hold if one is wholly against it, after allowing for their number. "
        f'"Close" and "no loss" mean within {MARGIN:.0%} of the figure.'
    )
    return [
        Section("", about, brief=True),
        Section(
            "The paper's claims",
            rule,
            [header, *rows],
            brief=True,
            printed=[r[:2] + r[3:] for r in (header, *rows)],
        ),
    ]


def admit(data: Dataset, models: Mapping[str, Model], kind: str, taken: Collection[str]) -> None:
    """Refuse what a study cannot run."""
    if data.implicit or not len(data):
        raise FuzzrecError("The studies need ratings, and this data has none. Use evaluate instead.")
    for label, model in models.items():
        if model.kind != kind:
            raise FuzzrecError(f"This study takes {kind} models, and {label!r} is not one.")
        if label in taken:
            raise FuzzrecError(
                f"The study already runs {label!r}. Change a setting, or give it another label."
            )
