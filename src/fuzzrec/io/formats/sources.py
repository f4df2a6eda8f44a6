"""Any source in, a Table out."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.compute import require_memory
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.forks import refuse_if_forked
from fuzzrec.io.formats.databases import is_url
from fuzzrec.io.formats.delimited import read_delimited
from fuzzrec.io.formats.files import EXPECTED, Contents, Data, File, fetch
from fuzzrec.io.formats.folders import members, read_files
from fuzzrec.io.formats.frames import as_frame, from_frame, read_json
from fuzzrec.io.formats.lines import BLOCKS, read_blocks
from fuzzrec.io.formats.movielens import read_movielens
from fuzzrec.io.formats.workbooks import read_workbook
from fuzzrec.io.inference.columns import Chosen
from fuzzrec.io.inference.nested import flattened
from fuzzrec.io.table import Table

TextReader = Callable[[str, Data, Chosen, bool], Table]
"""Takes a name, UTF-8 text, the columns that the user named, and whether to leave out damaged rows."""

_NOT_TABLES = {
    "a PDF": (b"%PDF",),
    "an image": (b"\x89PNG", b"\xff\xd8\xff"),
    "a web page": (b"<!doctype", b"<!DOCTYPE", b"<html"),
    "XML": (b"<?xml",),
    "packed with zstd": (b"\x28\xb5\x2f\xfd",),
    "packed with zlib": (b"x\x01",),
    "a SQLite database, which needs --query": (b"SQLite format 3",),
}


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase) or hasattr(type(source), "read")


def open_table(
    source: Any,
    part: Contents,
    chosen: Chosen,
    encoding: str | None,
    text: TextReader = read_delimited,
    skips: bool = False,
) -> Table:
    """The table in a file, folder, pattern, stream, data frame or sparse matrix.

    `part` picks from a whole data set, `text` reads a text file, and `skips` leaves out damaged rows.
    """
    refuse_if_forked()
    if is_url(source):
        address = f"A {source.partition(':')[0]}:// address"
        raise FuzzrecError(f"{address} is read only as a database, with --query. Download a file first.")

    def read(one: Any) -> Table:
        file = one if isinstance(one, File) else fetch(one, part)
        assert file is not None
        return from_file(file, chosen, encoding, text, skips)

    if (paths := members(source)) is not None:
        with failing(str(source)):
            table = read_files(str(source), paths, read)
    elif isinstance(source, File) or is_file(source):
        table = read(source)
    else:
        with failing(f"The {part} given"):
            table = from_frame(f"the {part} frame", as_frame(source))
        table.stated = hasattr(source, "tocoo")
    table.skips = skips
    with failing(table.name):
        return flattened(table, of_events=part == "ratings")


def from_file(
    file: File, chosen: Chosen, encoding: str | None, text: TextReader = read_delimited, skips: bool = False
) -> Table:
    """The format is told by the content, since exports are often misnamed and a stream has no name."""
    name, start = file.name, file.data[:16]
    require_memory(3 * len(file.data), f"Reading {name}")
    with failing(name):
        if start.startswith(b"PAR1") and (file.data[-4:] == b"PAR1" or name.endswith(".parquet")):
            return from_frame(name, pl.read_parquet(file.data[:]))
        if start.startswith(b"ARROW1"):
            return from_frame(name, pl.read_ipc(file.data[:]))
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(file, chosen)
        for kind, starts in _NOT_TABLES.items():
            if start.startswith(starts):
                raise FuzzrecError(f"{name} is {kind}. {EXPECTED}")
        data = _utf8(name, file.data, file.encoding or encoding or "utf-8")
        if re.match(rb'\s*(\[\s*[{\]]|\{\s*")', data):
            return read_json(name, data[:])
        if (table := read_movielens(name, data, skips)) is not None:
            return table
        if text is read_delimited and re.match(BLOCKS, data):
            text = read_blocks
        table = text(name, data, chosen, skips)
        table.stated |= name.endswith(("u.data", "ratings.dat"))
        return table


@contextmanager
def failing(name: str) -> Iterator[None]:
    """Parsers raise errors of many kinds, and panics, for a damaged table."""
    # Without this Polars refuses a zone such as +05:30. It stays set, since other threads may be reading.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        yield
    except (FuzzrecError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise FuzzrecError(f"{name} cannot be read ({cause}). {EXPECTED}") from error


def _utf8(name: str, data: Data, encoding: str) -> Data:
    advice = "Name its encoding with --encoding, such as cp1252, latin-1 or utf-16."
    try:
        if codecs.lookup(encoding).name != "utf-8" or np.frombuffer(data, np.uint8).max(initial=0) > 127:
            data = str(data, encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise unknown("--encoding", encoding, ["utf-8", "utf-16", "latin-1", "cp1252"]) from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise FuzzrecError(f"{name}, line {line}: this is not {encoding} text. {advice}") from error
    if b"\0" in data[:8]:
        raise FuzzrecError(f"{name} is not {encoding} text. {EXPECTED} {advice}")
    return data
