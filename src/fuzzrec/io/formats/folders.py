"""A folder or a pattern of files as one table. Cells are joined before any is interpreted, so that the
way in which the rows were cut into files changes nothing."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from fuzzrec.compute import require_memory, run
from fuzzrec.data.origin import Origin, Remark
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.formats.files import is_movielens, locate, reading
from fuzzrec.io.table import EmptyError, Part, Table

BYTES_PER_CELL = 24
MOST_REMARKS = 10
_CLUTTER = re.compile(
    r"(?i)(\.|~\$|readme|license).*|_[^=]*|.*(\.(crc|md|fuzzrec)|~)|thumbs\.db|desktop\.ini"
)


def members(source: object) -> list[Path] | None:
    """The files of a folder or a pattern, with part-2 before part-10. None for any other source."""
    if not isinstance(source, str | os.PathLike):
        return None
    with reading(str(path := locate(source)[0])):
        if path.is_dir():
            found = None if is_movielens(path) else list(_files(path.iterdir()))
        elif path.exists() or not re.search(r"[*?[]", str(path)):
            return None
        else:
            # `**` reaches into folders such as `_temporary`, so every part that a wildcard filled is judged.
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
            wild = ((match, set(match.parts) - set(path.parts)) for match in matches)
            found = list(_files(match for match, names in wild if not any(map(_CLUTTER.fullmatch, names))))
        # A link such as `latest` must not count a file twice.
        return found and sorted(
            {os.path.realpath(file): file for file in sorted(found)[::-1]}.values(), key=_natural
        )


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.name == "_delta_log":
            raise FuzzrecError(
                f"{path.parent} is a Delta table, whose files hold deleted rows too. Export it."
            )
        if not _CLUTTER.fullmatch(path.name):
            yield from _files(path.iterdir()) if path.is_dir() else [path]


def _natural(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), path


def read_files(name: str, paths: list[Path], read: Callable[[Path], Table]) -> Table:
    """The rows of all these files, which must have the same columns."""
    if not (paths := [path for path in paths if path.stat().st_size]):
        raise FuzzrecError(f"There are no files with data in {name!r}.")

    def table_of(path: Path) -> Table | None:
        try:
            return _with_folder_columns(read(path), path)
        except EmptyError:
            return None

    sizes, purpose = np.cumsum([path.stat().st_size for path in paths]), f"Reading {name}"
    require_memory(3 * sizes[-1], purpose)
    tables, cells = list[Table](), 0
    for done, table in zip(sizes, run(table_of, paths, "Reading", local=True), strict=True):
        if table:
            tables.append(table)
            match_columns(tables[0], table)
            cells += len(table) * len(table.columns)
        # A packed file's size says little, so those read so far stand for the rest.
        require_memory(BYTES_PER_CELL * cells * (sizes[-1] / done - 1), purpose)
    if not tables:
        raise EmptyError(f"{name} has no rows of data. Expected a table with a row per rating or item.")
    return _joined(name, tables)


def _with_folder_columns(table: Table, path: Path) -> Table:
    """Spark and Hive take a column out of the files, and name folders by it: `date=2024-01-31`."""
    pairs = (part.partition("=") for part in path.parent.parts)
    named = {unquote(name): unquote(value) for name, equals, value in pairs if name and equals}
    if {"year", "month", "day"} <= named.keys() and "date" not in named:
        named["date"] = "-".join(named.pop(part).zfill(2) for part in ("year", "month", "day"))
    for name, value in named.items():
        cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
        table.columns.setdefault(name, pl.repeat(cell, len(table), dtype=pl.String, eager=True))
    return table


def match_columns(first: Table, other: Table) -> None:
    """Give `other` the first table's capitals, and refuse any further difference."""
    spelling = {name.casefold(): name for name in first.columns.keys() - other.columns.keys()}
    other.columns = {spelling.pop(name.casefold(), name): cells for name, cells in other.columns.items()}
    if first.columns.keys() != other.columns.keys():
        raise FuzzrecError(
            f"The files must have the same columns, but {_differing(first, other)} and "
            f"{_differing(other, first)}. Choose some of them with a pattern, as in 'orders-*.csv'."
        )


def _differing(table: Table, other: Table) -> str:
    if not table.headed:
        return f"{table.name} has {len(table.columns)} columns with no header"
    own = [repr(name) for name in table.columns if name not in other.columns]
    return f"{table.name} has {', '.join(own[:5]) + ', ...' * (len(own) > 5) or 'no others'}"


def _joined(name: str, tables: list[Table]) -> Table:
    first = tables[0]
    above = np.cumsum([0, *(table.lines.max() for table in tables)]).tolist()
    parts = tuple(Part(table.name, table.unit, lines) for table, lines in zip(tables, above, strict=False))
    remarks = [
        remark._replace(where=f"{table.name}, {remark.where}".removesuffix(", "))
        for table in tables
        for remark in table.origin.remarks
    ]
    if more := remarks[MOST_REMARKS:]:
        remarks[MOST_REMARKS:] = [Remark(f"{len(more):,} more such cases", "", any(r.left_out for r in more))]
    return Table(
        Origin(name, remarks=remarks),
        {label: joined_cells([table.columns[label] for table in tables]) for label in first.columns},
        np.concatenate([table.lines + np.int64(lines) for table, lines in zip(tables, above, strict=False)]),
        first.unit,
        first.headed,
        all(table.stated for table in tables),
        parts=parts,
    )


def joined_cells(pieces: list[pl.Series]) -> pl.Series:
    """Where the files' types differ, the cells become text, as in one CSV file: no id loses a digit."""
    types = {piece.dtype for piece in pieces if piece.count()} or {pieces[0].dtype}
    if any(dtype.is_nested() for dtype in types):
        return pl.concat([piece.to_frame("cells") for piece in pieces], how="vertical_relaxed").to_series()
    common = types.pop() if len(types) == 1 else pl.String()
    return pl.concat([piece.cast(common) for piece in pieces])
