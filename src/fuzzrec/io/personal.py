"""One person's own export from another site, and which of a model's items it holds."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.roles import ROLES, key
from fuzzrec.data.titles import find_titles, same_titles
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.formats.sources import is_file, open_table
from fuzzrec.io.inference import cells, options
from fuzzrec.io.inference.columns import Chosen, assign, find
from fuzzrec.io.inference.options import Assignments
from fuzzrec.io.inference.stars import read_stars
from fuzzrec.io.table import Table, shown
from fuzzrec.text import counted, words

_log = logging.getLogger("fuzzrec")


class OwnColumns(NamedTuple):
    """The columns of an export. It may name each item in several ways, of which the likeliest come first."""

    ids: list[str]
    titles: list[str]
    year: str | None
    rating: str | None


class Library(dict[Any, float | None]):
    """A person's ratings by item id, and the items that they list without one."""

    unrated: Sequence[Any] = ()


def is_personal_export(table: Table, chosen: Chosen) -> bool:
    """Whether a table speaks of "my rating" or "your rating", and of no user."""
    mine = any(re.fullmatch("(my|your)(rating|score)", key(name)) for name in table.columns)
    return mine and not find(table, "user", chosen) and _lists_each_once(table, chosen)


def _lists_each_once(table: Table, chosen: Chosen) -> bool:
    own = own_columns(table, chosen)
    return cells.scalars(table, [*own.ids, *own.titles][0]).n_unique() > 0.9 * len(table)


def own_columns(table: Table, chosen: Chosen) -> OwnColumns:
    if not table.headed:
        found = assign(table, chosen, ["item"], ["rating"])
        return OwnColumns([found["item"]], [], None, found.get("rating"))

    def called(role: str, tiers: tuple[frozenset[str], ...]) -> list[str]:
        if role in chosen:
            return [name for name in [find(table, role, chosen)] if name]
        plain = {n: c for n, c in table.columns.items() if cells.is_scalar(c) and not cells.is_empty(c)}
        names = dict.fromkeys(name for tier in tiers for name in plain if key(name) in tier)
        return sorted(names, key=lambda name: cells.stated(plain[name]).len() < len(table))

    titles = called("title", (*ROLES["title"], frozenset(["originaltitle"])))
    ids = [
        name for name in called("item", (*ROLES["id"], frozenset(["const", "imdbid"]))) if name not in titles
    ]
    if not (ids or titles):
        assign(table, chosen, ["item"])
    year = next((name for name in table.columns if key(name) in ("year", "releaseyear")), None)
    return OwnColumns(ids, titles, year, find(table, "rating", chosen))


def read_library(
    source: Any, data: Dataset, columns: Assignments = None, encoding: str | None = None
) -> Library:
    """An export's ratings of the data's items, on the data's scale. It logs how many were matched."""
    chosen = options.columns(columns)
    table = open_table(source, "ratings", chosen, encoding)
    if table.headed and (user := find(table, "user", chosen)) and table.columns[user].n_unique() > 1:
        raise FuzzrecError(f"{table.name} holds several people's ratings. Keep one person's rows.")
    own = own_columns(table, chosen)
    positions, by_id = _matched(table, own, data)
    found, names = positions >= 0, table.columns[[*own.titles, *own.ids][0]]
    if not found.any():
        raise FuzzrecError(
            f"No item of {table.name}, such as {shown(names[0])}, has an id or a title that the model knows. "
            "Fit it with a catalog that has titles (--items)."
        )
    ratings, remark = _on_scale(table, own.rating, data.scale)
    rated, items = ~np.isnan(ratings[found]), data.items.take(positions[found])
    library = Library(zip(items.filter(rated), ratings[found][rated].tolist(), strict=True))
    library.unrated = items.filter(~rated).to_list()
    how = f"{by_id:,} by id and {found.sum() - by_id:,} by title"
    lines = [f"Matched {found.sum():,} of {counted(len(table), 'item')} in {table.name}: {how}.", remark]
    if library.unrated:
        lines.append(f"Of those, {len(library.unrated):,} with no rating will only be left out of lists.")
    if not found.all():
        some = ", ".join(map(shown, names.filter(~found).head(3)))
        lines.append(f"Not found: {some}{', ...' if (~found).sum() > 3 else '.'}")
    # Python shows a warning even where logging has not been set up.
    _log.warning(" ".join(filter(None, lines)))
    return library


def _matched(table: Table, own: OwnColumns, data: Dataset) -> tuple[Ints, int]:
    """Each row's position among the data's items, or -1; and how many were found by id."""
    positions = np.full(len(table), -1)
    titles = [words(cells.scalars(table, name)) for name in own.titles]
    for name in own.ids:
        ids = words(cells.scalars(table, name)).str.replace(cells.NO_FRACTION, "")
        at = np.where(positions < 0, data.items.find_all(ids), -1)
        # Two sites number their items differently, so plain numbers count only if the titles bear them out.
        if titles and ids.str.contains(r"^\d{1,8}$").all():
            agree = same_titles(titles[0].filter(at >= 0), data.catalog.table["title"].gather(at[at >= 0]))
            if agree.sum() < 0.8 * agree.count():
                continue
        positions = np.maximum(positions, at)
    by_id = int((positions >= 0).sum())
    years = words(cells.scalars(table, own.year)) if own.year else pl.repeat(None, len(table), eager=True)
    for each in titles or [words(table.columns[own.ids[0]])]:
        positions = np.where(positions < 0, find_titles(data, each, years), positions)
    return positions, by_id


def _on_scale(table: Table, name: str | None, scale: Scale) -> tuple[Floats, str]:
    """Each row's rating on this scale, with NaN for none, and a sentence if they had to be converted."""
    if name is None:
        liked = scale.like
        return np.full(len(table), liked), "It has no ratings, so each counts as liked."
    ratings, top = read_stars(table, name)
    if np.nanmax(ratings, initial=0) > 1 or top:
        ratings[ratings == 0] = np.nan  # Sites write 0 for an item that is listed but not rated.
    stated = ratings[~np.isnan(ratings)]
    own = Scale.holding(np.append(stated, top or []))
    if not len(stated) or (own.high == scale.high and own.low >= scale.low):
        return ratings, ""
    converted = scale.low + (ratings - own.low) / own.span * scale.span
    return converted.clip(scale.low, scale.high), f"Its ratings were taken to run from {own}."


def as_ratings(given: Any, data: Dataset) -> Mapping[Any, float | None] | None:
    """Ratings by item id, from those or from an export."""
    is_export = given is not None and (is_file(given) or hasattr(given, "columns"))
    return read_library(given, data) if is_export else given
