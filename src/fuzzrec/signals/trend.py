"""What is selling now: each item's share of the latest events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Bools, Floats
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.history import History
from fuzzrec.ranking.query import Query
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.training import Training, everyone

FEWEST_EVENTS = 200
"""A half-life spans at least this many events, since fewer show no trend."""
FEWEST_RETURNING = 300
"""With this many users on both sides of a date, rules are learned there, else at each history's end."""
MOMENTS = 1.5
"""The half-life where there is no clock."""
_PERIODS = {"today": 1, "this week": 7, "this month": 31, "lately": np.inf}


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
        yield from (fast, slow, Trend("is selling faster than before", rise / 100, "on the rise"))
        if training.goal == "next" and not training.fixed and after_a_date(training.all_data) is None:
            now = selling_now(data, people)
            yield Untaught("is in demand", np.sqrt(now.shares / (now.shares.max() or 1)), now.text)
    elif training.goal == "next" and not training.fixed:
        # Steps cannot tell two users' events apart in time, but what ends many histories is likely recent.
        people = training.once(everyone)
        shares = _shares(people, lambda history: history.events.value / MOMENTS, len(training.data.items))
        yield Trend("is among people's latest items", shares, "popular lately")


def selling_now(data: Dataset, people: Query) -> Trend:
    """The trend by itself, under its own words. All-time popularity orders what has not sold for long."""
    now = trend("", data, people, 0.04)
    return Trend(now.text, now.shares + 0.02 * data.popularity / (data.popularity.sum() or 1), now.text)


def trend(name: str, data: Dataset, people: Query, share: float) -> Trend:
    """With a half-life as long as that share of the latest events took, so that it suits any pace."""
    assert people.history and people.history.time is not None  # noqa: PT018
    times, now = people.history.time, people.history.time.max(initial=0)
    window = min(max(share, FEWEST_EVENTS / max(len(times), 1)), 1)
    start = float(np.quantile(times, 1 - window)) if len(times) else now
    resumed, silence = _silence(times[times >= start])
    half_life = now - start - silence
    half_life = half_life or now - times.max(initial=-np.inf, where=times < now)
    period = next(words for words, days in _PERIODS.items() if half_life <= days * 86_400)
    text = f"{'selling fast' if data.verb == 'bought' else 'popular'} {period}"

    def halvings(history: History) -> Floats:
        assert history.time is not None
        found: Floats = (now - history.time - silence * (history.time < resumed)) / half_life
        return found

    return Trend(name, _shares(people, halvings, len(data.items)), text)


def _silence(times: Floats) -> tuple[float, float]:
    """The end and the length of a gap that takes up nearly all of these times, or else zeros.

    A few live events long after an export would otherwise make its last week as old as its first.
    """
    gaps = np.diff(times := np.unique(times))
    if len(gaps) < 2 or gaps.max() < max(0.8 * gaps.sum(), 14 * 86_400):
        return 0, 0
    return float(times[gaps.argmax() + 1]), float(gaps.max())


def _shares(people: Query, halvings: Callable[[History], Floats], width: int) -> Floats:
    """Each item's share of the likes, given how often each event's weight has halved."""
    totals = np.zeros(width)
    for part in people.parts():
        assert part.history
        entries = part.history.entries(part.ratings)
        weights = np.exp2(-halvings(part.history)) * liked(part.likings)[entries]
        totals += np.bincount(part.ratings.column[entries], weights, width)
    return (totals / (totals.sum() or 1)).astype(np.float32)
