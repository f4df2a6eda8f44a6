"""Text whose lines are not the rows of one table: blocks under headings, and lists of any length."""

import csv
import io
import re
from collections import Counter

import numpy as np
import polars as pl

from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.formats.delimited import read_delimited
from fuzzrec.io.formats.files import Data
from fuzzrec.io.inference.columns import Chosen, named
from fuzzrec.io.table import Table

BLOCKS = rb"\s*([^\r\n]*[\r\n]+)?\w*\d:[ ,;\t]*[\r\n]+\w"
"""How a file of blocks starts, if it is to be known without being told. A title may end in a colon too."""
_HEADING = r'^\s*"?(.*\S) ?:"?[\s,;]*$'


def read_blocks(name: str, data: Data, chosen: Chosen, skips: bool) -> Table:
    """A line such as `9:` names an item, and each line below it has a user, and any rating and time."""
    lines = pl.Series([str(data, "utf-8")]).str.replace_all(r"\r\n?", "\n").str.split("\n").explode()
    items = lines.str.extract(_HEADING)
    if not items.count():
        raise FuzzrecError(f"{name} has no line like '9:' that names an item. Read it without --layout.")
    # Blank lines stand in for the headings, so that every row keeps its line's number.
    rows = lines.set(items.is_not_null(), "").str.join("\n")[0].encode()
    table = read_delimited(name, rows, chosen, skips)
    item = items.forward_fill().gather(table.lines - 1)
    user = named(table, chosen.get("user", "1")) or next(iter(table.columns))
    rest = table.columns
    table.columns, table.stated = {user: rest.pop(user)}, True
    table.add("item", item)
    table.columns |= rest
    return table


def read_lines(name: str, data: Data, chosen: Chosen, skips: bool) -> Table:
    """A user and then their items on each line."""
    text = re.sub(r"(?m)^([^,;|\t:\r\n]+):(?:[ \t]+|(?=\r?$))", "\\1\t", str(data, "utf-8"))  # ann: tea, jam
    if re.search(r"(?m)^\w*\d +(\[|\w*\d[,;|])", text):  # 7 11,12
        text = re.sub(r"(?m)^(\w+) +", "\\1\t", text)
    # The separator is the mark on most lines, and of those the first.
    start = re.sub(r'"[^"\n]*"', "", text[:100_000]).splitlines()
    marks = Counter(mark for line in start for mark in dict.fromkeys(re.findall(r"[\t,;|]", line)))
    separator = max(marks, key=marks.__getitem__, default=" ")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row) and not re.match(r"#( |$)", row[0])}
    headings = {key(chosen.get("user", "id"))}.union(*ROLES["user"]) - {"1"}
    if rows and key(rows[min(rows)][0]) in headings:
        del rows[min(rows)]
    users = pl.Series([row[0] for row in rows.values()], dtype=pl.String)
    items = pl.Series([list(filter(None, row[1:])) for row in rows.values()], dtype=pl.List(pl.String))
    return Table.of(name, [users, items], ["user", "items"], np.array(list(rows), np.int32), "line")
