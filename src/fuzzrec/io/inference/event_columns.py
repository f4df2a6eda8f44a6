"""Which columns of a table of ratings or events hold the user, the item, and what happened when."""

import re
from collections.abc import Collection

import polars as pl

from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.columns import Chosen, assign, find, named
from fuzzrec.io.inference.stars import VERDICTS, is_worded
from fuzzrec.io.inference.times import join_clock
from fuzzrec.io.table import Table

_NEVER_RATINGS = r"price|cost|amount|total|tax|discount|shipping|size|age$|id$|index|unnamed"


def find_columns(table: Table, chosen: Chosen, weighted: bool = False) -> dict[str, str]:
    """The column of each role: `user`, `item`, either `rating` or any of `count` and `event`, and any of
    `time`, `step` and `basket`. `weighted` says that the user gave weights to kinds of event."""
    if key(chosen.get("step", "")) == "row" and not named(table, "row"):
        found = find_columns(table, {**chosen, "step": "none"}, weighted)
        table.columns["row"] = pl.int_range(1, len(table) + 1, eager=True)
        table.origin.columns["row"] = "step"
        return found | {"step": "row"}
    implicit = weighted or any(find(table, role, chosen) for role in ("count", "event") if role in chosen)
    if implicit and "rating" in chosen and find(table, "rating", chosen):
        raise FuzzrecError("Name a rating column, or counts and events, but not both.")
    if table.headed:
        found = _by_name(table, chosen, implicit, weighted)
    else:
        found = _by_place(table, chosen, implicit)
    for role in ("step", "basket"):
        if name := find(table, role, chosen) if role in chosen else _first_named(table, role, found.values()):
            found[role], table.origin.columns[name] = name, role
    if table.headed and not (implicit or "rating" in found or "rating" in chosen):
        _refuse_unknown_ratings(table, found)
    return found


def _by_name(table: Table, chosen: Chosen, implicit: bool, weighted: bool) -> dict[str, str]:
    required, hint = ["user", "item"], " Give a catalog with --items."
    if "time" not in chosen:
        join_clock(table)
    if not implicit and "rating" in assign(table, chosen, required, ["rating"], hint):
        return assign(table, chosen, required, ["rating", "time"])
    if weighted:
        return assign(table, chosen, [*required, "event"], ["count", "time"], hint)
    return assign(table, chosen, required, ["count", "event", "time"], hint)


def _by_place(table: Table, chosen: Chosen, implicit: bool) -> dict[str, str]:
    """Without a header, up to four columns are user, item, rating and time. A third may hold dates."""
    width = len(table.columns)
    if width > 4 and not {"user", "item"} <= set(chosen):
        advice = "Say which is which, as in --column user=1 --column item=2 --column rating=3."
        raise FuzzrecError(f"{table.name} has {width} columns and no header. {advice}")
    dated = width == 3 and "rating" not in chosen and _is_time(list(table.columns.values())[2])
    usual = ["time"] if implicit or dated else ["rating", "time"]
    optional = [role for role in usual if width <= 4 or role in chosen]
    optional += [role for role in ("count", "event", "step", "basket") if role in chosen]
    return assign(table, chosen, ["user", "item"], optional)


def _is_time(column: pl.Series) -> bool:
    start, moment = column.drop_nulls().head(20), r"^\d{9}|\w[-/. ]\w+[-/., ]+\d"
    return cells.is_scalar(start) and start.cast(pl.String).str.contains(moment).all()


def _first_named(table: Table, role: str, taken: Collection[str]) -> str | None:
    """A step or a basket only adds to what a file says, so of two columns that could be it, the first is."""
    free = {name: c for name, c in table.columns.items() if name not in taken and cells.is_scalar(c)}
    for name in (name for names in ROLES[role] for name in free if key(name) in names):
        # The steps of a checkout have names, which give no order.
        if role != "step" or not cells.parse_numbers(cells.stated(free[name].head(100))).has_nulls():
            return name
    return None


def _refuse_unknown_ratings(table: Table, found: dict[str, str]) -> None:
    """Ratings under a name that is not known must not pass for purchases, where one star counts as liked."""
    for name, column in table.columns.items():
        if name in found.values() or name.isdigit() or re.search(_NEVER_RATINGS, key(name)):
            continue
        suspect = not found.keys() & {"count", "event"} or re.search("rating|score|stars", key(name))
        if suspect and cells.is_scalar(column) and _could_be_ratings(name, column):
            raise FuzzrecError(
                f"{table.name} has no column named like a rating, but {name!r} could be one. Choose with "
                f'--column "rating={name}", --column "count={name}" or --column rating=none.'
            )


def _could_be_ratings(name: str, column: pl.Series) -> bool:
    text = cells.stated(column.head(10_000)).str.to_lowercase()
    verdicts = [*VERDICTS, *(cells.TRUTHS if re.search("recommend|vote|thumb|like|enjoy", key(name)) else ())]
    fitting = cells.parse_numbers(text).is_between(-10, 100) | is_worded(text) | text.is_in(verdicts)
    return fitting.sum() > 0.9 * len(text)
