"""Delimited text: find the separator and the header, then let Polars parse."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints
from fuzzrec.data import limits
from fuzzrec.data.columns import ROLES, Chosen, find_header, is_number, key, recognised, usual_width
from fuzzrec.data.table import Table, blank, counted
from fuzzrec.errors import FuzzrecError

# Of separators that fit equally well the first wins: `1;7;4,5` also splits evenly at the comma.
SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_ONE_BYTE = "\x1f"
_HEAD_BYTES = 130_000  # Under the csv module's limit for a field.
_QUOTE, _NEWLINE = b'"\n'
_NUMERIC = frozenset().union(*(names for role in ("rating", "count", "time") for names in ROLES[role]))


def read_delimited(name: str, data: bytes, chosen: Chosen) -> Table:
    """A table from UTF-8 text."""
    if re.search(rb"\r[^\n]", data[:_HEAD_BYTES]):
        data = re.sub(rb"\r*\n|\r", b"\n", data)
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    head = head if len(data) <= _HEAD_BYTES else head[: head.rfind("\n") + 1 or None]
    declared = re.match(r'"?sep=(.)"?\r?\n', head, re.IGNORECASE)
    if declared and declared[1].isascii() and declared[1] not in '"\r\0':
        separator, head = declared[1], head[declared.end() - 1 :]
    else:
        separator = max(SEPARATORS, key=lambda separator: _fit(_rows(head, separator)[0], chosen))
    rows, first_lines = _rows(head, separator)
    start, headed = find_header(rows, chosen)
    if not rows or not any(rows[start]):
        raise FuzzrecError(f"{name} is empty. Expected a table with a row per rating or item.")

    header, sample, skipped = rows[start], rows[start + headed :], first_lines[start + headed]
    if headed and _has_row_names(header, sample, head.split("\n")[skipped:]):
        header = ["", *header]
    limits.check(f"{name} has more than {{}} columns", len(header), limits.COLUMNS)
    numeric = [
        (key(label) in _NUMERIC if headed else at == 2 == len(header) - 2)
        and all(is_number(row[at]) and "," not in row[at] for row in sample if len(row) > at and row[at])
        for at, label in enumerate(header)
    ]
    least = max(at for at, label in enumerate(header, 1) if label) if headed else len(header)
    data, separator = _regular(data, separator, skipped)
    cells, lines = _parse(name, data, separator, skipped, numeric, least)
    if b"'" in data:
        # Undo the apostrophe that keeps a spreadsheet from taking text for a formula.
        cells = [c.str.replace(r"^'('*[=+\-@])", "$1") if c.dtype == pl.String else c for c in cells]
    while len(cells) > 1 and not (headed and header[len(cells) - 1]) and blank(cells[-1:]).all():
        cells.pop()
    table = Table.of(name, cells, header if headed else None, lines, "line")
    table.skipped_above(sum(map(any, rows[:start])))
    return table


def _rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows of a text, and how many lines stand above each and above the next."""
    if separator == "::":
        head, separator = head.replace(separator, _ONE_BYTE), _ONE_BYTE
    lines = (line.replace("\r", "") for line in io.StringIO(head))
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    rows, above = [], [0]
    for row, _ in zip(reader, range(200), strict=False):
        rows.append([cell.strip() for cell in row])
        above.append(reader.line_num)
    return rows, above


def _fit(rows: list[list[str]], chosen: Chosen) -> tuple[bool, bool, float]:
    """How well a separator fits: it gives a header that is known, and rows of one width."""
    start, headed = find_header(rows, chosen)
    width, share = usual_width(rows[start:])
    if not headed or not recognised(rows[start], chosen):
        return False, width > 1, round(share * 3) if width > 1 else 0
    whole = not any(mark in cell for cell in rows[start] for mark in SEPARATORS[:-1])
    return whole or recognised(rows[start], chosen) > 1, width > 1 and whole and share > 0.5, 0


def _has_row_names(header: list[str], sample: list[list[str]], lines: list[str]) -> bool:
    """R's `write.table` starts each row with a quoted label, and gives that column no name."""
    return len(sample) > 1 and all(
        len(row) == len(header) + 1 and row[-1] and line.startswith(f'"{number}"')
        for number, (row, line) in enumerate(zip(sample, lines, strict=False), 1)
    )


def _regular(data: bytes, separator: str, skipped: int) -> tuple[bytes, str]:
    """The text as RFC 4180 has it, which is all that Polars promises to parse. No line moves."""
    if separator == "::":
        data, separator = data.replace(b"::", _ONE_BYTE.encode()), _ONE_BYTE
    if separator == " " and (data.startswith(b" ") or b"  " in data or b"\n " in data):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= )', rb"\1", data)
    if b'"' not in data:
        return data, separator
    data = b"\n" * skipped + b"".join(data.split(b"\n", skipped)[skipped:])
    text = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    edge = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    if len(quotes) % 2 == 0 and edge[text[quotes[::2] - 1]].all() and edge[text[quotes[1::2] + 1]].all():
        return data, separator
    pad = "" if separator == " " else " *+"
    edges = f"{re.escape(separator)}\\r\\n"
    field = (
        rf'(?<![^{edges}])(?:{pad}"((?:[^"]++|"")*+)"{pad}|{pad}"((?:[^"\\]++|\\.)*+)"{pad}'
        rf'|([^"{edges}]*+"[^{edges}]*+))(?![^{edges}])'
    )
    return re.sub(field.encode(), _quoted, data), separator


def _quoted(field: re.Match[bytes]) -> bytes:
    """A field that was padded with spaces, escaped with backslashes, or holds a bare quote."""
    padded, escaped, bare = field.groups()
    if padded is None:
        padded = (bare or re.sub(rb'\\(["\\])', rb"\1", escaped)).replace(b'"', b'""')
    return b'"' + padded + b'"'


def _parse(
    name: str, data: bytes, separator: str, skipped: int, numeric: Sequence[bool], least: int
) -> tuple[list[pl.Series], Ints]:
    """The columns, and the line on which each row starts. A row needs `least` fields or more."""

    def parse(numeric: Sequence[bool], ragged: bool) -> list[pl.Series]:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema={f"column_{at}": pl.Float64 if is_ else pl.String for at, is_ in enumerate(numeric)},
            truncate_ragged_lines=ragged,
            missing_columns="insert",
            extra_columns="ignore" if ragged else "raise",
        ).get_columns()

    width = len(numeric)
    try:
        cells = parse(numeric, ragged=False)
        height = len(cells[0])
        one_line_each = b'"' not in data or data.count(b"\n", 0, -1) + 1 == skipped + height
        if one_line_each and not cells[least - 1].has_nulls():
            return cells, np.arange(skipped + 1, skipped + height + 1, dtype=np.int32)
    except pl.exceptions.PolarsError:
        cells = parse([False] * width, ragged=True)

    # Polars names no line for a long row, and fills a short one without a word.
    lines, fields, filled = (part[skipped:] for part in _shape(data, separator))
    if len(lines) != len(cells[0]):
        raise FuzzrecError(f"{name} is not a table of delimited text: its quotes or line ends are broken.")
    wrong = (filled > width) | ((fields < least) & ~blank(cells))
    if wrong.any():
        row = wrong.argmax()
        advice = " Put quotes around a field that holds the separator." if fields[row] > width else ""
        raise FuzzrecError(
            f"{name}, line {lines[row]}: found {counted(int(fields[row]), 'field')}, but the table has "
            f"{counted(least, 'column')}.{advice}"
        )
    return cells, lines


def _shape(data: bytes, separator: str) -> tuple[Ints, Ints, Ints]:
    """For each row: its first line, its number of fields, and that less any empty ones at its end."""
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    quotes, newlines = np.flatnonzero(text == _QUOTE), np.flatnonzero(text == _NEWLINE)
    marks = np.flatnonzero(text == ord(separator))
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0] if len(quotes) else marks
    last_lines = np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
    ends = newlines[last_lines]
    before = np.searchsorted(marks, np.r_[0, ends])
    padding = np.isin(np.arange(256), list(f'{separator}" \r'.encode()))
    content_ends, moving = ends.copy(), np.arange(len(ends))
    for _ in range(1000):
        moving = moving[padding[text[content_ends[moving] - 1]]]
        content_ends[moving] -= 1
    filled = np.searchsorted(marks, content_ends) - before[:-1] + 1
    return np.r_[1, last_lines[:-1] + 2], np.diff(before) + 1, filled
