"""What is selling now: each item's share of the latest events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.everyone import Everyone
from fuzzrec.ranking.history import History
from fuzzrec.ranking.query import Query
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.training import Training

FEWEST_EVENTS = 200
"""A half-life spans at least this many events, since fewer show no trend."""
FEWEST_RETURNING = 300
"""With this many users on both sides of a date, rules are learned there, else at each history's end."""
MOMENTS = 1.5
"""The half-life where there is no clock."""
_PERIODS = {"today": 1, "this week": 7, "this month": 31, "lately": np.inf}

Halvings = Callable[[History], Floats]


@dataclass(frozen=True, eq=False)
class Trend(Popularity):
    usual = (0.1, 0.1)
    kind = "trend"

    text: str = ""

    def texts(self, shares: Floats) -> list[str]:
        return [self.text] * len(shares)


@dataclass(frozen=True, eq=False)
class Untaught(Trend):
    """A list is for today, but the ends of histories, long past, cannot teach what today's trend is worth."""

    usual = (0.0, 0.0)
    plain = 0
    leads = (0.22,) * 4


def after_a_date(data: Dataset) -> Bools | None:
    """Marks the latest events by the clock, if enough of their users also came before them."""
    if (time := data.log.time) is None or not data.has_clock:
        return None
    later: Bools = time > np.quantile(time, 0.87)
    sides = (np.bincount(data.log.user[side], minlength=len(data.users)) for side in (later, ~later))
    return later if np.count_nonzero(np.minimum(*sides)) >= FEWEST_RETURNING else None


class Trends(NamedTuple):
    fast: Trend
    slow: Trend
    now: Trend
    """The trend by itself, under its own words. All-time popularity orders what has not sold for long."""

    @classmethod
    def of(cls, data: Dataset) -> "Trends":
        fast, slow, now = latest(data, (0.02, 0.08, 0.04))
        shares = now.shares + 0.02 * data.popularity / (data.popularity.sum() or 1)
        names = replace(fast, name="is selling now"), replace(slow, name="has been selling lately")
        return cls(*names, replace(now, shares=shares))


class Fading(NamedTuple):
    """How an event's weight halves as it ages. A long `silence` that ended at `resumed` does not count."""

    now: float
    half_life: float
    resumed: float
    silence: float

    @classmethod
    def of(cls, times: Floats, share: float) -> "Fading":
        """With a half-life as long as that share of the latest events took, so that it suits any pace."""
        now, window = times.max(initial=0), min(max(share, FEWEST_EVENTS / max(len(times), 1)), 1)
        start = float(np.quantile(times, 1 - window)) if len(times) else now
        resumed, silence = _silence(times[times >= start])
        return cls(
            now,
            (now - start - silence) or now - times.max(initial=-np.inf, where=times < now),
            resumed,
            silence,
        )

    def halvings(self, history: History) -> Floats:
        assert history.time is not None
        age = self.now - history.time - self.silence * (history.time < self.resumed)
        halvings: Floats = np.maximum(age, 0) / self.half_life
        return halvings


def fit(training: Training) -> Iterator[Trend]:
    data = training.data
    if training.goal != "overall" and data.has_clock:
        fast, slow, now = training.for_all_goals(trends)
        floor = np.float32(0.2 / len(data.items))
        # Most items sell steadily. Rules would read far too much into the noise of their ratios around 1.
        rise = np.maximum(fast.shares / (slow.shares + floor) - 1, 0)
        yield from (fast, slow, Trend("is selling faster than before", rise / 100, "on the rise"))
        if (
            training.goal == "next"
            and not training.fixed
            and after_a_date(training.all_data.sample()) is None
        ):
            yield Untaught("is in demand", np.sqrt(now.shares / (now.shares.max() or 1)), now.text)
    elif (
        training.goal == "next"
        and not training.fixed
        and training.wants(name := "is among people's latest items")
    ):
        # Steps cannot tell two users' events apart in time, but what ends many histories is likely recent.
        yield Trend(name, _shares(data, [_by_moments])[0], "popular lately")


def trends(training: Training) -> Trends:
    return Trends.of(training.data)


def latest(data: Dataset, shares: Sequence[float]) -> list[Trend]:
    """A trend for each share of the latest events, named by its words."""
    fadings, found = _fadings(data, shares), []
    for fading, own in zip(fadings, _shares(data, [each.halvings for each in fadings]), strict=True):
        period = next(words for words, days in _PERIODS.items() if fading.half_life <= days * 86_400)
        found.append(
            Trend(text := f"{'selling fast' if data.verb == 'bought' else 'popular'} {period}", own, text)
        )
    return found


def _fadings(data: Dataset, shares: Sequence[float]) -> list[Fading]:
    history = Query.everyone(some := data.sample()).history
    assert history and history.time is not None  # noqa: PT018
    # A sample may lack the very latest events.
    times = history.time if len(some.held) == len(data.held) else np.append(history.time, data.now)
    return [Fading.of(times, share) for share in shares]


def _silence(times: Floats) -> tuple[float, float]:
    """The end and the length of a gap that takes up nearly all of these times, or else zeros.

    A few live events long after an export would otherwise make its last week as old as its first.
    """
    gaps = np.diff(times := np.unique(times))
    if len(gaps) < 2 or gaps.max() < max(0.8 * gaps.sum(), 14 * 86_400):
        return 0, 0
    return float(times[gaps.argmax() + 1]), float(gaps.max())


def _by_moments(history: History) -> Floats:
    return history.events.value / MOMENTS


def _shares(data: Dataset, halvings: Sequence[Halvings]) -> Floats:
    """For each way to count how often an event's weight has halved, the items' shares of the likes."""
    totals = Everyone(data).partitions.sum(partial(_totals, halvings, len(data.items)), "Finding trends")
    return np.array([own / (own.sum() or 1) for own in totals], np.float32)


def _totals(halvings: Sequence[Halvings], width: int, people: Query) -> Floats:
    assert people.history
    entries = people.history.entries(people.ratings)
    item, likes = people.ratings.column[entries], liked(people.likings)[entries]
    return np.array([np.bincount(item, np.exp2(-each(people.history)) * likes, width) for each in halvings])
