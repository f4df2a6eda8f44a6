"""A source that is too large for memory, as pieces that can be read by themselves, on any worker."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, cycle
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.compute import blocks
from fuzzrec.data import partitions
from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits
from fuzzrec.io.formats.files import File, fetch, locate, ratings_file, reading
from fuzzrec.io.formats.folders import BYTES_PER_CELL, members, read_files
from fuzzrec.io.formats.frames import from_frame
from fuzzrec.io.formats.lines import BLOCKS
from fuzzrec.io.formats.sources import failing, from_file
from fuzzrec.io.inference.columns import Chosen
from fuzzrec.io.inference.nested import flattened
from fuzzrec.io.table import EmptyError, Table

LEAD = 200
"""A piece begins with about this many rows of the last, since an order's lines may depend on its first."""
USUAL_ROW = 128
"""Its bytes in memory. A piece of a wider table has fewer rows."""
_HEAD = 2**16


class Parsing(NamedTuple):
    chosen: Chosen
    encoding: str | None
    skips: bool

    def table(self, file: File) -> Table:
        return from_file(file, self.chosen, self.encoding, skips=self.skips)


@dataclass(frozen=True)
class Piece:
    """Whole files, or with `span` some of one file's rows or bytes."""

    paths: list[Path]
    span: tuple[int, int] | None = None
    header: bytes | None = None
    """For text, all that stands above its rows."""
    before: int = 0
    """How many of the file's lines or rows come before the span."""
    own: int = 0
    """And how many come before the first that is no other piece's."""

    def table(self, name: str, parsing: Parsing) -> Table:
        """Its rows, with the lead."""
        with failing(name):
            table = read_files(name, self.paths, lambda path: self._read(path, parsing))
            return flattened(replace(table, skips=parsing.skips), of_events=True)

    def _read(self, path: Path, parsing: Parsing) -> Table:
        if self.span is None:
            file = fetch(path, "ratings")
            assert file is not None
            return parsing.table(file)
        start, end = self.span
        if self.header is None:
            with failing(str(path)):
                rows = _scan(path).slice(start, end - start).collect()
            return from_frame(str(path), rows, np.arange(start, end) + 1)
        with reading(str(path)), path.open("rb") as text:
            text.seek(start)
            data = self.header + text.read(end - start)
        shift = self.before - self.header.count(b"\n")
        try:
            table = parsing.table(File(str(path), data))
        except FuzzrecError as error:
            raise type(error)(_moved(error.for_command, shift)) from None
        # What was skipped above the table is told once, by the file's first piece.
        remarks = (each for each in table.origin.remarks if each.where or not self.own)
        table.origin.remarks = [each._replace(where=_moved(each.where, shift)) for each in remarks]
        return replace(table, lines=table.lines + np.int64(shift))


def files_of(source: object) -> list[Path]:
    """Those that hold a source's events, if it is nothing but files."""
    if (paths := members(source)) is None and isinstance(source, str | os.PathLike) and source != "-":
        path, inner = locate(source)
        with suppress(OSError, ValueError):
            paths = [] if inner else [ratings_file(path)]
    return [path for path in paths or () if os.path.isfile(path) and path.stat().st_size]  # noqa: PTH113


class Size(NamedTuple):
    rows: float
    in_memory: float
    """The bytes of the cells, before they are interpreted."""


def estimated(paths: list[Path]) -> Size:
    """By the largest file. What cannot be read counts as empty here, and gets its error when it is read."""
    sizes = [path.stat().st_size for path in paths]
    with suppress(OSError, ValueError, pl.exceptions.PolarsError):
        head = _head(path := paths[int(np.argmax(sizes))])
        if head.startswith(b"PAR1"):
            rows = _height(path) * sum(sizes) / max(sizes)
            return Size(rows, rows * BYTES_PER_CELL * len(_scan(path).collect_schema()))
        if _is_rows(head):
            return Size(sum(sizes) * head.count(b"\n") / len(head), 3 * sum(sizes))
        return Size(sum(sizes) / 6, 15 * sum(sizes))  # As for packed text.
    return Size(0, 0)


def pieces(paths: list[Path], parsing: Parsing) -> list[Piece]:
    """Small files are put together, and large ones are cut if they are Parquet or plain text."""
    sizes, (rows, in_memory) = np.array([path.stat().st_size for path in paths]), estimated(paths)
    per_row = sizes.sum() / max(rows, 1)
    most = sizes.sum() * partitions.EVENTS / max(rows, in_memory / USUAL_ROW, 1)
    found: list[Piece] = []
    for run in blocks(sizes, most):
        # Only the last file of a run can be a large one.
        *small, last = (paths[at] for at in run)
        with reading(str(last)), failing(str(last)):
            cut = _cut(last, most, per_row, parsing) if sizes[run[-1]] > 1.25 * most else []
        whole = small if cut else [*small, last]
        found += [Piece(whole)] * bool(whole) + cut
    return found


def opening(path: Path, parsing: Parsing) -> Piece:
    """A file's first rows, from which its columns can be told."""
    with reading(str(path)), failing(str(path)):
        if (head := _head(path)).startswith(b"PAR1"):
            return Piece([path], (0, min(_height(path), 100_000)))
        if not _can_be_cut(head, parsing):
            return Piece([path])
        with path.open("rb") as file:
            return Piece([path], (0, len(_rows(file, 64 * _HEAD))), b"")


def _moved(message: str, shift: int) -> str:
    """
    >>> _moved("orders.csv, lines 3, 7: 2 fields", 100)
    'orders.csv, lines 103, 107: 2 fields'
    """

    def shifted(numbers: re.Match[str]) -> str:
        return ", ".join(str(int(number) + shift) for number in numbers[0].split(", "))

    return re.sub(r"(?<=\bline )\d+|(?<=\blines )\d+(, \d+)*", shifted, message, count=1)


def _cut(path: Path, most: float, per_row: float, parsing: Parsing) -> list[Piece]:
    if (head := _head(path)).startswith(b"PAR1"):
        height = _height(path)
        step = max(int(most / path.stat().st_size * height), 1)
        spans = ((own, (max(own - LEAD, 0), min(own + step, height))) for own in range(0, height, step))
        return [Piece([path], span, own=own) for own, span in spans]
    if not _can_be_cut(head, parsing):
        return []
    with suppress(EmptyError), path.open("rb") as file:
        above = int(parsing.table(File(str(path), _rows(file, _HEAD))).lines[0]) - 1
        file.seek(0)
        header = b"".join(file.readline() for _ in range(above))
        marks = [(len(header), above), *_marks(file, int(most), int(LEAD * per_row), above)]
        found = []
        for at in range(0, len(marks) - 2, 2):  # Marks alternate between the start of a lead and its end.
            (start, before), (_, own), (end, _) = marks[at], marks[at + 1], marks[min(at + 3, len(marks) - 1)]
            found.append(Piece([path], (start, end), header, before, own if at else 0))
        return found
    return []


def _marks(file: IO[bytes], most: int, lead: int, lines: int) -> Iterator[tuple[int, int]]:
    """Places between rows, each as its offset and the number of lines before it."""
    for size in chain([1], cycle([most, lead])):
        if not (text := _rows(file, size)):
            return
        lines += text.count(b"\n")
        yield file.tell(), lines


def _rows(file: IO[bytes], size: int) -> bytes:
    """At least this many bytes, up to the end of a row. A field in quotes may hold line ends."""
    text = file.read(size) + file.readline(limits.FIELD_BYTES)
    if text.count(b'"') % 2:
        end, more = file.tell(), b""
        while len(more) < _HEAD and (line := file.readline(_HEAD)):
            if (more := more + line).count(b'"') % 2:
                return text + more
        file.seek(end)  # It was a bare quote, as for inches.
    return text


def _can_be_cut(head: bytes, parsing: Parsing) -> bool:
    with suppress(LookupError):
        return _is_rows(head) and "a\n".encode(parsing.encoding or "utf-8").endswith(b"a\n")
    return False


def _is_rows(head: bytes) -> bool:
    """Whether it is text with a row on each line: not packed, not one JSON value, and not in blocks."""
    if b"\0" in head or b"\n" not in head or re.match(BLOCKS, head):
        return False
    return not re.match(rb"\s*[\[{]", head) or bool(re.match(rb"\s*\{.*\}\s*\n\s*\{", head))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _height(path: Path) -> int:
    return int(_scan(path).select(pl.len()).collect().item())
