"""From scores to lists: filters, business rules, the top N, variety, and the table that users get."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from numbers import Integral, Real
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.catalog import Conditions
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.errors import FuzzrecError, NotFoundError, unknown
from fuzzrec.kernels.scoring import best_lists
from fuzzrec.ranking.business import BusinessRules, Factors, Limits

Items = Id | Iterable[Id] | pl.Series | pl.DataFrame

FALLBACK = "popular"
EVERYTHING = np.empty(0, bool)
CANDIDATES_PER_PICK = 5
"""A varied list is chosen from this many times its length in best-scoring items."""


class ListOptions(TypedDict, total=False):
    """What every list takes."""

    among: Items | None
    """Only these items, such as a stock list."""
    exclude: Items | None
    """Never these."""
    where: Conditions | None
    """Only items whose catalog values meet these conditions: "genres=Horror", "year>=1990"."""
    allow_seen: bool
    """Let in items that the person has already rated or seen."""
    variety: float
    """From 0 to 1: how much score to give up for items unlike those already listed."""
    cap: Limits | None
    """At most so many items share a value of a column, or a word of a text: {"category": 2}."""
    boost: Factors | None
    """Factors for the scores of the items that meet conditions: {"margin>=0.5": 1.2}."""
    pin: Items | None
    """These come first, in this order, in every list that may hold them."""


class Selection(NamedTuple):
    """Checked list options."""

    n: int
    allowed: Bools
    """One per item, or empty where all are allowed."""
    allow_seen: bool
    variety: float
    similarity: Callable[[Ints, Ints], Floats] | None = None
    """Of pairs of items, for variety."""
    rules: BusinessRules | None = None

    @classmethod
    def of(cls, data: Dataset, n: int, options: ListOptions, offered: Bools = EVERYTHING) -> "Selection":
        """`offered` marks the items that any list may hold, or is empty if all may."""
        for name in options.keys() - ListOptions.__annotations__.keys():
            raise unknown("option", name, ListOptions.__annotations__)
        variety = options.get("variety", 0)
        if not isinstance(variety, Real) or not 0 <= float(variety) <= 1:
            raise FuzzrecError(f"variety must be from 0 to 1, not {variety!r}.")
        among, exclude, where = options.get("among"), options.get("exclude"), options.get("where")
        allowed = offered
        if not (among is None and exclude is None and where is None):
            allowed = offered.copy() if len(offered) else np.ones(len(data.items), bool)
        if among is not None:
            found = data.items.find_all(listed(among))
            if len(found) and (found < 0).all():
                raise NotFoundError("None of the ids to choose among belongs to a known item.")
            allowed &= marked(found, len(allowed))
        if exclude is not None:
            allowed &= ~marked(data.items.find_all(listed(exclude)), len(allowed))
        if where is not None:
            allowed &= data.catalog.matching(where)
        cap, boost, pin, rules = options.get("cap"), options.get("boost"), options.get("pin"), None
        if not (cap is None and boost is None and pin is None):
            rules = BusinessRules.of(data, cap, boost, () if pin is None else listed(pin))
        n = min(length(n), len(data.items))
        return cls(n, allowed, bool(options.get("allow_seen")), float(variety), rules=rules)

    @property
    def candidates(self) -> int:
        """How many of the best items the list is chosen from."""
        return self.n * CANDIDATES_PER_PICK if self.variety else self.n

    def pinned(self, items: Rows) -> Bools:
        return np.isin(items.column, self.rules.pins if self.rules else ())

    def best(self, scores: Floats, ties: Floats, popularity: Floats, seen: Rows) -> "Lists":
        """A list for each row of scores, which are overwritten. `best_lists` says how ties are broken."""
        rules, n = self.rules, min(self.candidates, len(popularity))
        if rules:
            scores, ties, popularity = rules.boost(scores, ties, popularity)
        items, peaks = best_lists(scores, ties, popularity, seen, self.allowed, self.allow_seen, n)
        if rules and rules.places_items:
            items = rules.lists(scores, ties, popularity, n)
        if self.variety and self.similarity:
            return Lists(items, peaks).varied(self.n, self.variety, self.similarity, self.pinned(items))
        return Lists(items, peaks)

    def without(self, barred: Bools) -> "Selection":
        return self._replace(allowed=~barred & (self.allowed if len(self.allowed) else True))


class Lists(NamedTuple):
    """A row per person: items from the best down, with their scores."""

    items: Rows
    peaks: Floats
    """Each person's best score among all unseen items, whatever the filters; 0 if none is positive."""

    @classmethod
    def stack(cls, parts: list["Lists"]) -> "Lists":
        return cls(Rows.stack([part.items for part in parts]), np.concatenate([part.peaks for part in parts]))

    def table(self, data: Dataset, source: str) -> pl.DataFrame:
        """rank, item, title, score, confidence, source."""
        (start, column, value), peaks = self
        # Making a Series is most of what a short table costs. So the ranks and the usual source are kept, and
        # the rest are gathered by indexing, which is the quickest way.
        if len(peaks) == 1:
            rank = _ranks(len(column))
        else:
            sizes = self.items.sizes
            rank = pl.Series("rank", np.arange(1, len(column) + 1) - start[:-1].repeat(sizes))
            peaks = peaks.repeat(sizes)
        places, sources = pl.Series(column.view(np.uint32)), _sources(source)
        columns = [
            data.items.values[places].alias("item"),
            data.catalog.table.get_column("title")[places],
            pl.Series("score", value.astype(float)),
            pl.Series("confidence", confidence(value, peaks)),
            sources.new_from_index(1, len(column))
            if value.all()
            else sources[pl.Series((value != 0).astype(np.uint32))],
        ]
        return rank.to_frame().hstack(columns, in_place=True)

    def varied(
        self, n: int, variety: float, similarity: Callable[[Ints, Ints], Floats], pinned: Bools
    ) -> "Lists":
        """Pick n from each row in turn, each time charging a candidate for its similarity to earlier picks.

        Maximal marginal relevance (Carbonell and Goldstein, 1998), with scores relative to the row's best.
        The `pinned` entries, which begin their rows, stay where they are.
        """
        items, row = self.items, self.items.row
        first = items.start[row]
        first_unpinned = first + np.bincount(row[pinned], minlength=items.height)[row]
        best = np.append(items.value, np.float32(1))[first_unpinned]
        gain = np.where(pinned, np.inf, (1 - variety) * items.value / np.maximum(np.abs(best), 1e-30))
        closest, turn = np.zeros(len(row)), np.full(len(row), n)
        filled = items.start[:-1][items.sizes > 0]
        for step in range(n):
            waiting = turn == n
            worth = np.where(waiting, gain - variety * closest, -np.inf)
            order = np.lexsort((-worth, row))
            turn[order[filled][waiting[order[filled]]]] = step
            rest = np.flatnonzero(turn == n)
            picked = items.column[order[first[rest]]]
            closest[rest] = np.maximum(closest[rest], similarity(picked, items.column[rest]))
        order = np.lexsort((turn, row))
        return Lists(
            Rows(items.start, items.column[order], items.value[order]).where(turn[order] < n), self.peaks
        )


@lru_cache
def _sources(model: str) -> pl.Series:
    return pl.Series("source", [FALLBACK, model])


@lru_cache(16)
def _ranks(count: int) -> pl.Series:
    return pl.Series("rank", np.arange(1, count + 1))


def length(n: object) -> int:
    if not isinstance(n, Integral) or int(n) < 1:
        raise FuzzrecError(f"n must be a whole number of at least 1, not {n!r}.")
    return int(n)


def marked(positions: Ints, size: int) -> Bools:
    """True at these positions, of which -1 is none."""
    marks = np.zeros(size + 1, bool)
    marks[positions] = True
    return marks[:-1]


def confidence(scores: Floats, peaks: Floats) -> Floats:
    """The score over the best score among unseen items, and 0 where either is not positive."""
    share: Floats = np.maximum(scores, 0) / np.where(peaks > 0, np.maximum(scores, peaks), np.inf)
    return share.astype(float)


def listed(items: Items, column: str = "item") -> Iterable[Id] | pl.Series:
    """One id, many, or a table's column, as many."""
    if hasattr(items, "columns"):
        if column not in items.columns:
            raise FuzzrecError(f"This table needs a column named {column!r}; or pass the column itself.")
        return items[column]  # type: ignore[index]
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else items


def conditions(stated: Conditions | None) -> list[str]:
    """Conditions in any accepted form, as a list of texts."""
    if isinstance(stated, Mapping):
        return [f"{name}={value}" for name, values in stated.items() for value in listed(values)]
    return [stated] if isinstance(stated, str) else list(() if stated is None else stated)
