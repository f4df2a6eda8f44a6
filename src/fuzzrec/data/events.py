"""What people did, as it was read. Ratings per user and item are derived from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats, Ints, sorting
from fuzzrec.fuzzy.membership import engagement

_UNSTATED = {
    "rating": np.nan,
    "count": 1.0,
    "browsed": False,
    "weight": 1.0,
    "kind": np.int32(-1),
    "basket": np.int32(-1),
}
"""What stands in a column for events that came without it."""


@dataclass(frozen=True, eq=False)
class Events:
    """A column per fact, in the order read. A column that the source lacked is None.

    Users, items, kinds and baskets are positions in a data set's tables of ids. All that is derived
    here depends on one user's events alone, so any set of whole users is a partition that stands by itself.
    """

    user: Ints
    item: Ints
    rating: Floats | None = None
    """NaN where the event states none."""
    count: Floats | None = None
    """A quantity or a number of plays. A return is negative."""
    kind: Ints | None = None
    weight: Floats | None = None
    """What an event of its kind is worth."""
    time: Floats | None = None
    """Seconds since 1970."""
    step: Floats | None = None
    """A place in an order that has no clock."""
    basket: Ints | None = None
    """An order, invoice or session; -1 for none."""
    browsed: Bools | None = None
    """Where people buy, the events that are no purchase or return: a view, say. They make no habit."""

    def __len__(self) -> int:
        return len(self.user)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Those that there are, by name."""
        return {name: c for name in self.__dataclass_fields__ if (c := getattr(self, name)) is not None}

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self.columns())

    def take(self, rows: Bools | Ints | slice) -> "Events":
        return Events(**{name: column[rows] for name, column in self.columns().items()})

    def renumbered(self, places: Mapping[str, Ints]) -> "Events":
        """Given, for some columns of positions, what each position becomes. -1 stays."""
        own = self.columns()
        moved = {name: np.append(new, np.int32(-1))[own[name]] for name, new in places.items() if name in own}
        return Events(**own | moved)

    def then(self, newer: "Events") -> "Events":
        """These events and then the newer ones, which follow in their own order unless they give times."""
        if self.time is None and self.step is None and len(newer) > 1 and newer.order is not None:
            # Their times are not kept, so their places must say which of two ratings is the later.
            newer = newer.take(np.argsort(newer.order, kind="stable"))
        old, new = self.columns(), newer.columns()
        for name in (name for name in ("time", "step") if name in old):
            last = old[name].max(initial=0)
            if name not in new:
                new[name] = last + 1 + (np.arange(len(newer)) if newer.basket is None else newer.baskets)
            elif name == "step" and self._overlaps(newer):
                new[name] = new[name] + (last + 1 - new[name].min())
        return Events.stack([self, Events(**{n: c for n, c in new.items() if n in old or n in _UNSTATED})])

    @staticmethod
    def stack(parts: Sequence["Events"]) -> "Events":
        """One after another. Either all have times, or none has; and so for steps."""
        if len(parts) == 1:
            return parts[0]
        each = [part.columns() for part in parts]
        columns = {}
        for name in set[str]().union(*each):
            filled = (
                own[name] if name in own else np.full(len(own["user"]), _UNSTATED[name]) for own in each
            )
            columns[name] = np.concatenate(list(filled))
        return Events(**columns)

    def _overlaps(self, newer: "Events") -> bool:
        """Whether the newer steps were counted from the start again, as the rows of a second file are."""
        assert self.step is not None and newer.step is not None  # noqa: PT018
        last = np.full(max(self.user.max(initial=0), newer.user.max(initial=0)) + 1, -np.inf)
        np.maximum.at(last, self.user, self.step)
        return bool((newer.step <= last[newer.user]).any())

    @property
    def names_kinds(self) -> bool:
        """Whether the export did. The first event is from there, whatever kinds later ones have brought."""
        return self.kind is not None and len(self) > 0 and bool(self.kind[0] >= 0)

    @property
    def worth(self) -> Floats:
        """What each event adds to its pair's total: its count times the weight of its kind."""
        counts = np.ones(len(self)) if self.count is None else self.count
        return counts if self.weight is None else counts * self.weight

    @cached_property
    def order(self) -> Floats | None:
        """A number per event that is larger for later ones, by time and then by step. None with no order."""
        keys = [key for key in (self.time, self.step) if key is not None and len(key) and np.ptp(key)]
        if len(keys) < 2:
            return keys[0] if keys else None
        return _ranks(*keys).astype(float)

    @property
    def unordered_steps(self) -> Floats:
        """Where there is no order, numbers that still tell baskets apart, or failing those, events."""
        own = np.arange(len(self), dtype=float)
        return own if self.basket is None else np.where(self.basket < 0, own - len(self), self.basket)

    @cached_property
    def baskets(self) -> Ints:
        """For each event, a number shared with its user's others of the same basket, or else moment."""
        moment = np.arange(len(self)) if self.order is None else self.order
        if self.basket is None:
            return _ranks(self.user, moment)
        return _ranks(self.user, self.basket, np.where(self.basket < 0, moment, 0))

    @cached_property
    def latest(self) -> Ints:
        """For each event, the one that stands for its pair: the last rating, else the last event."""
        latest, width = np.arange(len(self), dtype=np.int32), int(self.item.max(initial=0)) + 1
        narrowest = np.uint32 if (int(self.user.max(initial=0)) + 1) * width < 2**32 else np.uint64
        pair = np.multiply(self.user, width, dtype=narrowest, casting="unsafe")
        np.add(pair, self.item, out=pair, dtype=narrowest, casting="unsafe")
        ordered = np.sort(pair)
        if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            return latest
        # Sorting by several keys is slow, so a table of the repeated pairs' low bits rules out most rows.
        suspect = np.zeros(min(32 << len(repeated).bit_length(), 2**26), bool)
        suspect[repeated & (len(suspect) - 1)] = True
        rows = np.flatnonzero(suspect[pair & (len(suspect) - 1)])
        rated = None if self.rating is None else ~np.isnan(self.rating[rows])
        keys = [pair[rows], rated, *(k if k is None else k[rows] for k in (self.time, self.step))]
        rows = rows[sorting(*(key for key in keys if key is not None))]
        is_last = np.append(pair[rows[1:]] != pair[rows[:-1]], True)
        latest[rows] = rows[is_last][np.cumsum(is_last) - is_last]
        return latest

    def merged(self, implicit: bool) -> "Events":
        """One event per user and item, with their rating: NaN if they had the item but said nothing for it.

        In implicit feedback a pair's events add up to a degree of liking, unless returns cancel them.
        """
        stands = self.latest == np.arange(len(self), dtype=np.int32)
        rating = np.full(len(self), np.nan) if self.rating is None else self.rating
        if implicit:
            totals = np.bincount(self.latest, self.worth, len(self))
            if self.browsed is not None:  # The looks that led to a purchase do not outweigh its return.
                bought = np.bincount(self.latest, self.worth * ~self.browsed, len(self))
                totals[(bought <= 0) & (np.bincount(self.latest, self.worth < 0, len(self)) > 0)] = 0
            counted = np.flatnonzero((totals > 0) & np.isnan(rating))
            rating = rating.copy()
            rating[counted] = engagement(totals[counted].astype(float))
        pairs = replace(self, rating=rating, count=None, kind=None, weight=None)
        return pairs if stands.all() else pairs.take(stands)


def _ranks(*keys: NDArray[Any]) -> Ints:
    """Numbers from 0 that rise with the keys, and are equal where all the keys are."""
    order, ranks = sorting(*keys), np.zeros(len(keys[0]), np.int64)
    ranks[order[1:]] = np.cumsum(np.any([np.diff(key[order]) for key in keys], axis=0))
    return ranks
