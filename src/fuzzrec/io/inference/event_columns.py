"""Which columns of a table of ratings or events hold the user, the item, and what happened when."""

import re
from collections.abc import Collection

import polars as pl

from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.actions import giving_ratings, share_of_kinds
from fuzzrec.io.inference.columns import Chosen, assign, find, named
from fuzzrec.io.inference.grids import GRID, is_grid
from fuzzrec.io.inference.nested import spread
from fuzzrec.io.inference.orders import status_columns
from fuzzrec.io.inference.places import LISTS, by_place
from fuzzrec.io.inference.stars import VERDICTS, is_worded
from fuzzrec.io.inference.times import join_clock
from fuzzrec.io.table import Table

_NEVER_RATINGS = r"price|cost|amount|total|tax|discount|shipping|size|age$|id$|index|unnamed"
_NEVER_EVENTS = r"status|state|shelf|categor|genre|title|desc|tag|page|source|product|item"
_TYPE = r"(transaction|record|entry|row|line|document)?(type|kind)"
_VALUE = r"(event|feedback|interaction|action)?value"
_LABEL = r"recommend|vote|thumb|like|enjoy|label|target|click|bought|purchased|convert|skip|"
_LABEL += r"^(is|has|was)?(read|watched|viewed|played|listened|finished|completed|positive|relevant)$"


def find_columns(table: Table, chosen: Chosen, weighted: bool = False) -> dict[str, str]:
    """The column of each role: `user`, `item`, perhaps `rating` or `count`, and any of `event`,
    `time`, `step` and `basket`. `weighted` says that the user gave weights to kinds of event."""
    if key(chosen.get("step", "")) == "row" and not named(table, "row"):
        found = find_columns(table, {**chosen, "step": "none"}, weighted)
        table.columns["row"] = pl.int_range(1, len(table) + 1, eager=True)
        table.origin.columns["row"] = "step"
        return found | {"step": "row"}
    spread(table, chosen)
    given = {role for role in ("rating", "count", "event") if role in chosen and find(table, role, chosen)}
    if "rating" in given and (weighted or "count" in given):
        raise FuzzrecError("Name a rating column, or counts and the weights of events, but not both.")
    implicit = weighted or "count" in given or (given == {"event"} and not _rating_values(table, chosen))
    found = _by_name(table, chosen, implicit, weighted) if table.headed else by_place(table, chosen, implicit)
    for role in ("step", "basket"):
        if name := find(table, role, chosen) if role in chosen else _first_named(table, role, found.values()):
            found[role], table.origin.columns[name] = name, role
    if "basket" not in found.keys() | chosen.keys() and (name := _order_names(table, found.values())):
        found["basket"], table.origin.columns[name] = name, "basket"
    if table.headed and not (implicit or "rating" in found or "rating" in chosen):
        _refuse_unknown_ratings(table, found, [*found.values(), *status_columns(table, found, chosen)])
    return found


def _by_name(table: Table, chosen: Chosen, implicit: bool, weighted: bool) -> dict[str, str]:
    required = ["user", "item"]
    hint = (
        "" if find(table, "user", chosen) and find(table, "item", chosen) else _other_layouts(table, chosen)
    )
    if "time" not in chosen:
        join_clock(table)
    found = assign(table, chosen, required, [] if implicit else ["rating"], hint)
    if "user" not in chosen and len(table) > 1 and share_of_kinds(table.columns[found["user"]]) == 1:
        raise FuzzrecError(
            f"{table.name}: column {found['user']!r} holds kinds of event, not users. "
            f'Name the right ones with --column "event={found["user"]}" --column user=NAME.'
        )
    if "event" not in chosen and (event := _event_column(table, found)):
        chosen = {**chosen, "event": event}
    if not (implicit or "rating" in found or "rating" in chosen) and (value := _rating_values(table, chosen)):
        chosen, found = {**chosen, "rating": value}, found | {"rating": value}
    if "rating" in found:
        return assign(table, chosen, required, ["rating", "time", *["event"] * ("event" in chosen)])
    if weighted and not status_columns(table, found, chosen):
        return assign(table, chosen, [*required, "event"], ["count", "time"])
    return assign(table, chosen, required, ["count", "event", "time"])


def _other_layouts(table: Table, chosen: Chosen) -> str:
    """What a table that lacks a user or an item column may be instead."""
    if not find(table, "rating", chosen) and not find(table, "count", chosen) and is_grid(table):
        return f" {GRID}"
    if find(table, "user", chosen):
        return f" {LISTS}"
    return " If it is one person's own list, add --layout one-user. Give a catalog with --items."


def _event_column(table: Table, found: dict[str, str]) -> str | None:
    """The column that is named like the kind of event, or else that mostly holds known kinds."""
    if "rating" in found:  # Ratings stand without it, so of two such columns the first will do.
        named_so = _first_named(table, "event", found.values())
    else:
        named_so = find(table, "event", {}, found.values())
    # A product may be called a watch, and a book's status may be "read".
    free = (
        name
        for name in table.columns
        if name not in found.values() and not re.search(_NEVER_EVENTS, key(name))
    )
    kinds = (n for n in free if share_of_kinds(table.columns[n]) > 0.5 or _is_type_of_row(table, n, found))
    return named_so or next(
        (name for name in kinds if not _could_be_ratings(name, table.columns[name])), None
    )


def _is_type_of_row(table: Table, name: str, found: dict[str, str]) -> bool:
    """Whether a column called a type differs among one item's rows, and so is no type of product."""
    column, item = table.columns[name].head(100_000), table.columns[found["item"]].head(100_000)
    if "rating" in found or not (
        re.fullmatch(_TYPE, key(name)) and cells.is_text(column) and cells.is_scalar(item)
    ):
        return False
    pairs = pl.DataFrame({"item": item, "type": column}).drop_nulls().unique()
    return column.n_unique() <= 20 and len(pairs) > 1.02 * pairs["item"].n_unique()


def _rating_values(table: Table, chosen: Chosen) -> str | None:
    """The column of values, in a log where some events are ratings."""
    value = next((name for name in table.columns if re.fullmatch(rf"{_VALUE}|\w*rating", key(name))), None)
    event = value and find(table, "event", chosen)
    return value if event and giving_ratings(cells.Coded.of(cells.scalars(table, event))).any() else None


def _order_names(table: Table, taken: Collection[str]) -> str | None:
    """Shops call an order's number its name, as in "#1001"."""
    number = r"\d" if any(key(name).startswith("lineitem") for name in table.columns) else r"^#\w*\d"
    for name, column in table.columns.items():
        fits = name not in taken and key(name) in ("name", "number") and cells.is_text(column)
        if fits and (start := cells.stated(column.head(100))).str.contains(number).sum() > 0.8 * len(start):
            return name
    return None


def _first_named(table: Table, role: str, taken: Collection[str]) -> str | None:
    """A step or a basket only adds to what a file says, so of two columns that could be it, the first is."""
    free = {name: c for name, c in table.columns.items() if name not in taken and cells.is_scalar(c)}
    for name in (n for names in ROLES[role] for n in free if key(n) in names and not cells.is_empty(free[n])):
        # The steps of a checkout have names, which give no order.
        if role != "step" or not cells.parse_numbers(cells.stated(free[name].head(100))).has_nulls():
            return name
    return None


def _refuse_unknown_ratings(table: Table, found: dict[str, str], taken: Collection[str]) -> None:
    """Ratings under a name that is not known must not pass for purchases, where one star counts as liked."""
    for name, column in table.columns.items():
        if name in taken or name.isdigit() or re.search(_NEVER_RATINGS, key(name)):
            continue
        telling = re.search(f"rating|score|stars|feedback|sentiment|^{_VALUE}$|{_LABEL}", key(name))
        suspect = telling or not found.keys() & {"count", "event"} or share_of_kinds(column) > 0.5
        if suspect and cells.is_scalar(column) and _could_be_ratings(name, column):
            raise FuzzrecError(
                f"{table.name} has no column named like a rating, but {name!r} could be one. Choose with "
                f'--column "rating={name}", --column "count={name}" or --column rating=none.'
            )


def _could_be_ratings(name: str, column: pl.Series) -> bool:
    text = cells.stated(column.head(10_000)).str.to_lowercase()
    verdicts = [*VERDICTS, *(cells.TRUTHS if re.search(_LABEL, key(name)) else ())]
    fitting = cells.parse_numbers(text).is_between(-10, 100) | is_worded(text) | text.is_in(verdicts)
    return fitting.sum() > 0.9 * len(text) and not (text == "0").all()
