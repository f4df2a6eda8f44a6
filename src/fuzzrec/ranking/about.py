"""A request in words, such as "dark funny 1990s", as one fuzzy set of items."""

import re
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from cachetools import cached

from fuzzrec.arrays import Floats
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.words import FILLERS, LONGEST, UNSPACED, spaced
from fuzzrec.errors import FuzzrecError
from fuzzrec.text import encodable

MOST_WORDS = 30
IN_TEXT = 0.6
"""How far an item fits a word that is only in its title or description, beside 1 for a tag or a genre."""

_HEDGES: dict[str, Callable[[Floats], Floats]] = {
    "very": np.square,
    "somewhat": np.sqrt,
    # The complement, cut at a half: an item that is more in a set than out of it is not "not" in it.
    **dict.fromkeys(("not", "no", "without"), lambda degrees: np.where(degrees < 0.5, 1 - degrees, 0)),
}
_IDLE = FILLERS | {"a", "i", "something", "movie", "movies", "film", "films"}


class About(NamedTuple):
    """Words that were asked for, and how far each item fits all of them."""

    words: str
    """Those that were understood."""
    degrees: Floats
    unknown: list[str]

    @classmethod
    def of(cls, catalog: Catalog, request: object) -> "About":
        """The words are joined by the minimum, and those around an "or" by the maximum."""
        if not isinstance(request, str) or not 0 < len(words := _words(request[:LONGEST])) <= MOST_WORDS:
            raise FuzzrecError(
                f"--about takes a text of 1 to {MOST_WORDS} words, such as 'dark funny 1990s'."
            )
        sets: list[Floats] = []
        understood, unknown, before = [], [], list[str]()
        while words:
            # Several words that make one value, as a name does, are one term.
            sizes = () if words[0] in _HEDGES else (4, 3, 2)
            size = next((size for size in sizes if _is_value(catalog, " ".join(words[:size]))), 1)
            term, words = " ".join(words[:size]), words[size:]
            if term in _HEDGES or term in _IDLE:
                before.append(term)
                continue
            if (degrees := _fitting(catalog, term)).any():
                for hedge in filter(None, map(_HEDGES.get, reversed(before))):
                    degrees = hedge(degrees)
                sets.append(np.maximum(sets.pop(), degrees) if "or" in before and sets else degrees)
                understood += [word for word in before if word in _HEDGES or word == "or"] + [term]
            else:
                unknown.append(term)
            before = []
        if not sets:
            raise FuzzrecError(f"No item's attributes or text have any of the words in {request[:100]!r}.")
        return cls(" ".join(understood), np.min(sets, axis=0), unknown)

    @property
    def note(self) -> str:
        return f"Left out words that no item has: {', '.join(map(repr, self.unknown))}."


def _words(request: str) -> list[str]:
    """A word with a hyphen stays one, with a space in its place."""
    return [word for word in spaced(encodable(re.split(r"[\s,;、，]+", request))) if word]  # noqa: RUF001


@cached(WeakKeyDictionary(), key=lambda catalog: catalog)
def _index(catalog: Catalog) -> pl.DataFrame:
    """Each public value and text between spaces, by `kind`, with the `row` and `grade` of its items."""
    kinds = {attribute.name: attribute.kind for attribute in catalog.attributes if not attribute.private}
    parts = []
    for name, kind in (kinds | {"title": "text"}).items():
        if kind in ("number", "vector"):
            continue
        long = catalog.table.select(value=name).with_row_index("row").drop_nulls()
        if kind == "text":
            long = long.with_columns(grade=IN_TEXT)
        elif kind == "graded":
            long = long.explode("value").unnest("value")
        else:
            rank = pl.int_range(1, pl.len() + 1).over("row") if kind == "ranked" else pl.lit(1)
            long = long.explode("value").with_columns(grade=0.5 + 0.5 / rank)
        parts.append(long.drop_nulls().group_by("value").agg("row", "grade").with_columns(kind=pl.lit(kind)))
    index = pl.concat(parts)
    return index.with_columns(value=" " + spaced(index["value"]) + " ")


def _is_value(catalog: Catalog, term: str) -> bool:
    index = _index(catalog)
    return bool(((index["value"] == f" {term} ") & (index["kind"] != "text")).any())


def _fitting(catalog: Catalog, term: str) -> Floats:
    """How far each item fits one term. The item that fits it best has 1."""
    years = re.fullmatch(r"(\d\d)?(\d0)s|(\d{4})", term)
    if years and (column := catalog.years) is not None:
        first = int(years[3] or (years[1] or ("20" if years[2] < "30" else "19")) + years[2])
        if (within := (column >= first) & (column < first + (1 if years[3] else 10))).any():
            return within.astype(float)
    value, kind, grade = pl.col("value"), pl.col("kind"), pl.col("grade")
    singular = re.sub(r"(?<=\w{3})s$", "", re.sub(r"(?<=\w{3})ies$", "y", term))
    forms = [f" {form} " for form in {term, singular, f"{term}s", f"{term}es", re.sub("y$", "ies", term)}]
    unspaced = pl.Series([term]).str.contains(UNSPACED)[0]
    found = _index(catalog).filter(value.str.contains_any([term] if unspaced else forms))
    if len(found.filter(value.is_in(forms), kind.is_in(["set", "ranked"]))):
        found = found.filter(kind != "text")  # "Western" is the genre, whatever titles have the word.
    # A tag's grade is often a small share of the item's main tag, so it is compared with the tag's others.
    relative = (grade / grade.filter(kind == "graded").max()).sqrt()
    found = found.explode("row", "grade").with_columns(
        pl.when(kind == "graded").then(relative).otherwise(grade)
    )
    degrees = np.zeros(len(catalog.table))
    np.maximum.at(degrees, found["row"].to_numpy(), found["grade"].to_numpy())
    return degrees / (degrees.max(initial=0) or 1)
