"""What was understood about a data set, as text, HTML or plain data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from html import escape
from itertools import groupby
from textwrap import shorten
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats
from fuzzrec.data.catalog import Attribute, Catalog
from fuzzrec.data.totals import Tally
from fuzzrec.data.words import terms
from fuzzrec.text import counted, printable

_BAR = 30

Section = tuple[str, Sequence[Sequence[str]]]


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, show it in a notebook, or take `to_dict()` for JSON."""

    ratings: int
    users: int
    items: int
    events: int
    """Rows read, before a pair's repeats are merged."""
    implicit: bool
    scale: tuple[float, float]
    scale_declared: bool
    unrated: int
    """Pairs that were seen but not rated, or bought and returned."""
    withdrawn: int
    items_without_ratings: int
    items_without_attributes: int
    period: tuple[str, str] | None
    histogram: dict[str, int]
    attributes: list[dict[str, Any]]
    traits: list[dict[str, str]]
    """The name and kind of each attribute of users."""
    tables: list[dict[str, Any]]
    """For each table read: its name, the use of each column, and what was merged or left out."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _sections(self) -> list[Section]:
        """Headings, each with rows of cells: all that is shown, in either form."""
        most = max(self.histogram.values(), default=1)
        bars = [(at, f"{n:,}", "#" * -(-_BAR * n // most)) for at, n in self.histogram.items()]
        sections: list[Section] = [
            (headline(self.ratings, self.users, self.items, self.implicit), self._facts()),
            ("Degrees of liking" if self.implicit else "Ratings", bars),
            ("Attributes", list(map(_attribute_row, self.attributes))),
            ("Traits of users", [(trait["name"], trait["kind"]) for trait in self.traits]),
        ]
        for table in self.tables:
            uses = groupby(table["columns"], table["columns"].get)
            rows = [(str(use), shorten(", ".join(names), 100, placeholder=" ...")) for use, names in uses]
            sections.append((f"Columns of {table['name']}", rows))
            sections.append((f"Remarks on {table['name']}", [(remark,) for remark in table["remarks"]]))
        sections.append(("Notes", [(note,) for note in self.notes]))
        return [(heading, rows) for heading, rows in sections if rows]

    def _facts(self) -> list[tuple[str, str]]:
        """The rows under the headline. A count of 0 gets none."""
        facts = {"Feedback": "none"}
        if self.ratings:
            feedback, scale = "ratings", "{:g} to {:g}".format(*self.scale)
            if self.implicit:
                feedback = "implicit: each pair's events add up to a degree of liking"
            else:
                scale += " (declared)" if self.scale_declared else " (inferred)"
            facts = {
                "Feedback": feedback,
                "Scale": scale,
                "Events": f"{self.events:,}" if self.events > self.ratings + self.unrated else "",
                "Period": " to ".join(self.period or ()),
                "Had and returned" if self.implicit else "Seen but unrated": _any(self.unrated, "pair"),
                "Withdrawn": _any(self.withdrawn, "item"),
                "No ratings": _any(self.items_without_ratings, "item"),
            }
        facts["No attributes"] = _any(self.items_without_attributes, "item") if self.attributes else ""
        return [(name, fact) for name, fact in facts.items() if fact]

    def __repr__(self) -> str:
        blocks = []
        for heading, cells in self._sections():
            rows = [list(map(printable, row)) for row in cells]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            blocks.append("\n".join([printable(heading), *lines]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str]) -> str:
            tags = (f'<td style="text-align:left">{escape(printable(cell))}</td>' for cell in cells)
            return f"<tr>{''.join(tags)}</tr>"

        return "".join(
            f"<p><b>{escape(printable(heading))}</b></p><table>{''.join(map(row, rows))}</table>"
            for heading, rows in self._sections()
        )


def _any(number: int, noun: str) -> str:
    return counted(number, noun) if number else ""


def _attribute_row(about: dict[str, Any]) -> list[str]:
    weight = f"weight {about['weight']:g}" if about["weight"] else "filters only"
    values = f"{counted(about['values'], 'value')}: {', '.join(about['examples'])}"
    return [about["name"], about["kind"], weight, counted(about["items"], "item"), values]


def headline(ratings: int, users: int, items: int, implicit: bool) -> str:
    what = counted(ratings, "interaction" if implicit else "rating")
    return f"{what}, {counted(users, 'user')}, {counted(items, 'item')}"


def period(time: Floats | None) -> tuple[str, str] | None:
    """None where the times are all the same, or are counters rather than dates."""
    if time is None or not len(time) or not (-2e9 < time.min() < time.max() and 1e8 < time.max() < 1e11):
        return None
    first, last = (datetime.fromtimestamp(end, UTC).date().isoformat() for end in (time.min(), time.max()))
    return first, last


def histogram(ratings: Tally) -> dict[str, int]:
    values, counts = ratings.values, ratings.counts
    if len(values) <= 12 or np.isclose(values[0], values[-1]):
        labels = [f"{value:.4g}" for value in values]
    else:
        counts, edges = np.histogram(values, 10, weights=counts)
        labels = [f"{edges[at]:.4g} to {edges[at + 1]:.4g}" for at in range(10)]
    bars = dict.fromkeys(labels, 0)
    for label, count in zip(labels, counts, strict=True):
        bars[label] += int(count)
    return bars


def described(catalog: Catalog, attribute: Attribute) -> dict[str, Any]:
    column = catalog.table[attribute.name]
    if attribute.kind == "number":
        values = column.drop_nulls().unique().sort()
        examples = [f"{values[0]:g} to {values[-1]:g}"] if len(values) else []
    elif attribute.kind == "vector":
        values = column.is_not_null().arg_true()
        examples = [f"each of {column.list.len().max()!s} numbers"]
    else:
        long = catalog.values(attribute) if attribute.listed else terms(column).rename({"term": "value"})
        counts = long.group_by("value").len()
        values = counts.sort(-pl.col("len").cast(pl.Int64), "value")["value"]
        examples = [value[:30] for value in values.head(3)] + ["..."] * (len(values) > 3)
    return asdict(attribute) | {"items": column.count(), "values": len(values), "examples": examples}
