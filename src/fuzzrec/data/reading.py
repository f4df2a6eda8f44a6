"""The one way in for ratings, catalogs, tags and pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Rows
from fuzzrec.data import cells, options
from fuzzrec.data.attributes import read_catalog
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.columns import assign
from fuzzrec.data.databases import is_query, read_query
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.files import Part, fetch
from fuzzrec.data.ids import Ids, narrowed
from fuzzrec.data.ratings import Rules, find_columns, read_ratings
from fuzzrec.data.sources import from_file, from_frame, is_file, open_table
from fuzzrec.data.table import EmptyError, Origin, Table, counted
from fuzzrec.errors import FuzzrecError
from fuzzrec.forks import refuse_if_forked

SIMULATED = "This is the bundled sample. Its films are real, but its ratings are simulated."


def read(
    source: Any = None,
    items: Any = None,
    *,
    tags: Any = None,
    scale: options.ScaleLike | None = None,
    attributes: options.Attributes | None = None,
    columns: options.Assignments | None = None,
    events: options.Assignments | None = None,
    unrated: float | str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    query: str | None = None,
) -> Dataset:
    """Read ratings, a catalog, or both. With neither, read the bundled sample.

    A table is a path, "-" for standard input, an open file, a data frame or a SciPy sparse matrix.

    Args:
        source: A table of ratings or events, a MovieLens zip, folder or name, or a database.
        items: A table with a row per item. It replaces a data set's own catalog.
        tags: A long table of item, value and perhaps weight.
        scale: The lowest and highest rating, as `(1, 5)` or "1:5".
        attributes: The columns that describe items, each as "COLUMN[:KIND[:WEIGHT]]".
        columns: Columns by role, where the names do not tell: `{"rating": "Note"}` or "rating=Note".
        events: The weight of each kind of event: `{"view": 1}` or "view=1".
        unrated: The rating that stands for "seen but not rated".
        dates: "day-first" or "month-first", for dates like 01/02/2024.
        encoding: The encoding of text files, if not UTF-8.
        query: The SQL that selects ratings from `source`. `items` and `tags` may then be SQL too.
    """
    refuse_if_forked()
    chosen, wishes = options.columns(columns), options.attributes(attributes)
    marker = None if unrated is None else options.number("--unrated", unrated)
    rules = Rules(chosen, options.scale(scale), marker, options.events(events), options.dates(dates))

    def table(given: Any, part: Part) -> Table | None:
        if query is not None and (part == "ratings" or is_query(given)):
            return read_query(source, query if part == "ratings" else given, f"the {part} query")
        return None if given is None else open_table(given, part, chosen, encoding)

    notes = []
    ratings, listed, tagged = table(source, "ratings"), table(items, "items"), table(tags, "tags")
    if not (ratings or listed or tagged):
        from fuzzrec.data.sample import tables

        ratings, listed = map(from_frame, ("the sample's ratings", "the sample's catalog"), tables())
        notes.append(SIMULATED)
    elif not listed and not query and is_file(source) and (own := fetch(source, "items", optional=True)):
        listed = from_file(own, chosen, encoding)

    found = find_columns(ratings, rules) if ratings else {}
    catalog = None
    if listed or tagged:
        catalog = read_catalog(listed, tagged, chosen, wishes, found or chosen)
    elif wishes:
        raise FuzzrecError("--attribute names a column of the catalog. Give one with --items.")
    if ratings:
        data = read_ratings(ratings, found, rules, catalog)
        if not found.keys() & {"rating", "count", "event"} and "not used" in ratings.origin.columns.values():
            notes.append(f"{ratings.name} has no rating column, so each row counts as a purchase or a play.")
        notes += _lost_zeros(data, catalog) if catalog else []
    else:
        nothing = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "rating": pl.Float64})
        data = Dataset.build(nothing, catalog, rules.scale)
    origins = tuple(table.origin for table in (ratings, listed, tagged) if table)
    return replace(data, notes=(*notes, *_left_out(origins)), origins=origins)


def read_split(train: Any, test: Any, items: Any = None, **reading: Any) -> tuple[Dataset, Bools]:
    """A training and a test table as one Dataset, and which of its ratings are the test's.

    Each is a Dataset, or is read with the keywords of `read`. A pair in both stays in training only.
    """
    first = train if isinstance(train, Dataset) else read(train, items, **reading)
    second = (
        test if isinstance(test, Dataset) else read(test, **{**reading, "tags": None, "attributes": None})
    )
    if first.implicit != second.implicit:
        raise FuzzrecError("Of the training and test tables, one has a rating column and the other has none.")
    parts = first, second
    users = Ids.sorted(pl.concat([part.users.texts for part in parts]))
    known = Ids.sorted(pl.concat([part.items.texts for part in parts]))
    user_at = [users.find_all(part.users.values) for part in parts]
    item_at = [known.find_all(part.items.values) for part in parts]
    seen = first.unrated
    both = replace(
        first,
        users=users,
        items=known,
        user=np.r_[user_at[0][first.user], user_at[1][second.user]],
        item=np.r_[item_at[0][first.item], item_at[1][second.item]],
        rating=np.r_[first.rating, second.rating],
        time=None if first.time is None or second.time is None else np.r_[first.time, second.time],
        unrated=Rows.group(
            user_at[0][seen.row], item_at[0][seen.column], seen.value, (len(users), len(known))
        ),
        catalog=first.catalog.aligned(known),
        notes=first.notes + second.notes,
        origins=first.origins + second.origins,
    )
    keep = pl.Series(both.user.astype(np.int64) * len(known) + both.item).is_first_distinct().to_numpy()
    if (shared := int((~keep).sum())) == len(second):
        raise FuzzrecError("Every test rating is in the training table too, so none is left to test on.")
    note = f"Left out {counted(shared, 'test rating')} whose user and item are in the training table."
    both = replace(both, notes=(*both.notes, note)) if shared else both
    return both.subset(keep), (np.arange(len(keep)) >= len(first))[keep]


def read_pairs(
    source: Any, *, columns: options.Assignments | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """`user` and `item`, in the order given and with repeats. There may be none."""
    try:
        return _read_rows(
            source.tolist() if isinstance(source, np.ndarray) else source, [], columns, encoding
        )
    except EmptyError:
        if is_file(source):  # An empty file is more likely a failed export.
            raise
        return pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})


def read_predictions(
    source: Any, *, columns: options.Assignments | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Another program's predicted ratings: `user`, `item` and `prediction` (null where it made none)."""
    return _read_rows(source, ["prediction"], columns, encoding)


def read_lists(
    source: Any, *, columns: options.Assignments | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Another program's lists: `user`, `item` and `rank` from 1, by rank, else score, else row order."""
    frame = _read_rows(source, [], columns, encoding, optional=["rank", "score"])
    if order := [pl.col("rank")] * ("rank" in frame) + [-pl.col("score")] * ("score" in frame):
        frame = frame.sort(order, nulls_last=True, maintain_order=True)
    frame = frame.select("user", "item").unique(maintain_order=True)
    return frame.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user")).sort("user", "rank")


def read_ids(
    source: Any, *, columns: options.Assignments | None = None, encoding: str | None = None
) -> pl.Series:
    """The distinct items of a stock list: a table's id column, or one id per line. It may be empty."""
    chosen = options.columns(columns)
    try:
        table = open_table(source, "items", chosen, encoding, listing=True)
    except EmptyError:
        return pl.Series(dtype=pl.String)
    name = assign(table, {"id": "1"} if len(table.columns) == 1 else chosen, ["id"])["id"]
    return narrowed(cells.ids(table, name).column().cast(pl.String).drop_nulls().unique(maintain_order=True))


def _read_rows(
    source: Any,
    required: list[str],
    columns: options.Assignments | None,
    encoding: str | None,
    optional: list[str] | None = None,
) -> pl.DataFrame:
    chosen = options.columns(columns)
    table = open_table(source, "ratings", chosen, encoding)
    if optional and not table.headed and len(table.columns) > 2 and not set(optional) & set(chosen):
        raise FuzzrecError(f"{table.name} has no header. Say --column rank=3 or --column score=3.")
    frame = {}
    for role, name in assign(table, chosen, ["user", "item", *required], optional or ()).items():
        if role in ("user", "item"):
            frame[role] = cells.ids(table, name).column()
            if frame[role].has_nulls():
                raise table.error(frame[role].is_null(), name, f"is no id. Each row needs its {role}.")
        else:
            frame[role] = pl.Series(cells.numbers(table, name, thousands=role == "rank"), nan_to_null=True)
    return pl.DataFrame(frame).select("user", "item", pl.exclude("user", "item"))


def _lost_zeros(data: Dataset, catalog: Catalog) -> list[str]:
    """A line if rated items would be in the catalog but for leading zeros, which spreadsheets drop."""
    ids = data.items.texts.to_frame("id").with_columns(
        bare=pl.col("id").str.strip_chars_start("0"),
        listed=pl.col("id").is_in(catalog.table["item"].implode()),
    )
    twins = ids.filter(~pl.col("listed")).join(ids.filter("listed"), on="bare").sort("id")
    if twins.is_empty():
        return []
    return [
        f"The catalog has {counted(twins['id'].n_unique(), 'rated item')} only with other leading zeros, "
        f"such as {twins['id'][0]!r} and {twins['id_right'][0]!r}. They count as different items. "
        "If they are the same, export both tables with ids as text."
    ]


def _left_out(origins: tuple[Origin, ...]) -> list[str]:
    """One line for all the rows that were left out, if any were."""
    parts = [
        f"of {origin.name}: {', '.join(remarks)}"
        for origin in origins
        if (remarks := [str(remark) for remark in origin.remarks if remark.left_out])
    ]
    return [f"Left out {'; '.join(parts)}."] if parts else []
