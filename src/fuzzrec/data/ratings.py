"""From a table of ratings or events to at most one rating per user and item."""

import operator
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import thread_count
from fuzzrec.data import cells
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.cells import Coded
from fuzzrec.data.columns import Chosen, assign, find, key
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Ids
from fuzzrec.data.stars import VERDICTS, checked_scale, is_worded, read_stars
from fuzzrec.data.table import Remark, Table, counted, shown
from fuzzrec.data.times import DateOrder, join_clock, seconds
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.membership import engagement
from fuzzrec.fuzzy.scale import Scale

EVENT_WEIGHTS = {
    kind: weight
    for weight, kinds in {
        0.0: "impression removefromcart",
        1.0: "view viewed viewitem pageview pv detail click clicked play played watch listen read",
        3.0: "cart addtocart addcart basket addtobasket wishlist addtowishlist like fav favorite bookmark",
        10.0: "buy bought purchase purchased order ordered transaction checkout borrow loan",
    }.items()
    for kind in kinds.split()
}


class Rules(NamedTuple):
    """What the user said about a ratings table."""

    chosen: Chosen
    scale: Scale | None
    unrated: float | None
    events: Mapping[str, float]
    dates: DateOrder | None


def find_columns(table: Table, rules: Rules) -> dict[str, str]:
    """The columns of `user`, `item`, perhaps `time`, and either `rating` or any of `count` and `event`."""
    chosen, required, hint = rules.chosen, ["user", "item"], " Give a catalog with --items."
    wants_implicit = bool(rules.events) or any(
        find(table, r, chosen) for r in ("count", "event") if r in chosen
    )
    if wants_implicit and "rating" in chosen and find(table, "rating", chosen):
        raise FuzzrecError("Name a rating column, or counts and events, but not both.")
    if not table.headed:
        names = list(table.columns)
        if len(names) > 4 and not {"user", "item"} <= set(chosen):
            raise FuzzrecError(
                f"{table.name} has {len(names)} columns and no header. Say which is which, "
                "as in --column user=1 --column item=2 --column rating=3."
            )
        dated = len(names) == 3 and "rating" not in chosen and _is_time(table.columns[names[2]])
        optional = ["time"] if wants_implicit or dated else ["rating", "time"]
        optional = [role for role in optional if len(names) <= 4 or role in chosen]
        return assign(table, chosen, required, optional + [r for r in ("count", "event") if r in chosen])
    if "time" not in chosen:
        join_clock(table)
    if not wants_implicit and "rating" in assign(table, chosen, required, ["rating"], hint):
        return assign(table, chosen, required, ["rating", "time"])
    if rules.events:
        required.append("event")
    found = assign(
        table, chosen, required, [r for r in ("count", "event", "time") if r not in required], hint
    )
    if not wants_implicit and "rating" not in chosen:
        _refuse_unknown_ratings(table, found)
    return found


def _is_time(column: pl.Series) -> bool:
    start = column.drop_nulls().head(20)
    return (
        cells.is_scalar(start) and start.cast(pl.String).str.contains(r"^\d{9}|\w[-/. ]\w+[-/., ]+\d").all()
    )


def _refuse_unknown_ratings(table: Table, found: dict[str, str]) -> None:
    """Ratings under a name that is not known must not pass for purchases, where one star counts as liked."""
    for name, column in table.columns.items():
        if name in found.values() or name.isdigit() or not cells.is_scalar(column):
            continue
        if re.search(r"price|cost|amount|total|tax|discount|shipping|size|age$|id$|index|unnamed", key(name)):
            continue
        if found.keys() & {"count", "event"} and not re.search("rating|score|stars", key(name)):
            continue
        if _could_be_ratings(name, column):
            raise FuzzrecError(
                f"{table.name} has no column named like a rating, but {name!r} could be one. Choose with "
                f'--column "rating={name}", --column "count={name}" or --column rating=none.'
            )


def _could_be_ratings(name: str, column: pl.Series) -> bool:
    text = cells.words(column.head(10_000)).str.to_lowercase()
    text = text.filter(~cells.is_missing(text))
    verdicts = [*VERDICTS, *(cells.TRUTHS if re.search("recommend|vote|thumb|like|enjoy", key(name)) else ())]
    fitting = cells.parse_numbers(text).is_between(-10, 100) | is_worded(text) | text.is_in(verdicts)
    return fitting.sum() > 0.9 * len(text)


def read_ratings(table: Table, found: dict[str, str], rules: Rules, catalog: Catalog | None) -> Dataset:
    implicit = "rating" not in found
    if implicit and (rules.scale or rules.unrated is not None):
        raise FuzzrecError(f"{table.name} has no rating column, so --scale and --unrated do not apply.")
    user, item, (value, top), time = _together(
        lambda: cells.ids(table, found["user"]),
        lambda: cells.ids(table, found["item"]),
        lambda: (_weights(table, found, rules), None) if implicit else read_stars(table, found["rating"]),
        lambda: seconds(table, found["time"], rules.dates) if "time" in found else None,
    )
    keep = np.ones(len(table), bool)

    def set_aside(marked: Bools, reason: str, left_out: bool = True) -> None:
        if marked.any():
            table.remark(marked & keep, reason, left_out)
            keep[marked] = False

    set_aside(user.missing(), "with no user")
    set_aside(item.missing(), "with no item")
    set_aside(np.isnan(value), "with no count or event" if implicit else "with no rating")
    unrated = np.zeros(len(table), bool) if rules.unrated is None else value == rules.unrated
    if implicit:
        set_aside(value == 0, "with a count or weight of 0")
        set_aside(_called_off(table, found), "whose status is cancelled, refunded or failed")
        scale: Scale | None = Scale(0, 1)
    else:
        scale = checked_scale(table, found["rating"], value, keep & ~unrated, rules.scale, top)
    time = None if time is None else _filled(table, time, keep)
    (users, row), (items, column) = _together(
        lambda: _placed(table, user, keep, None), lambda: _placed(table, item, keep, catalog)
    )
    shape = len(users), len(items)

    repeats, is_last = _repeats(row, column, shape, keep, time, unrated)
    earlier = np.zeros(len(table), bool)
    earlier[repeats[~is_last]] = True
    merging = "added to a later one" if implicit else "replaced by a later rating"
    set_aside(earlier, f"{merging} of the same user and item", left_out=False)
    if implicit:
        value[repeats[is_last]] = np.bincount(np.cumsum(is_last) - is_last, value[repeats])
        set_aside(value <= 0, "whose counts add up to 0 or less")
        value = engagement(np.maximum(value, 0))
    seen = np.flatnonzero(unrated & keep)
    set_aside(unrated, "counted as seen but unrated", left_out=False)
    if not keep.any():
        raise FuzzrecError(f"{table.name} has no usable rating: {'; '.join(map(str, table.origin.remarks))}.")

    unrated_rows = Rows.empty(len(users))
    if len(seen):
        unrated_rows = Rows.group(row[seen], column[seen], np.ones(len(seen), np.float32), shape)
    row, column, value, time = _together(
        *(partial(_kept, values, keep) for values in (row, column, value, time))
    )
    return Dataset(
        users,
        items,
        row,
        column,
        value,
        time,
        unrated_rows,
        (catalog or _titles(table, found, rules.chosen, item)).aligned(items),
        scale,
        implicit,
    )


def _kept(values: NDArray[Any] | None, keep: Bools) -> NDArray[Any] | None:
    """`values[keep]` in place, since fresh memory costs more than the copying does."""
    if values is None or keep.all():
        return values
    end, step = 0, 2**16
    for start in range(0, len(values), step):
        block = values[start : start + step][keep[start : start + step]]
        values[end : end + len(block)] = block
        end += len(block)
    return values[:end]


def _together(*jobs: Callable[[], Any]) -> list[Any]:
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(operator.call, jobs))


def _weights(table: Table, found: dict[str, str], rules: Rules) -> Floats:
    """What each row adds to its pair's total: its count times the weight of its kind."""
    counts = cells.numbers(table, found["count"], thousands=True) if "count" in found else np.ones(len(table))
    if "event" not in found:
        return counts
    kinds = Coded.of(cells.scalars(table, found["event"]))
    kinds = Coded(cells.words(kinds.values), kinds.codes)
    known = {**EVENT_WEIGHTS, **rules.events}
    if new := sorted(kind for kind in kinds.values.drop_nulls() if key(kind) not in known):
        listing = ", ".join(new[:8])[:200]
        problem = (
            f"is a kind of event with no weight ({len(new):,} in all: {listing}). "
            "Give each one with --event KIND=WEIGHT (a view is 1, a purchase 10, and 0 leaves it out), "
            "or count all rows alike with --column event=none."
        )
        raise table.error(kinds.spread(kinds.values.is_in(new)), found["event"], problem)
    weights = np.array([known.get(key(kind or ""), np.nan) for kind in kinds.values])
    # Event logs give a quantity for purchases only.
    totals: Floats = weights[kinds.codes] * np.nan_to_num(counts, nan=1)
    return totals


def _called_off(table: Table, found: dict[str, str]) -> Bools:
    """Orders that came to nothing. "Returned" is not among them, since that is how a loan ends."""
    marked = np.zeros(len(table), bool)
    for name, column in table.columns.items():
        if key(name).endswith("status") and name not in found.values() and cells.is_scalar(column):
            status = Coded.of(column)
            words = cells.words(status.values)
            marked |= status.spread(words.str.contains(r"(?i)^(wc-)?(cancell?ed|refunded|voided|failed)$"))
    return marked


def _filled(table: Table, time: Floats, keep: Bools) -> Floats | None:
    if not (gaps := np.isnan(time)).any():
        return time
    table.remark(gaps & keep, "with no time, counted as the oldest")
    return None if gaps.all() else np.where(gaps, np.nanmin(time), time)


def _placed(table: Table, coded: Coded, keep: Bools, catalog: Catalog | None) -> tuple[Ids, Ints]:
    """The ids of the kept rows and of the catalog, and each row's position among them."""
    used = coded.used(keep)
    if catalog and len(used):
        used, listed = used.cast(pl.String), catalog.table["item"]
        absent = used.filter(~used.is_in(listed.implode()))
        if len(absent) == len(used):
            raise FuzzrecError(
                f"The catalog and {table.name} have no item in common: their ids look like {listed[0]!r} "
                f"and {used[0]!r}. Name the right columns with --column id=NAME and --column item=NAME."
            )
        if len(absent):
            text = f"{counted(len(absent), 'item')} of {len(used):,} not in the catalog"
            table.origin.remarks.append(Remark(text, f"such as {shown(absent.min())}"))
        used = pl.concat([used, listed])
    ids = Ids.sorted(used)
    return ids, ids.find_all(coded.values)[coded.codes]


def _repeats(
    user: Ints, item: Ints, shape: tuple[int, int], keep: Bools, time: Floats | None, unrated: Bools
) -> tuple[Ints, Bools]:
    """The rows whose pair occurs more than once, pair by pair, and which of them is the one to keep."""
    narrowest = np.uint32 if shape[0] * shape[1] < 2**32 else np.uint64
    pair = np.multiply(user, shape[1], dtype=narrowest, casting="unsafe")
    np.add(pair, item, out=pair, dtype=narrowest, casting="unsafe")
    ordered = np.sort(pair if keep.all() else pair[keep])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return np.empty(0, int), np.empty(0, bool)
    marked = pl.LazyFrame({"pair": pair}).select(pl.col("pair").is_in(pl.Series(repeated).implode()))
    rows = np.flatnonzero(marked.collect().to_series().to_numpy() & keep)
    order = {
        "pair": pair[rows],
        "rated": ~unrated[rows],
        "time": 0 if time is None else time[rows],
        "row": rows,
    }
    rows = pl.DataFrame(order).sort(*order)["row"].to_numpy()
    return rows, np.r_[pair[rows[1:]] != pair[rows[:-1]], True]


def _titles(table: Table, found: dict[str, str], chosen: Chosen, item: Coded) -> Catalog:
    """A shop's export often names each product beside its id. A bare `name` or `title` may be anything."""
    others = [name for name in table.columns if key(name) in ("name", "title")]
    if not (name := find(table, "title", chosen, [*found.values(), *others])):
        return Catalog.empty()
    if name not in found.values():
        table.origin.columns[name] = "title"
    titles = pl.DataFrame({"item": item.column().cast(pl.String), "title": cells.scalars(table, name)})
    titles = titles.drop_nulls().unique("item", keep="last")
    return Catalog(titles.with_columns(title=cells.words(titles["title"])))
