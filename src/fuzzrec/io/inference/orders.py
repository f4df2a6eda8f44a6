"""An order's cells that stand on its first line only, and statuses that say what became of a row."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools
from fuzzrec.data.roles import key
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.inference.columns import Chosen, find
from fuzzrec.io.table import Table
from fuzzrec.text import words

# Patterns for a status, and for a column's name, as `key` writes them.
_VOID = "spam|rejected|deleted|trash"
_CALLED_OFF = (
    rf"(wc|order|payment|fully)?(cancel\w*|refunded|void|voided|failed|declined|denied|expired|abandoned|"
    rf"chargeback|reversed|restocked|{_VOID})"
)
# "Returned" is among these, since that is how a loan ends.
_STANDING = (
    r"(wc|partially|awaiting|not|un)?(paid|payment\w*|complete|completed|fulfill?ed|fulfill?ment|delivered|"
    r"ship\w*|dispatched|sent|pending\w*|processing|processed|authori[sz]ed|approved|invoiced|"
    r"confirmed|success|successful|succeeded|ok|open|closed|new|created|placed|active|done|finished|partial|"
    r"onhold|intransit|returned|overdue|onloan|checkedout|read|reading|watched|watching)|partiallyrefunded"
)
_OF_ROWS = r"(order|payment|financial|transaction|invoice|line|lineitem|loan|reading|watch|watching)?status"
_OF_OTHERS = "user|customer|member|account|subscription|marital|stock|product"
_FLAG = r"(is|was|order)?(cancell?ed|voided|refunded|deleted)(at|on|date)?"
_RETURN_FLAG = r"(is|was)?return(ed)?"


def status_columns(table: Table, found: Mapping[str, str], chosen: Chosen) -> list[str]:
    """The columns that may say that a row was called off."""
    if "status" in chosen:
        return [name for name in [find(table, "status", chosen)] if name]
    pattern = rf"(?!{_OF_OTHERS})\w*status|(order|payment)?state|{_FLAG}|{_RETURN_FLAG}"
    free = (name for name, column in table.columns.items() if cells.is_scalar(column))
    return [name for name in free if name not in found.values() and re.fullmatch(pattern, key(name))]


def carry_down(table: Table, found: Mapping[str, str], chosen: Chosen) -> None:
    """Give each line of an order the customer, time and status that stand on its first line only."""
    if "rating" in found and "basket" not in found:
        return
    names = [found[role] for role in ("basket", "user", "time") if role in found]
    columns = {name: cells.scalars(table, name) for name in names + status_columns(table, found, chosen)}
    if len(names) < 2 or not any(_gaps(column.head(10_000)).any() for column in columns.values()):
        return
    gaps, rows = (
        {name: _gaps(column) for name, column in columns.items()},
        pl.int_range(len(table), eager=True),
    )
    # An order is a basket, or else one customer at one moment. Its later lines may lack even those.
    order = [found["basket"]] if "basket" in found else names
    bare, above = gaps[order[-1]], rows
    often = bare.sum() >= len(table) / 10 and "event" not in found  # In a log, a view has no order.
    if often and all(gaps[name].filter(bare).all() for name in names):
        above = rows.set(bare, None).forward_fill().fill_null(rows)
    keys = pl.DataFrame({str(at): columns[name].gather(above) for at, name in enumerate(order)})
    first = keys.with_columns(row=rows).select(pl.col("row").min().over(keys.columns))["row"]
    first = rows.zip_with(bare.gather(above), first)
    for name, column in columns.items():
        filled = gaps[name] & ~gaps[name].gather(first)
        # A column in which an order's lines differ is about the lines.
        differing = ~gaps[name] & column.ne_missing(column.gather(first))
        if filled.sum() > 10 * differing.sum():
            table.columns[name] = column.gather(first).zip_with(filled, column)
            table.remark(filled, f"given the {name!r} of their order's first line")


def _gaps(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().is_in(["", *cells.NEVER_IDS]).fill_null(True)
    return column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()


def called_off(
    table: Table, found: Mapping[str, str], chosen: Chosen, given: Mapping[str, float]
) -> Iterator[Bools]:
    """For each status column, the rows that came to nothing. `given` has the user's weights of statuses."""
    for name in status_columns(table, found, chosen):
        status = Coded.of(table.columns[name])
        values = cells.gaps_as_null(words(status.values))
        keys = pl.Series([value and key(value) for value in values], dtype=pl.String)
        said, own = keys.is_in(list(given)), keys.is_in([kind for kind in given if given[kind] <= 0])
        if re.fullmatch(_FLAG, key(name)):
            # The rating of an order that was refunded is still a rating.
            off = ~keys.is_in(["0", "00", "false", "no", "n", "f"]) & ~keys.str.starts_with("00000000")
            off, known = off & ("rating" not in found or "deleted" in key(name)), keys.is_not_null()
        else:
            off = keys.str.contains(f"^({_VOID if 'rating' in found else _CALLED_OFF})$")
            known = off | keys.str.contains(f"^({_STANDING})$")
        if re.fullmatch(_RETURN_FLAG, key(name)):
            telling = keys.drop_nulls().is_in(["0", "1", *cells.TRUTHS]).all()
        else:
            telling = "status" in chosen or bool(re.fullmatch(_OF_ROWS, key(name))) or off.any()
        if telling and "rating" not in found and values.count() > 1 and (new := ~(known | said)).any():
            problem = (
                f"is a status that may or may not undo its row ({cells.listing(values.filter(new))}). "
                "Give each one with --event STATUS=1 to count its rows or 0 to leave them out, "
                "or count all rows with --column status=none."
            )
            raise table.error(status.spread(new), name, problem)
        if (marked := status.spread((off & ~said) | own)).any() or telling:
            table.origin.columns[name] = "status"
        yield np.asarray(marked)
