"""Delimited text: find the separator and the header, then let Polars parse."""

import csv
import io
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints
from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits
from fuzzrec.io.formats.files import Data, Mapped
from fuzzrec.io.inference.columns import Chosen, find_header, is_number, recognised, usual_width
from fuzzrec.io.table import DamagedError, EmptyError, Table, blank, shown
from fuzzrec.text import counted

# Of separators that fit equally well the first wins: `1;7;4,5` also splits evenly at the comma.
SEPARATORS = ("\t", "::", ";", ",", "|", " ")
Type = type[pl.DataType]

_ONE_BYTE = "\x1f"
_HEAD_BYTES = 130_000  # Under the csv module's limit for a field.
_HEAD_LINES = 200
_QUOTE, _NEWLINE = b'"\n'
# Database shells and Markdown draw rules and fences, and the shells count the rows below the table.
_RULE = re.compile(rb"(?m)^(?:(?=[^\n-]*+---)[-+|:,;\t ]++|```\w*)(?=\r?$)")
_FOOTER = re.compile(rb"(?m)^\(?\d+ rows?(?: affected| selected\.| in set.*)?\)?(?=\s*\Z)")
_NUMERIC = {name: role for role in ("rating", "count", "time") for names in ROLES[role] for name in names}


def read_delimited(
    name: str, data: Data, chosen: Chosen, skips: bool = False, separators: Sequence[str] = SEPARATORS
) -> Table:
    """A table from UTF-8 text. `skips` leaves out rows with a field too many or too few."""
    if re.search(rb"\r[^\n]", data[:_HEAD_BYTES]):
        data = re.sub(rb"\r*\n|\r", b"\n", data)
    if _RULE.search(data[:2000]):
        data = _RULE.sub(b"", data)
    if footer := _FOOTER.search(data, max(len(data) - 100, 0)):
        data = data[: footer.start()]
    head = data[:_HEAD_BYTES]
    head = head if len(data) <= _HEAD_BYTES else head[: head.rfind(b"\n") + 1 or None]
    head = b"\n".join(head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES])
    if declared := re.match(rb'(?i)"?sep=([\t !#-~])"?\r?\n', head):
        separators, head = [declared[1].decode()], head[declared.end() - 1 :]
    separator = max(separators, key=lambda separator: _fit(_rows(head, separator)[0], chosen))
    rows, lines_above = _rows(head, separator)
    start, headed = find_header(rows, chosen)
    if not rows or not any(rows[start]):
        raise EmptyError(f"{name} is empty. Expected a table with a row per rating or item.")

    header, sample, skipped = rows[start], rows[start + headed :], lines_above[start + headed]
    if headed and _has_row_names(header, sample, head.split(b"\n")[skipped:]):
        header = ["", *header]
    elif headed and header[0] == "#" and usual_width(sample)[0] == len(header) - 1 and separator == " ":
        header = header[1:]  # NumPy writes its header as a comment.
    limits.check(f"{name} has more than {{}} columns", len(header), limits.COLUMNS)
    types = [pl.String if chosen else _type(header, headed, at, sample) for at in range(len(header))]
    least = max(at for at, label in enumerate(header, 1) if label) if headed else len(header)
    data, separator = _regular(data, separator, skipped)
    cells, lines, fields = _parse(name, data, separator, skipped, types, least)
    if (ragged := fields > 0).any():
        if not skips or ragged.mean() > 0.5:
            raise _ragged(name, data, lines[ragged], fields[ragged], least, ragged.mean() > 0.5, headed)
        cells = [column.set(pl.Series(ragged), None) for column in cells]
    if data.find(b"'") >= 0 or data.find(b"=") >= 0:
        cells = [_unescaped(column) if column.dtype == pl.String else column for column in cells]
    while len(cells) > 1 and not (headed and header[len(cells) - 1]) and blank(cells[-1:]).all():
        cells.pop()
    table = Table.of(name, cells, header if headed else None, lines, "line")
    table.skipped_above(sum(map(any, rows[:start])))
    table.remark_lines(lines[ragged], "with a field too many or too few", left_out=True)
    return table


def read_grid(name: str, data: Data, chosen: Chosen, skips: bool) -> Table:
    """A table whose first row may hold ids, so that no column is parsed as numbers."""
    return read_delimited(name, data, {"corner": "1", **chosen}, skips)


def _ragged(
    name: str, data: Data, lines: Ints, fields: Ints, least: int, most: bool, headed: bool
) -> FuzzrecError:
    """The error for rows with the wrong number of fields, which may be `most` of the rows."""
    line = data[:].split(b"\n", lines[0])[lines[0] - 1].decode().strip()
    sizes = f"{counted(int(fields[0]), 'field')}, but the table has {counted(least, 'column')}"
    advice = (
        "Put quotes around a field that holds the separator." if fields[0] > least else "Add what it lacks."
    )
    if len(set(fields)) > 1 or not headed:
        advice += " If each line is a user and their items, add --layout user-lists."
    return (FuzzrecError if most else DamagedError)(
        f"{name}, line {lines[0]}: {shown(line)} has {sizes}. {advice}"
    )


def read_listing(name: str, data: Data, chosen: Chosen, skips: bool) -> Table:
    """An id or a title on each line, spaces and commas included, unless a header shows a table."""
    lines = pl.Series(re.split(r"\r\n?|\n", str(data, "utf-8"))).str.strip_chars()
    names = {key(column) for column in chosen.values()}.union(*ROLES["id"])
    for cells in (re.split(r"[,;|\t]", line) for line in lines.filter(lines != "").head(5)):
        if len(cells) > 1 and names & set(map(key, cells)):
            return read_delimited(name, data, chosen, skips, SEPARATORS[:-1])
    lines = _unescaped(lines.str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"')).replace("", None)
    above = next((at + 1 for at in lines.is_not_null().arg_true()[:1] if key(lines[at]) in names), 0)
    return Table.of(name, [lines[above:]], None, np.arange(above, len(lines)) + 1, "line")


def _unescaped(column: pl.Series) -> pl.Series:
    """Without what keeps a spreadsheet from taking text for a number (`="007"`) or a formula (`'=1`)."""
    return column.str.replace(r'^="([\w-]*)"$', "$1").str.replace(r"^'('*[=+\-@])", "$1")


def _rows(head: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows of a short text, and how many lines stand above each and above the next."""
    regular, separator = _regular(head, separator, 0)
    lines = (line.replace("\r", "") for line in io.StringIO(str(regular, "utf-8", "ignore")[:_HEAD_BYTES]))
    reader = csv.reader(map(str.strip, lines) if separator == " " else lines, delimiter=separator)
    rows, above = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        above.append(reader.line_num)
    return rows, above


def _fit(rows: list[list[str]], chosen: Chosen) -> tuple[bool, bool, int, bool]:
    """How well a separator fits: it gives a known header, rows of one width, and ids in one piece."""
    start, headed = find_header(rows, chosen)
    width, share = usual_width(rows[start:])
    if width < 2:
        return False, False, 0, False
    first = rows[start]
    known = headed and len(first) > 1 and recognised(first, chosen) > 0
    whole = not any(mark in cell for cell in first for mark in SEPARATORS[:-1])
    return known and whole, known, 1 + round(share * 3), not re.search(r"^\d+[ |]\d", first[0])


def _has_row_names(header: list[str], sample: list[list[str]], lines: list[bytes]) -> bool:
    """R's `write.table` starts each row with a quoted label, and gives that column no name."""
    return len(sample) > 1 and all(
        len(row) == len(header) + 1 and row[-1] and line.startswith(b'"%d"' % number)
        for number, (row, line) in enumerate(zip(sample, lines, strict=False), 1)
    )


def _type(header: list[str], headed: bool, at: int, sample: list[list[str]]) -> Type:
    """Ratings and times are parsed as they are read, for speed. Ids never are: `007` is not `7`."""
    cells = [row[at] for row in sample if len(row) > at and row[at]]
    role = _NUMERIC.get(key(header[at])) if headed else {2: "rating", 3: "time"}.get(at)
    if role == "rating" and all(is_number(cell) and "," not in cell for cell in cells):
        return pl.Float64
    return pl.Int64 if role and all(map(str.isdecimal, cells)) else pl.String


def _regular(data: Data, separator: str, skipped: int) -> tuple[Data, str]:
    """The text as RFC 4180 has it, which is all that Polars promises to parse. No line moves."""
    if separator == "::":
        data, separator = data[:].replace(b"::", _ONE_BYTE.encode()), _ONE_BYTE
    if separator == " " and (data[:1] == b" " or data.find(b"  ") >= 0 or data.find(b"\n ") >= 0):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= )', rb"\1", data)
    if data.find(b'"') < 0:
        return data, separator
    data = b"\n" * skipped + b"".join(data[:].split(b"\n", skipped)[skipped:])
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
    name: str, data: Data, separator: str, skipped: int, types: Sequence[Type], least: int
) -> tuple[list[pl.Series], Ints, Ints]:
    """The columns, the line on which each row starts, and its number of fields if that is wrong, else 0.

    A row needs `least` fields or more.
    """

    read_csv = partial(pl.read_csv, glob=False, has_header=False, separator=separator)

    def parse(data: Data, skipped: int, types: Sequence[Type], ragged: bool) -> pl.DataFrame:
        source = data.path if isinstance(data, Mapped) else data
        schema = {f"column_{at}": type for at, type in enumerate(types)}
        return read_csv(source, skip_lines=skipped, schema=schema, truncate_ragged_lines=ragged)

    width = len(types)
    try:
        cells = parse(data, skipped, types, ragged=False).get_columns()
        height = len(cells[0])
        one_line_each = data.find(b'"') < 0 or data[:].count(b"\n", 0, -1) + 1 == skipped + height
        if one_line_each and not cells[least - 1].has_nulls():
            return (
                cells,
                np.arange(skipped + 1, skipped + height + 1, dtype=np.int32),
                np.zeros(height, np.int8),
            )
    except pl.exceptions.PolarsError:
        # Polars takes the table's width from its first row, so it is given an empty one of the right width.
        body = separator.encode() * (width - 1) + b"\n" + b"".join(data[:].split(b"\n", skipped)[skipped:])
        cells = parse(body, 0, [pl.String] * width, ragged=True).slice(1).get_columns()

    # Polars names no line for a long row, and fills a short one without a word.
    lines, fields, filled = (part[skipped:] for part in _shape(data[:], separator))
    if len(lines) != len(cells[0]):
        raise FuzzrecError(f"{name} is not a table of delimited text: its quotes or line ends are broken.")
    wrong = (filled > width) | ((fields < least) & ~blank(cells))
    return cells, lines, fields * wrong


def _shape(data: bytes, separator: str) -> tuple[Ints, Ints, Ints]:
    """For each row: its first line, its number of fields, and that less any empty ones at its end."""
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    quotes, newlines = np.flatnonzero(text == _QUOTE), np.flatnonzero(text == _NEWLINE)
    marks = np.flatnonzero(text == ord(separator))
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0] if len(quotes) else marks
    last_lines = np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
    ends = newlines[last_lines]
    before = np.searchsorted(marks, np.r_[0, ends[:-1]])
    padding = np.isin(np.arange(256), list(f'{separator}" \r'.encode()))
    content_ends, moving = ends.copy(), np.arange(len(ends))
    for _ in range(1000):
        moving = moving[padding[text[content_ends[moving] - 1]]]
        content_ends[moving] -= 1
    fields, filled = (np.searchsorted(marks, stops) - before + 1 for stops in (ends, content_ends))
    return np.r_[1, last_lines[:-1] + 2], fields, filled
