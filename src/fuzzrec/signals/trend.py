"""What is selling now: each item's share of the latest events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.query import Query
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.training import Training, everyone

FEWEST_EVENTS = 200
"""A half-life spans at least this many events, since fewer show no trend."""
_PERIODS = {"today": 1, "this week": 7, "this month": 31, "lately": np.inf}


@dataclass(frozen=True, eq=False)
class Trend(Popularity):
    usual = (0.1, 0.1)
    kind = "trend"

    text: str = ""

    def texts(self, shares: Floats) -> list[str]:
        return [self.text] * len(shares)


def fit(training: Training) -> Iterator[Trend]:
    if training.goal != "overall" and training.data.has_clock:
        data, people = training.data, training.once(everyone)
        fast, slow = (
            trend(name, data, people, share)
            for name, share in (("is selling now", 0.02), ("has been selling lately", 0.08))
        )
        floor = np.float32(0.2 / len(data.items))
        # Most items sell steadily. Rules would read far too much into the noise of their ratios around 1.
        rise = np.maximum(fast.shares / (slow.shares + floor) - 1, 0)
        for each in (fast, slow):
            yield Trend(each.name, each.shares, training.appeal, each.text)
        yield Trend("is selling faster than before", rise / 100, training.appeal, "on the rise")


def selling_now(data: Dataset, people: Query) -> Trend:
    """The trend by itself, under its own words. All-time popularity orders what has not sold for long."""
    now = trend("", data, people, 0.04)
    return Trend(now.text, now.shares + 0.02 * data.popularity / (data.popularity.sum() or 1), None, now.text)


def trend(name: str, data: Dataset, people: Query, share: float) -> Trend:
    """With a half-life as long as that share of the latest events took, so that it suits any pace."""
    assert people.history and people.history.time is not None  # noqa: PT018
    entries, age = (
        people.history.entries(people.ratings),
        people.history.time.max(initial=0) - people.history.time,
    )
    window = min(max(share, FEWEST_EVENTS / max(len(age), 1)), 1)
    half_life = float(np.quantile(age, window)) if len(age) else 0
    half_life = half_life or age[age > 0].min(initial=np.inf)
    weights = np.exp2(-age / half_life) * liked(people.likings)[entries]
    totals = np.bincount(people.ratings.column[entries], weights, len(data.items))
    period = next(words for words, days in _PERIODS.items() if half_life <= days * 86_400)
    text = f"{'selling fast' if data.implicit else 'popular'} {period}"
    return Trend(name, (totals / (totals.sum() or 1)).astype(np.float32), None, text)
