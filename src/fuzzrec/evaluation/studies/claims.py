"""A paper's claims, and whether a run bears them out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from textwrap import fill, indent
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.report import Report, Section, ends, figure
from fuzzrec.evaluation.statistics import LEVEL, TIE, Estimate
from fuzzrec.models.base import Model

MARGIN = 0.02
"""Neither paper says how near "close" or "no loss" is. We take 2% of the figure."""


@dataclass(frozen=True, eq=False, repr=False)
class Study(Report):
    """`results` has a row per cell of the experiment."""

    claims: pl.DataFrame
    """A `Finding` for each `claim`, and the number of `comparisons` behind it."""


class Finding(NamedTuple):
    """A verdict, with all that it follows from."""

    verdict: str
    weakest: str
    """The comparison that decides, in words."""
    difference: float
    low: float
    high: float
    confidence: float
    """Of the interval from `low` to `high`."""
    first: float
    second: float
    least: float
    most: float


class Check(NamedTuple):
    """A claim that `first` minus `second` lies between two bounds; by default, that it is positive."""

    about: str
    first: Estimate
    second: Estimate
    least: float = 0.0
    most: float = np.inf

    @property
    def room(self) -> float:
        """By how many standard errors the difference is inside the bounds."""
        gap = self.first - self.second
        return min(gap.value - self.least, self.most - gap.value) / max(gap.error, TIE)

    def finding(self, level: float) -> Finding:
        """Held if the interval is within the bounds, and not held if it is outside. A tie is neither."""
        gap = self.first - self.second
        low, high = gap.interval(level)
        inside = min(low - self.least, self.most - high) > TIE
        outside = max(self.least - high, low - self.most) > TIE
        verdict = "held" if inside else "not held" if outside else "unclear"
        about = self.about + ", an exact tie" * (abs(gap.value) < TIE and gap.error < TIE)
        figures = self.first.value, self.second.value
        return Finding(verdict, about, gap.value, low, high, 1 - level, *figures, self.least, self.most)


def decided(checks: list[Check], level: float = LEVEL) -> Finding:
    """A claim stands or falls with its weakest comparison."""
    findings = []
    for check in sorted(checks, key=lambda check: check.room):
        found = check.finding(level)
        # Among many intervals one strays by chance, so one that refutes is widened by their number.
        findings.append(check.finding(level / len(checks)) if found.verdict == "not held" else found)
    return min(findings, key=lambda found: ["not held", "unclear", "held"].index(found.verdict))


def verdicts(claims: Mapping[str, list[Check]], levels: Mapping[str, float] | None = None) -> pl.DataFrame:
    """A row per claim. `levels` are stricter ones, for claims whose comparison was picked from many."""
    rows = [
        {"claim": claim, "verdict": found.verdict, "comparisons": len(checks)} | found._asdict()
        for claim, checks in claims.items()
        for found in [decided(checks, (levels or {}).get(claim, LEVEL))]
    ]
    return pl.DataFrame(rows).fill_nan(None).with_columns(pl.col("most").replace(np.inf, None))


def opening(about: str, claims: pl.DataFrame, units: str) -> list[Section]:
    header = ["Claim", "Verdict", "Comparison", "First", "Second"]
    header += ["Difference", "Interval", "Level", "Must be"]
    rows, printed = [], []
    for claim, verdict, count, weakest, gap, low, high, confidence, *figures, least, most in claims.rows():
        weakest += f" (the weakest of {count})" * (count > 1)
        first, second = map(figure, figures)
        gap, interval, level = figure(gap, "+.4f"), ends(low, high), f"{100 * confidence:.4g}%"
        bound = f"above {figure(least, '+.4f') if least else 0}" if most is None else f"within ±{most:.4f}"
        rows.append([claim, verdict, weakest, first, second, gap, interval, level, bound])
        printed += [f"  {claim}: {verdict}", indent(fill(weakest, 94), " " * 6)]
        printed += [f"      {first} minus {second} is {gap}; {level} interval {interval}; must be {bound}"]
    rule = (
        f"A claim held if its interval, paired over {units}, is wholly where it must be, and did not hold if "
        "it is wholly outside. Otherwise it is unclear. Of several comparisons the weakest decides, and "
        "before it can refute the claim its interval is widened for their number. "
        f'"Close" and "no loss" mean within {MARGIN:.0%} of the figure.'
    )
    table = Section("The paper's claims", rule, [header, *rows], brief=True, printed=printed)
    return [Section("", about, brief=True), table]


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
