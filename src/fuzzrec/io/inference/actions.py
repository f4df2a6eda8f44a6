"""A column of kinds of event: what each row is worth, and which rows give a rating."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats
from fuzzrec.data.actions import family, is_known, return_weight, usual_weight
from fuzzrec.data.roles import key
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.table import Table


def share_of_kinds(column: pl.Series) -> float:
    """How many of a column's first cells name a known kind of event, from 0 to 1."""
    if not cells.is_text(column):
        return 0
    kinds = cells.stated(column.head(1000))
    return sum(map(is_known, kinds)) / max(len(kinds), 1)


def giving_ratings(kinds: Coded) -> Bools:
    """Which events are of a kind whose value is a rating."""
    return kinds.spread(pl.Series([family(str(kind)) == "rating" for kind in kinds.values], dtype=pl.Boolean))


def weights(kinds: Coded, given: Mapping[str, float]) -> Floats:
    """What each row's kind of event is worth, with NaN where that is not known."""
    names = [key(kind or "") for kind in kinds.values]
    # A library's returns end its loans, and say nothing against the book.
    returned = np.nan if "loan" in map(family, names) else return_weight(given)
    usual = (returned if family(name) == "return" else usual_weight(name) for name in names)
    return np.array([given.get(name, weight) for name, weight in zip(names, usual, strict=True)])[kinds.codes]


def checked_weights(table: Table, name: str, kinds: Coded, given: Mapping[str, float]) -> Floats:
    """`weights`, where every kind must have one."""
    weight = weights(kinds, given)
    if not (unknown := np.isnan(weight) & ~kinds.missing()).any():
        return weight
    if (rated := unknown & giving_ratings(kinds)).any():
        # A weight would make one star count as much as five.
        problem = (
            "is an event that needs its rating. Name the ratings with --column rating=NAME, and give no "
            f"weights; or leave these rows out with --event {key(kinds.used(rated)[0])}=0."
        )
        raise table.error(rated, name, problem)
    problem = (
        f"is a kind of event with no weight ({cells.listing(kinds.used(unknown))}). Give each one with "
        "--event KIND=WEIGHT (a view is 1, a purchase 10, a dislike -1, and 0 leaves it out)"
    )
    alike = "" if (weight < 0).any() else ", or count all rows alike with --column event=none"
    raise table.error(unknown, name, f"{problem}{alike}.")
