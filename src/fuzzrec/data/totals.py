"""What is known of all the events together. Each function measures one partition, and its results add up.

A data set on disk is measured by all of them in one pass, and a model file keeps the sums under their names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fuzzrec.arrays import Floats, Ints
from fuzzrec.fuzzy.membership import liked, liking

if TYPE_CHECKING:
    from fuzzrec.data.dataset import Dataset

Measure = TypeVar("Measure", bound=Callable[["Dataset"], Any])
ALL: list[Callable[["Dataset"], Any]] = []
MOST_VALUES = 10_000
DAY = 86_400
TICKS = (DAY, 60, 1)
"""In seconds, how coarsely an export may give its times."""


def _total(measure: Measure) -> Measure:
    ALL.append(measure)
    return measure


@dataclass(frozen=True)
class Span:
    """The least and the largest of some numbers, or neither."""

    ends: Floats

    @classmethod
    def of(cls, values: Floats | None) -> "Span":
        if values is None or not len(values) or np.isnan(least := np.fmin.reduce(values)):
            return cls(np.empty(0))
        return cls(np.array([least, np.fmax.reduce(values)]))

    def __add__(self, other: "Span") -> "Span":
        return Span.of(np.append(self.ends, other.ends))

    @property
    def varies(self) -> bool:
        return len(self.ends) > 0 and bool(self.ends[0] < self.ends[1])


@dataclass(frozen=True)
class Tally:
    """Distinct values in rising order, and how often each occurs."""

    values: NDArray[Any]
    counts: Ints

    @classmethod
    def of(cls, values: Floats | Ints) -> "Tally":
        return cls(*np.unique(values, return_counts=True))

    def __add__(self, other: "Tally") -> "Tally":
        values, place = np.unique(np.append(self.values, other.values), return_inverse=True)
        return Tally(values, np.bincount(place, np.append(self.counts, other.counts)).astype(int))


def rating_span(data: "Dataset") -> Span:
    """It has a pass of its own, since the others need the scale that follows from it."""
    return Span.of(data.rating)


@_total
def ratings(data: "Dataset") -> int:
    return len(data.pairs)


@_total
def pairs_had(data: "Dataset") -> int:
    return len(data.merged)


@_total
def positive_events(data: "Dataset") -> int:
    return int((data.log.worth > 0).sum())


@_total
def repeats(data: "Dataset") -> int:
    positive = data.log.worth > 0
    return int(positive.sum() - np.count_nonzero(np.bincount(data.log.latest[positive])))


@_total
def returns(data: "Dataset") -> int:
    return 0 if data.log.count is None else int((data.log.count < 0).sum())


@_total
def named_baskets(data: "Dataset") -> int:
    if data.log.basket is None:
        return 0
    return int(np.count_nonzero(np.bincount(data.log.baskets[data.log.basket >= 0])))


@_total
def baskets(data: "Dataset") -> int:
    """Ratings that were given in one second are no basket."""
    grouped = data.implicit or data.log.names & {"basket", "step"}
    return int(data.log.baskets.max(initial=-1)) + 1 if grouped else len(data.log)


@_total
def active_users(data: "Dataset") -> int:
    present = np.zeros(len(data.users), bool)
    present[data.log.user] = True
    return int(present.sum())


@_total
def times(data: "Dataset") -> Span:
    return Span.of(data.log.time)


@_total
def days(data: "Dataset") -> Tally:
    """Since 1970. Times that cannot be dates are clipped, or each might be a day of its own."""
    return Tally.of(np.empty(0) if data.log.time is None else np.floor(data.log.time.clip(-2e9, 1e11) / DAY))


@_total
def times_between_ticks(data: "Dataset") -> Ints:
    """For each of `TICKS`, how many times are no multiple of it."""
    return np.array([0 if data.log.time is None else np.count_nonzero(data.log.time % t) for t in TICKS])


@_total
def steps(data: "Dataset") -> Span:
    return Span.of(data.log.step)


@_total
def rating_values(data: "Dataset") -> Tally:
    """Ratings that are nearly all different are rounded to a ten-thousandth of the scale."""
    tally, step = Tally.of(data.rating), data.scale.span / MOST_VALUES
    return tally if len(tally.values) <= MOST_VALUES else Tally.of(np.round(data.rating / step) * step)


@_total
def history_lengths(data: "Dataset") -> Tally:
    """Of each user's number of ratings."""
    return Tally.of(data.by_user.sizes)


@_total
def kinds(data: "Dataset") -> Tally:
    return Tally.of(np.empty(0, int) if data.log.kind is None else data.log.kind[data.log.kind >= 0])


@_total
def ratings_by_item(data: "Dataset") -> Ints:
    return np.bincount(data.pairs.item, minlength=len(data.items))


@_total
def likings_by_item(data: "Dataset") -> Floats:
    return np.bincount(data.pairs.item, liking(data.rating, data.scale), len(data.items)).astype(float)


@_total
def likes_by_item(data: "Dataset") -> Floats:
    rows = data.by_user
    return np.bincount(rows.column, liked(liking(rows.value, data.scale)), len(data.items)).astype(float)


@_total
def browsing_by_item(data: "Dataset") -> Floats:
    """Above 0 where over a third of the events are no purchase."""
    browsed = np.zeros(len(data.log)) if data.log.browsed is None else data.log.browsed
    return np.bincount(data.log.item, 3.0 * browsed - 1, len(data.items)).astype(float)
