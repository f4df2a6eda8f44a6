"""How often and how lately a person has had an item, and how due it is. These speak only of items had."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fuzzrec.arrays import Floats, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.totals import DAY
from fuzzrec.explain.evidence import Evidence
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.training import Training
from fuzzrec.similarity.attributes import AttributeSimilarity

_UNITS = {"year": 365, "month": 30.4, "week": 7, "day": 1}


class Habits(NamedTuple):
    """A figure for each rating of a query."""

    liking: Floats
    times: Floats
    """In how many of the person's moments the item was."""
    share: Floats
    fading: Floats
    """`times`, with each moment counting 0.8 of the one after it."""
    lately: Floats
    """`times`, with a half-life of 60 days."""
    interval: Floats
    """The usual number of days from one time to the next, or 0 if that is not known."""
    due: Floats
    """Rises to 1 as the interval passes, and falls again from twice the interval, as the habit seems over."""


@dataclass(frozen=True)
class HabitsAt:
    now: float
    """The time of the latest event in training. A person's own later events move it on."""

    def __call__(self, query: Query) -> Habits:
        liking, history = liked(query.likings), query.purchases or query.history
        once, never = np.ones(len(liking)), np.zeros(len(liking))
        habits = Habits(liking, once, once, once, never, never, never)
        if history:
            events, entries = history.events, history.entries(query.ratings)
            times, fading = (
                _totals(entries, np.ones(len(entries)), once),
                _totals(entries, 0.8**events.value, once),
            )
            habits = habits._replace(
                times=times, share=times / (events.peaks() + 1)[query.ratings.row], fading=fading
            )
        if history and history.time is not None:
            now = np.maximum(events._replace(value=history.time).peaks(), self.now)
            age, first, last = (now[events.row] - history.time) / DAY, never.copy(), never + np.inf
            np.maximum.at(first, entries, age)
            np.minimum.at(last, entries, age)
            last[habits.times == 0] = 0
            interval = (first - last) / np.maximum(habits.times - 1, 1)
            waited = last / (interval + 1)
            due = np.minimum(waited, 1) * 2 / np.maximum(waited, 2) * (interval >= 1)
            habits = habits._replace(
                lately=_totals(entries, np.exp2(-age / 60), once), interval=interval, due=due
            )
        # Having had an item that they dislike is no reason to have it again.
        return Habits(*(figure * (liking > 0) for figure in habits))


def _totals(entries: Ints, values: Floats, like: Floats) -> Floats:
    return np.bincount(entries, values, len(like)).astype(float)


@dataclass(frozen=True, eq=False)
class Repeat(Signal):
    usual = (0.3, 0.3)
    plain = 0
    scope = ("had",)

    habits: HabitsAt
    figure: str
    """A field of `Habits`."""
    rates: Floats | None = None
    """A factor for each item."""

    def figures(self, query: Query) -> Floats:
        figures: Floats = getattr(query.once(self.habits), self.figure)
        return figures if self.rates is None else figures * self.rates[query.ratings.column]

    def add_to(self, values: Floats, query: Query) -> None:
        values[query.ratings.row, query.ratings.column] += self.figures(query).astype(np.float32)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        own, habits = targets[:, None] == query.ratings.column, query.once(self.habits)
        texts = [_habit(*pair) for pair in zip(own @ habits.times, own @ habits.interval, strict=True)]
        return Evidence("repeat", own * self.figures(query), texts, query.ratings.column)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return (
            self
            if self.rates is None
            else replace(self, rates=np.pad(self.rates, (0, len(data.items) - len(self.rates))))
        )


def fit(training: Training) -> Iterator[Repeat]:
    habits = HabitsAt(training.data.now)
    yield Repeat("is one that they like", habits, "liking")
    if training.data.ordered:
        yield Repeat("was in their latest orders", habits, "fading")
    if training.data.repeats:
        again = training.for_all_goals(_repeaters)
        yield Repeat("is one that they have had many times", habits, "times")
        yield Repeat("is in a large share of their orders", habits, "share")
        yield Repeat(
            "is one that others have again", habits, "liking", again / (training.data.item_counts + 5)
        )
    if training.data.repeats and training.data.has_clock:
        yield Repeat("is one that they had in the last months", habits, "lately")
        yield Repeat("is due again", habits, "due")


def _repeaters(training: Training) -> Floats:
    """By item, how many people have had it more than once."""
    job = partial(_repeaters_among, HabitsAt(training.data.now), len(training.data.items))
    return training.people.sum(job, "Counting repeats")


def _repeaters_among(habits: HabitsAt, width: int, people: Query) -> Floats:
    return _totals(people.ratings.column, (habits(people).times > 1) * 1.0, np.empty(width))


def _habit(times: float, days: float) -> str:
    """
    >>> _habit(5, 20), _habit(2, 20), _habit(1, 0)
    ('you order this about every 3 weeks', 'you have {done} this twice', 'you have {done} this before')
    """
    if times < 3 or days < 1:
        often = "before" if times < 2 else "twice" if times < 3 else f"{times:.0f} times"
        return "you have {done} this " + often
    unit, count = next(
        (unit, round(days / size))
        for unit, size in _UNITS.items()
        if days >= 1.7 * size or abs(days / size - 1) < 0.15 or size == 1
    )
    return f"you order this about every {unit if count == 1 else f'{count} {unit}s'}"
