"""Events that do not fit in memory, from pieces in any order to partitions of users on disk.

1. Each piece's cells are sorted by user and written to a Parquet file.
2. For each partition, Polars streams its users' rows out of all those files. Only then are the cells
   interpreted, as a small file's are, so the way in which the source was cut changes nothing.
3. Each partition's positions become those among all ids, and its events are written for good.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec import compute
from fuzzrec.arrays import Ints
from fuzzrec.data import partitions
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.changes import with_sorted_ids
from fuzzrec.data.dataset import ID_TABLES, Dataset
from fuzzrec.data.disk import DiskEvents
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids, narrowed
from fuzzrec.data.origin import Export, Origin, Remark
from fuzzrec.data.partitions import Partitioned, in_turns
from fuzzrec.data.totals import Span
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.formats.folders import joined_cells, match_columns
from fuzzrec.io.formats.pieces import Parsing, Piece, estimated, files_of, opening, pieces
from fuzzrec.io.inference import cells, orders
from fuzzrec.io.inference.charges import with_charges_withdrawn
from fuzzrec.io.inference.columns import named
from fuzzrec.io.inference.event_columns import find_columns
from fuzzrec.io.inference.events import (
    Rules,
    listed_too,
    read_events,
    require_ratings,
    title_column,
    with_browsing,
)
from fuzzrec.io.layouts import shaped
from fuzzrec.io.table import EmptyError, Table
from fuzzrec.scratch import Scratch, require_space, root
from fuzzrec.text import counted

SCRATCH_BYTES = 100
"""For each event, at the height of a fit."""
ROW_GROUP = 2**14
_LINES = 2**40
"""Each piece's lines are numbered on from a multiple of this."""


class _Sorted(NamedTuple):
    """A piece after the first step."""

    path: Path
    blank: Table
    """Its table with no rows. The file has these columns by their numbers, and `line`."""
    found: dict[str, str]
    rows: int
    numbered: bool
    """Whether its steps are the numbers of its rows."""


@dataclass(frozen=True)
class LargeSource:
    name: str
    paths: list[Path]
    rules: Rules
    parsing: Parsing

    @classmethod
    def of(cls, source: object, rules: Rules, encoding: str | None) -> "LargeSource | None":
        """None for a source that fits in memory, or that is no files with a row per event."""
        if rules.layout != "rows" or not (paths := files_of(source)):
            return None
        size = sum(path.stat().st_size for path in paths)
        if not compute.on_cluster() and compute.fits(partitions.BYTES_AT_WORK * size):  # A row takes a byte.
            return None
        rows, cells_read = estimated(paths)
        fits = compute.fits(partitions.BYTES_AT_WORK * rows + cells_read)
        if fits and not (compute.on_cluster() and rows > partitions.EVENTS):
            return None
        if compute.on_cluster() and not _shared(paths):
            if fits:  # The caller then reads it, and sends each worker a copy.
                return None
            raise FuzzrecError(
                f"With about {rows:,.0f} events, the workers must find the files, and the scratch folder "
                f"{root()}, under the same names. Put the files on a shared disk, and name a folder there "
                "in the variable TMPDIR; or do without the cluster."
            )
        require_space(SCRATCH_BYTES * rows, f"Working through about {rows:,.0f} events")
        name = str(paths[0]) if len(paths) == 1 else str(source)
        paths = [path.absolute() for path in paths] if compute.on_cluster() else paths
        return cls(name, paths, rules, Parsing(rules.chosen, encoding, rules.skips))

    def opening(self) -> Table:
        """Its first rows, so that a mistake about the columns or the catalog shows at once."""
        for path in self.paths:
            try:
                return opening(path, self.parsing).table(self.name, self.parsing)
            except EmptyError:
                continue
        raise EmptyError(f"{self.name} has no rows of data. Expected a table with a row per rating or item.")

    def read(self, table: Table, found: dict[str, str], catalog: Catalog | None) -> Dataset:
        """As `read_events`. `table` and `found` are those of the opening, and are filled in."""
        with Scratch.new().removed_on_failure() as scratch:
            cut, users = self._sorted(scratch, table, found)
            if users.is_empty():
                raise FuzzrecError(f"{self.name}: no row has a user in column {found['user']!r}.")
            reader = self._reader(cut, Ids(users["user"]), table, found, titled=catalog is None)
            runs = partitions.cut(users["rows"].to_numpy())
            parts = Partitioned(reader, runs, on_disk=True).kept("Regrouping")
            scratch.remove()
        data = _joined(parts, reader.users, table, catalog, [each.blank.origin for each in cut])
        data = data if data.event_counts.all() else with_sorted_ids(data)
        require_ratings(table, data)
        return with_charges_withdrawn(data, table, found, self.rules.chosen)

    def _reader(
        self, cut: list[_Sorted], users: Ids, table: Table, found: dict[str, str], titled: bool
    ) -> "_Reader":
        """It loads only the columns in use, so those that the user gave by number are now given by name."""
        given = self.rules.chosen
        title = title_column(table, found, given) if titled else None
        chosen = {
            role: named(table, given[role]) or given[role] for role in given.keys() & {"rating", "status"}
        }
        rules = self.rules._replace(chosen=chosen | {"title": title or "none"}, for_update=True)
        return _Reader(
            cut, users, found, {*found.values(), *orders.status_columns(table, found, given), title}, rules
        )

    def _sorted(
        self, scratch: Scratch, table: Table, found: dict[str, str]
    ) -> tuple[list[_Sorted], pl.DataFrame]:
        """The first step, and each `user` with their number of `rows`, in rising order."""
        cut, users = [], [pl.DataFrame(schema={"user": pl.Int64, "rows": pl.Int64})]
        for done in in_turns(partial(self._sort, scratch), pieces(self.paths, self.parsing), "Reading"):
            if done:
                cut.append(piece := done[0])
                _agree(table, found, piece)
                users.append(done[1])
                if sum(map(len, users[1:])) > len(users[0]):
                    users = [_counted(users)]
        return cut, _counted(users).sort("user")

    def _sort(self, scratch: Scratch, piece: Piece) -> tuple[_Sorted, pl.DataFrame] | None:
        try:
            table, rules = shaped(piece.table(self.name, self.parsing), self.rules)
        except EmptyError:
            return None
        given = set(table.columns)
        found = find_columns(table, rules.chosen, bool(rules.events))
        orders.carry_down(table, found, rules.chosen)
        table.drop(table.lines <= piece.own)
        if numbered := found.get("step", found["user"]) == "row" and "row" not in given:
            table.columns["row"] = pl.int_range(1, len(table) + 1, eager=True)
        rows, coded = len(table), table.undamaged(lambda: cells.ids(table, found["user"]))
        user = coded.values.gather(coded.codes) if coded.values.dtype.is_integer() else coded.column()
        table.columns[found["user"]] = user
        table.leave_out(user.is_null(), "with no user")
        frame = pl.DataFrame({str(at): column for at, column in enumerate(table.columns.values())})
        key = str(list(table.columns).index(found["user"]))
        frame = frame.with_columns(line=table.lines.astype(np.int64)).sort(key, maintain_order=True)
        with scratch.file() as file:
            try:
                frame.write_parquet(file, compression="lz4", row_group_size=ROW_GROUP)
            except pl.exceptions.ComputeError as error:  # This is how Polars reports a full disk.
                raise OSError(0, str(error)) from error
        blank = {name: pl.Series(dtype=column.dtype) for name, column in table.columns.items()}
        done = _Sorted(
            Path(file.name), replace(table, columns=blank, lines=np.empty(0, int)), found, rows, numbered
        )
        return done, frame.group_by(user=key).agg(rows=pl.len().cast(pl.Int64))


@dataclass(frozen=True)
class _Reader:
    """The second step."""

    pieces: list[_Sorted]
    users: Ids
    found: dict[str, str]
    needed: set[str | None]
    rules: Rules

    def __call__(self, users: Ints) -> Dataset:
        """A partition, whose users' ids are their positions among all. Its `origins` say how it was read."""
        ids, first, user = Ids(self.users.take(users)), self.pieces[0].blank, self.found["user"]
        names = [name for name in first.columns if name in self.needed]
        above = np.cumsum([0, *(piece.rows for piece in self.pieces)]).tolist()
        scans = [self._scan(at, names, ids.values, above[at]) for at in range(len(self.pieces))]
        frames = pl.collect_all(scans, engine="streaming")
        columns = {name: joined_cells([frame[str(at)] for frame in frames]) for at, name in enumerate(names)}
        columns[user] = pl.Series(ids.find_all(columns[user]))
        parts = tuple(
            part._replace(above=part.above + at * _LINES)
            for at, piece in enumerate(self.pieces)
            for part in piece.blank.parts
        )
        lines = pl.concat(frame["line"] for frame in frames).to_numpy()
        table = replace(first, origin=Origin(first.name), columns=columns, lines=lines, parts=parts)
        table.take(np.argsort(lines))
        data = read_events(table, self.found, self.rules, None)
        # A fresh log has none of the tables that were derived from it.
        return replace(
            data, users=Ids(data.users.values + users[0]), held=replace(data.log), origins=(table.origin,)
        )

    def _scan(self, number: int, names: list[str], ids: pl.Series, above: int) -> pl.LazyFrame:
        piece, user = self.pieces[number], self.found["user"]
        columns = {name: pl.col(str(at)) for at, name in enumerate(piece.blank.columns)}
        if piece.blank.columns[user].dtype != ids.dtype:
            columns[user] = columns[user].cast(ids.dtype)
        if piece.numbered:
            columns["row"] = columns["row"] + above
        rows = pl.scan_parquet(piece.path, glob=False).filter(
            columns[user].is_between(pl.lit(ids[0]), pl.lit(ids[-1]))
        )
        wanted = (columns[name].alias(str(at)) for at, name in enumerate(names))
        return rows.select(*wanted, pl.col("line") + number * _LINES)


def _shared(paths: list[Path]) -> bool:
    probe = Scratch.new()
    return compute.workers_see([*paths, probe.path])


def _agree(table: Table, found: dict[str, str], piece: _Sorted) -> None:
    """A column may show its role only in a later piece. It cannot have two."""
    # An error is to name the files.
    first, other = (replace(each, origin=Origin(each.parts[0].name)) for each in (table, piece.blank))
    match_columns(first, other)
    piece.blank.columns = other.columns
    for role, column in piece.found.items():
        column = named(table, column) or column
        if found.setdefault(role, column) != column:
            raise FuzzrecError(
                f"{table.name}: the {role} is column {found[role]!r} in some rows, and {column!r} in others. "
                f'Choose with --column "{role}={column}".'
            )
        table.origin.columns[column] = role


def _counted(users: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(users, how="vertical_relaxed").group_by("user").sum()


def _joined(
    parts: Partitioned[Dataset], users: Ids, table: Table, catalog: Catalog | None, origins: list[Origin]
) -> Dataset:
    """The third step."""
    ids = {name: list[pl.Series]() for name in ("items", "kinds", "baskets")}
    titles, implicit, scales, export = Catalog.empty().table.with_columns(time=0.0), set(), [], Export()
    spans = dict.fromkeys(("time", "step"), Span.of(None))
    for part in parts:
        origins += part.origins
        export = export._replace(refunds=export.refunds or part.export.refunds)
        spans = {name: span + Span.of(getattr(part.log, name)) for name, span in spans.items()}
        if part.export.until is not None:
            export = export._replace(until=max(export.until or 0, part.export.until))
        if len(part.log):
            implicit.add(part.implicit)
            scales += [part.declared_scale] if part.declared_scale else []
            titles = pl.concat([titles, _dated_titles(part)]).sort("time", maintain_order=True)
            titles = titles.unique("item", keep="last")
        for name, found in ids.items():
            found.append(getattr(part, name).texts)
            if name != "baskets":  # Partitions share their items and kinds, but hardly any basket.
                found[:] = [pl.concat(found).unique()]
    table.origin.remarks = _remarks(origins)
    table.origin.columns |= {
        name: use for each in origins for name, use in each.columns.items() if use == "status"
    }
    if len(implicit) > 1:
        raise FuzzrecError(
            f"{table.name}: many users' ratings are all 1, and other users' are not. If they are ratings, "
            "state their --scale; if they are counts, say so with --column count=NAME."
        )
    items = Ids.sorted(listed_too(table, narrowed(ids["items"][0]), catalog))
    kinds, baskets = (Ids.sorted(pl.concat(ids[name])) for name in ("kinds", "baskets"))
    scale = Scale(min(s.low for s in scales), max(s.high for s in scales)) if scales else None
    if export.until is not None:
        export = export._replace(until=float(spans["time"].ends.max(initial=export.until)))
    nothing = Events(*np.empty((2, 0), np.int32))
    described = (catalog or Catalog(titles.drop("time"))).aligned(items)
    data = Dataset(users, items, nothing, described, scale, True in implicit, kinds, baskets, export=export)
    oldest = {name: float(span.ends[0]) for name, span in spans.items() if len(span.ends)}
    placed = parts.through(partial(_placed, data, oldest))
    return replace(data, held=DiskEvents.written(placed.load, placed.keys, len(kinds) > 0))


def _dated_titles(part: Dataset) -> pl.DataFrame:
    """With the time of each item's last event, so that a product that was renamed gets its later name."""
    last = np.zeros(len(part.items))
    if part.log.time is not None and part.catalog.table["title"].count():
        np.maximum.at(last, part.log.item, part.log.time)
    return part.catalog.table.with_columns(time=last).drop_nulls()


def _placed(whole: Dataset, oldest: dict[str, float], part: Dataset) -> Events:
    own = {name: ids for name, ids in ID_TABLES.items() if name != "user"}
    places = {name: getattr(whole, ids).find_all(getattr(part, ids).values) for name, ids in own.items()}
    log = part.log.renumbered(places | {"user": part.users.values.to_numpy().astype(np.int32)})
    gaps = {name: np.full(len(log), value) for name, value in oldest.items() if name not in log.names}
    return with_browsing(Events(**log.columns() | gaps), whole.kinds)


def _remarks(origins: Iterable[Origin]) -> list[Remark]:
    """Each once, with the rows of all the pieces and partitions counted, and the place of the first."""
    first: dict[str, Remark] = {}
    rows: dict[str, int] = {}
    for remark in (remark for origin in origins for remark in origin.remarks):
        some = re.fullmatch(r"([\d,]+) rows? (.*)", remark.text, re.DOTALL)
        first.setdefault(text := some[2] if some else remark.text, remark)
        if some:
            rows[text] = rows.get(text, 0) + int(some[1].replace(",", ""))
    return [
        remark._replace(text=f"{counted(rows[text], 'row')} {text}") if text in rows else remark
        for text, remark in first.items()
    ]
