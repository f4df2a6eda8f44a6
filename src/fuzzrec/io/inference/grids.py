"""A grid of ratings, with users down one side and items along the other."""

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.columns import Chosen, find, recognised
from fuzzrec.io.inference.stars import are_stars, is_rating
from fuzzrec.io.table import Table
from fuzzrec.text import words

GRID = (
    "Read a grid with --layout users-by-items if each row is a user, "
    "or --layout items-by-users if each row is an item."
)
_TICKS = dict.fromkeys(("x", "X", "✓", "true", "True", "TRUE"), "1")
_TICKS |= dict.fromkeys(("false", "False", "FALSE"), "0")


def is_grid(table: Table) -> bool:
    """Whether the cells are all like ratings, apart from a row of headings and a column of labels."""
    if len(table.columns) < 3 or len(table) < 2 or not all(map(cells.is_scalar, table.columns.values())):
        return False
    labels, *rest = (
        cells.gaps_as_null(words(column.head(200))) for column in list(table.columns.values())[:50]
    )
    headings = pl.Series(list(table.columns)[1:50]) if table.headed else pl.concat([c[:1] for c in rest])
    rest = [
        c.filter(~_is_margin(labels))
        for c, margin in zip(rest, _is_margin(headings), strict=True)
        if not margin
    ]
    body = pl.concat([column if table.headed else column[1:] for column in rest]).replace(_TICKS)
    numbers = cells.parse_numbers(body)
    if numbers.count() < body.count():
        return False
    small, corner = numbers.is_between(-10, 10).all(), labels[0]
    if table.headed:
        return small and labels.is_unique().all()
    if len(rest) > 2 and all(map(are_stars, (labels, *rest))):  # It has no labels at all.
        return len(table) > 2 and any(c.has_nulls() or (c == "0").any() for c in (labels, rest[0]))
    # The first row stands apart if it has a word above numbers, or an id above the third column's ratings.
    numbered = cells.parse_numbers(labels).is_not_null()
    third = cells.parse_numbers(headings[1:2])[0]
    apart = (not numbered[0] and numbered[1:].all()) or third is None or third > 10
    marked = recognised([corner or ""], {}) > 0 or (small and (apart or rest[0].has_nulls()))
    return marked and headings.is_unique().all() and labels.is_unique().all() and not headings.has_nulls()


def _is_margin(labels: pl.Series) -> pl.Series:
    """Which of a grid's rows or columns is its totals, as the last of a pivot table may be."""
    last = pl.int_range(len(labels), eager=True) == len(labels) - 1
    return last & labels.str.contains(r"(?i)^(all|(grand )?totals?|sum|average|mean)$").fill_null(False)


def unpivot(table: Table, role: str, chosen: Chosen, blank: float | None, rates_zero: bool) -> None:
    """Give the table a row for each cell that is not empty or `blank`. Its rows' labels play the `role`."""
    labels, headings, body = _parts(table, role, chosen)
    coded = cells.Coded.of(pl.concat(body))
    text = cells.gaps_as_null(words(coded.values)).replace(_TICKS)

    def where(marks: pl.Series) -> Bools:
        return coded.spread(marks).reshape(len(body), -1).T

    filled, wrong = where(text.is_not_null()), where(text.is_not_null() & ~is_rating(text))
    for place in np.flatnonzero(wrong.mean(axis=0) > 0.5):
        name = body[place].name
        advice = f'Remove the column; or if it names the rows, add --column "{role}={name}".'
        raise table.error(wrong[:, place], name, f"is no rating. {advice}")
    if blank is None and filled.all() and not rates_zero:
        blank = 0  # Where no cell is empty, the zeros stand for the empty ones.
    if blank is not None and (empty := where(cells.parse_numbers(text) == blank)).any():
        table.notes.append(f"In {table.name}, a cell of {blank:g} was taken as empty.")
        filled &= ~empty
    row, column = np.nonzero(filled)
    ids = labels.gather(row), headings.gather(column)
    users, items = ids if role == "user" else ids[::-1]
    rating = text.gather(coded.codes[column * len(table) + row])
    table.columns = {"user": users, "item": items, "rating": rating}
    table.lines, table.headed, table.stated = table.lines[row], True, True


def _parts(table: Table, role: str, chosen: Chosen) -> tuple[pl.Series, pl.Series, list[pl.Series]]:
    """The rows' labels, the columns' headings and the columns. Without labels, places count from 0."""
    names = list(table.columns)
    label = find(table, role, chosen) or names[0]
    first = words(cells.scalars(table, label))
    headless = not table.headed and cells.parse_numbers(first[:1])[0] is not None
    cornered = not table.headed or label == "1" or role in chosen or recognised([label], {}) > 0
    labelled = (cornered and not headless) or _are_labels(first)
    if not (names := names[names.index(label) + labelled :]):
        raise FuzzrecError(f"{table.name} has only one column, so it is no grid. Read it without --layout.")
    if headless:
        headings = words(pl.int_range(len(names), eager=True))
    elif table.headed:
        # An empty corner was given the name "1", which a heading may have too.
        headings = pl.Series(names).replace({"1 (2)": "1"} if label == "1" else {})
    else:
        headings = pl.concat([words(cells.scalars(table, name)[:1]) for name in names])
        table.drop(table.lines == table.lines[0])
    if not headings.is_unique().all() or (headings + " (2)").is_in(headings.implode()).any():
        raise FuzzrecError(f"{table.name} has a heading twice. Keep one row of headings, all different.")
    if bare := " and ".join(["rows"] * (not labelled) + ["columns"] * headless):
        table.notes.append(f"The {bare} of {table.name} have no labels, so they were numbered from 0.")
    if _is_margin(headings)[-1] and len(names) > 1:
        table.note(f"the column {headings[-1]!r} of totals", left_out=True)
        names.pop()
    table.leave_out(_is_margin(words(table.columns[label])), "of totals")
    labels = table.columns[label] if labelled else pl.int_range(len(table), eager=True)
    return labels, headings, [cells.scalars(table, name).cast(pl.String).alias(name) for name in names]


def _are_labels(first: pl.Series) -> bool:
    """Whether a first column holds words, or distinct numbers that count up or are too large for ratings."""
    numbers = cells.parse_numbers(first)
    if numbers.count() < len(cells.stated(first)):
        return True
    counting = len(first) > 1 and (numbers.diff() == 1).all()
    return numbers.drop_nulls().n_unique() == len(first) and (counting or (numbers > 10).any())
