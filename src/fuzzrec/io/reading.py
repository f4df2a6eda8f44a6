"""The one way in for ratings, catalogs, tags, users and pairs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Ints, places
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.changes import rewritten, with_newer, with_sorted_ids
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import narrowed
from fuzzrec.data.origin import SIMULATED, Origin
from fuzzrec.data.totals import pairs_had
from fuzzrec.errors import FuzzrecError
from fuzzrec.forks import refuse_if_forked
from fuzzrec.io.formats.databases import is_query, read_query
from fuzzrec.io.formats.delimited import read_listing
from fuzzrec.io.formats.files import Contents, fetch
from fuzzrec.io.formats.frames import from_frame
from fuzzrec.io.formats.sources import is_file, open_table
from fuzzrec.io.inference import cells, options
from fuzzrec.io.inference.attributes import read_catalog, with_title_words
from fuzzrec.io.inference.columns import Roles, assign, named
from fuzzrec.io.inference.event_columns import find_columns
from fuzzrec.io.inference.events import Rules, read_events
from fuzzrec.io.inference.nested import flattened
from fuzzrec.io.inference.options import Assignments
from fuzzrec.io.inference.traits import with_traits
from fuzzrec.io.layouts import LAYOUTS, open_newer, open_ratings, shaped
from fuzzrec.io.regrouping import LargeSource
from fuzzrec.io.table import DamagedError, EmptyError, Table
from fuzzrec.io.writing import written
from fuzzrec.text import counted


@contextmanager
def _offering_to_skip() -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        advice = "Or leave out such rows, and have them counted, with --damaged skip."
        raise FuzzrecError(f"{error.for_command} {advice}") from None


@_offering_to_skip()
def read(
    source: Any = None,
    items: Any = None,
    *,
    tags: Any = None,
    users: Any = None,
    scale: options.ScaleLike | None = None,
    attributes: options.Attributes | None = None,
    columns: Assignments = None,
    events: Assignments = None,
    unrated: float | str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    query: str | None = None,
    layout: str | None = None,
    damaged: str | None = None,
) -> Dataset:
    """Read ratings, a catalog, or both. With neither, read the bundled sample.

    A table is a path, a folder or a pattern of files with the same columns, "-" for standard input, an open
    file, a data frame or a SciPy sparse matrix. Files with more events than fit in memory are regrouped on
    disk; see `using`.

    Args:
        source: A table of ratings or events, a MovieLens zip, folder or name, or a database.
        items: A table with a row per item. It replaces a data set's own catalog.
        tags: A long table of item, value and perhaps weight.
        users: A table with a row per user, and traits such as age or country. It replaces a data set's own.
        scale: The lowest and highest rating, as `(1, 5)` or "1:5".
        attributes: The columns that describe items, each as "COLUMN[:KIND[:WEIGHT]]".
        columns: Columns by role, where the names do not tell: `{"rating": "Note"}` or "rating=Note".
        events: The weight of each kind of event: `{"view": 1}` or "view=1".
        unrated: The rating that stands for "seen but not rated".
        dates: "day-first" or "month-first", for dates like 01/02/2024.
        encoding: The encoding of text files, if not UTF-8.
        query: The SQL that selects ratings from `source`. The other tables may then be SQL too.
        layout: How `source` is laid out, if not as "rows": the grids "users-by-items" and "items-by-users",
            "user-lists", "item-blocks" or "one-user".
        damaged: "skip" leaves out and counts the rows that cannot be read, which are otherwise an error.

    >>> read({"customer": ["ann", "ann", "bob"], "sku": ["tea", "tea", "jam"], "quantity": [1, 2, 1]})
    <Dataset: 2 interactions, 2 users, 2 items>
    """
    refuse_if_forked()
    chosen, wishes = options.columns(columns), options.attributes(attributes)
    marker = None if unrated is None else options.number("--unrated", unrated)
    rules = Rules(chosen, options.scale(scale), marker, options.events(events), options.dates(dates))
    skips = options.choice("--damaged", damaged or "stop", ("stop", "skip")) == "skip"
    rules = rules._replace(layout=options.choice("--layout", layout or "rows", LAYOUTS), skips=skips)

    def table(given: Any, part: Contents) -> Table | None:
        if query is not None and (part == "ratings" or is_query(given)):
            selected = read_query(source, query if part == "ratings" else given, f"the {part} query")
            return flattened(replace(selected, skips=skips), of_events=part == "ratings")
        if given is not None and part == "ratings":
            return open_ratings(given, rules, encoding)
        return None if given is None else open_table(given, part, chosen, encoding, skips=skips)

    notes = []
    large = None if query else LargeSource.of(source, rules, encoding)
    ratings = large.opening() if large else table(source, "ratings")
    listed, tagged = table(items, "items"), table(tags, "tags")
    if not (ratings or listed or tagged):
        from fuzzrec.io.sample import tables

        ratings, listed = map(from_frame, ("the sample's ratings", "the sample's catalog"), tables())
        notes.append(SIMULATED)
    elif not listed and not query and is_file(source) and (own := fetch(source, "items", optional=True)):
        listed = table(own, "items")
    people = table(users, "users")
    if not people and not query and is_file(source) and (own := fetch(source, "users", optional=True)):
        people = table(own, "users")

    ratings, rules = shaped(ratings, rules) if ratings else (None, rules)
    found = find_columns(ratings, rules.chosen, bool(rules.events)) if ratings else {}
    catalog = None
    if listed or tagged:
        catalog = read_catalog(listed, tagged, chosen, wishes, found or chosen)
    elif wishes:
        raise FuzzrecError("--attribute names a column of the catalog. Give one with --items.")
    if ratings:
        data = large.read(ratings, found, catalog) if large else read_events(ratings, found, rules, catalog)
        notes += ratings.notes
        if not found.keys() & {"rating", "count", "event"} and "not used" in ratings.origin.columns.values():
            notes.append(f"{ratings.name} has no rating column, so each row counts as a purchase or a play.")
        notes += _lost_zeros(data, catalog) if catalog else []
    else:
        nothing = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "rating": pl.Float64})
        data = Dataset.of(nothing, catalog, declared_scale=rules.scale)
    headings = tuple(found[role] for role in ("count", "basket", "time", "item", "user") if role in found)
    data = replace(data, catalog=with_title_words(data.catalog), headings=headings)
    data = with_traits(data, people, found.get("user")) if people else data
    origins = tuple(table.origin for table in (ratings, listed, tagged, people) if table)
    if ratings and ratings.headed and not ratings.stated:  # They keep their roles if empty in a later file.
        chosen = {role: found[role] for role in ("user", "item")} | chosen
    kept: dict[str, Any] = {"chosen": chosen, "unrated": marker, "events": rules.events, "dates": rules.dates}
    kept |= {"layout": rules.layout, "skips": skips}
    notes += _left_out(origins)
    if SIMULATED not in notes:
        export = data.export._replace(
            written=_written(source), catalog_written=_written(source if items is None else items)
        )
        data = replace(data, export=export)
    return replace(data, notes=tuple(notes), origins=origins, options=kept | {"encoding": encoding})


def _written(source: Any) -> float:
    """What is no file is as new as this moment."""
    return (written(os.fspath(source)) if isinstance(source, str | os.PathLike) else 0) or time.time()


def read_newer(
    source: Any,
    earlier: Dataset,
    *,
    columns: Assignments = None,
    encoding: str | None = None,
    layout: str | None = None,
) -> Dataset:
    """Later events, read as the earlier ones were. There may be none."""
    try:
        newer = (
            source if isinstance(source, Dataset) else _read_like(source, earlier, columns, encoding, layout)
        )
    except EmptyError:
        return replace(earlier.with_events(np.empty(0, int)), notes=())
    scale = earlier.scale
    if not newer.implicit and ((newer.rating < scale.low) | (newer.rating > scale.high)).any():
        raise FuzzrecError(f"The newer events hold ratings that are not on the model's scale of {scale}.")
    if newer.implicit and not earlier.implicit:
        note = "The newer events have no ratings, so they count as seen but unrated."
        return replace(newer, notes=(*newer.notes, note))
    return newer


def _read_like(
    source: Any, earlier: Dataset, columns: Assignments, encoding: str | None, layout: str | None
) -> Dataset:
    kept, given = earlier.options, options.columns(columns)
    before, scale = kept.get("chosen", {}), None if earlier.implicit else earlier.scale
    layout = options.choice("--layout", layout or kept.get("layout", "rows"), LAYOUTS)
    said = kept.get("unrated"), kept.get("events", {}), kept.get("dates")
    rules = Rules(before | given, scale, *said, True, layout, kept.get("skips", False))
    table, rules = open_newer(source, rules, encoding or kept.get("encoding"))
    # The later events may come from a program that uses the usual names.
    chosen = {r: n for r, n in before.items() if named(table, n) or n.casefold() in ("none", "row")} | given
    table, rules = shaped(table, rules._replace(chosen=chosen))
    found = find_columns(table, rules.chosen)
    if "rating" not in found or earlier.implicit:
        rules = rules._replace(scale=None, unrated=None)
    return replace(read_events(table, found, rules, None), notes=tuple(_left_out((table.origin,))))


def read_split(train: Any, test: Any, items: Any = None, **reading: Any) -> tuple[Dataset, Ints]:
    """A training and a test table as one Dataset, and how many of each user's first events are for training.

    Each is a Dataset, or is read with the keywords of `read`. A pair rated in both stays in training only.
    """
    first = train if isinstance(train, Dataset) else read(train, items, **reading)
    second = (
        test
        if isinstance(test, Dataset)
        else read(test, **reading | dict.fromkeys(("tags", "users", "attributes")))
    )
    if second.implicit and not first.implicit and not isinstance(test, Dataset):  # Its ratings may all be 1.
        with suppress(FuzzrecError):
            second = read_newer(test, first)
    if first.implicit != second.implicit:
        raise FuzzrecError("Of the training and test tables, one has a rating column and the other has none.")
    both = replace(with_sorted_ids(with_newer(first, second)), origins=first.origins + second.origins)
    trained = np.append(first.event_counts, 0)[first.users.find_all(both.users.values)]
    shared = 0 if both.implicit else first.total(pairs_had) + second.total(pairs_had) - both.total(pairs_had)
    if shared == len(second):
        raise FuzzrecError("Every test rating is in the training table too, so none is left to test on.")
    note = f"Left out {counted(shared, 'test rating')} whose user and item are in the training table."
    notes = first.notes + second.notes + ((note,) if shared else ())
    return replace(rewritten(both, partial(_unshared, trained)) if shared else both, notes=notes), trained


def _unshared(trained: Ints, log: Events, users: Ints) -> Events:
    """Without the test events of pairs that are in training."""
    held: Bools = places(log.user) >= trained[log.user]
    return log.take(~(held & np.isin(log.latest, log.latest[~held])))


def read_pairs(source: Any, *, columns: Assignments = None, encoding: str | None = None) -> pl.DataFrame:
    """`user` and `item`, in the order given and with repeats. There may be none."""
    rows = source.tolist() if isinstance(source, np.ndarray) else source
    try:
        return _read_rows(rows, columns, encoding)
    except EmptyError:
        if is_file(source):  # An empty file is more likely a failed export.
            raise
        return pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})


def read_predictions(
    source: Any, *, columns: Assignments = None, encoding: str | None = None
) -> pl.DataFrame:
    """Another program's predicted ratings: `user`, `item` and `prediction` (null where it made none)."""
    return _read_rows(source, columns, encoding, required=["prediction"])


def read_lists(source: Any, *, columns: Assignments = None, encoding: str | None = None) -> pl.DataFrame:
    """Another program's lists: `user`, `item` and `rank` from 1, by rank, else score, else row order."""
    frame = _read_rows(source, columns, encoding, optional=["rank", "score"])
    if order := [pl.col("rank")] * ("rank" in frame) + [-pl.col("score")] * ("score" in frame):
        frame = frame.sort(order, nulls_last=True, maintain_order=True)
    frame = frame.select("user", "item").unique(maintain_order=True)
    return frame.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user")).sort("user", "rank")


def read_ids(source: Any, *, columns: Assignments = None, encoding: str | None = None) -> pl.Series:
    """The distinct items of a stock list: a table's id column, or one id per line. It may be empty."""
    chosen = options.columns(columns)
    try:
        table = open_table(source, "items", chosen, encoding, text=read_listing)
    except EmptyError:
        return pl.Series(dtype=pl.String)
    name = assign(table, {"id": "1"} if len(table.columns) == 1 else chosen, ["id"])["id"]
    return narrowed(cells.ids(table, name).column().cast(pl.String).drop_nulls().unique(maintain_order=True))


def _read_rows(
    source: Any, columns: Assignments, encoding: str | None, required: Roles = (), optional: Roles = ()
) -> pl.DataFrame:
    """`user`, `item` and the columns of numbers that play these roles, with every row as it stands."""
    chosen = options.columns(columns)
    table = open_table(source, "ratings", chosen, encoding)
    if optional and not table.headed and len(table.columns) > 2 and not set(optional) & set(chosen):
        raise FuzzrecError(f"{table.name} has no header. Say --column rank=3 or --column score=3.")
    frame = {}
    for role, name in assign(table, chosen, ["user", "item", *required], optional).items():
        if role in ("user", "item"):
            frame[role] = cells.ids(table, name).column()
            if frame[role].has_nulls():
                raise table.error(frame[role].is_null(), name, f"is no id. Each row needs its {role}.")
        else:
            frame[role] = pl.Series(cells.numbers(table, name, thousands=role == "rank"), nan_to_null=True)
    return pl.DataFrame(frame).select("user", "item", pl.exclude("user", "item"))


def _lost_zeros(data: Dataset, catalog: Catalog) -> list[str]:
    """A line if rated items would be in the catalog but for leading zeros, which spreadsheets drop."""
    ids = data.items.texts.to_frame("id").with_columns(bare=pl.col("id").str.strip_chars_start("0"))
    listed = ids["id"].is_in(catalog.table["item"].implode())
    twins = ids.filter(~listed).join(ids.filter(listed), on="bare").sort("id")
    if twins.is_empty():
        return []
    return [
        f"The catalog has {counted(twins['id'].n_unique(), 'rated item')} only with other leading zeros, "
        f"such as {twins['id'][0]!r} and {twins['id_right'][0]!r}. They count as different items. "
        "If they are the same, export both tables with ids as text."
    ]


def _left_out(origins: tuple[Origin, ...]) -> list[str]:
    """One line for all the rows that were left out, if any were."""
    reasons = [(origin.name, [str(r) for r in origin.remarks if r.left_out]) for origin in origins]
    parts = [f"of {name}: {', '.join(remarks)}" for name, remarks in reasons if remarks]
    return [f"Left out {'; '.join(parts)}."] if parts else []
