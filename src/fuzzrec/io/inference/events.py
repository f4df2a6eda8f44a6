"""From a table of ratings or events to a data set."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats, Ints
from fuzzrec.compute import thread_count
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.data.origin import Remark
from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.inference.columns import Chosen, assign, find, named
from fuzzrec.io.inference.stars import VERDICTS, checked_scale, is_worded, read_stars
from fuzzrec.io.inference.times import DateOrder, join_clock, seconds
from fuzzrec.io.table import Table, shown
from fuzzrec.text import counted, words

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
    for_update: bool = False
    """Whether it continues other data, and so may hold nothing but returns."""


def find_columns(table: Table, rules: Rules) -> dict[str, str]:
    """The columns of `user`, `item`, either `rating` or any of `count` and `event`, and those of an order."""
    found = _main_columns(table, rules)
    for role in ("step", "basket"):
        if name := _ordering_column(table, role, rules.chosen, found.values()):
            found[role], table.origin.columns[name] = name, role
    if (
        table.headed
        and not found.keys() & {"rating"}
        and not _wants_implicit(table, rules)
        and "rating" not in rules.chosen
    ):
        _refuse_unknown_ratings(table, found)
    return found


def _ordering_column(table: Table, role: str, chosen: Chosen, taken: Collection[str]) -> str | None:
    """These roles only add to what a file says, so of two columns that could play one, the first does."""
    if role in chosen:
        if role == "step" and key(chosen[role]) == "row" and not named(table, "row"):
            table.columns["row"] = pl.int_range(1, len(table) + 1, eager=True)
        return find(table, role, chosen)
    free = [name for name, column in table.columns.items() if name not in taken and cells.is_scalar(column)]
    if role == "step":  # The steps of a checkout have names.
        free = [
            n
            for n in free
            if not cells.parse_numbers(words(table.columns[n].head(100)).drop_nulls()).has_nulls()
        ]
    return next((name for names in ROLES[role] for name in free if key(name) in names), None)


def _wants_implicit(table: Table, rules: Rules) -> bool:
    return bool(rules.events) or any(
        find(table, r, rules.chosen) for r in ("count", "event") if r in rules.chosen
    )


def _main_columns(table: Table, rules: Rules) -> dict[str, str]:
    chosen, required, hint = rules.chosen, ["user", "item"], " Give a catalog with --items."
    wants_implicit = _wants_implicit(table, rules)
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
        return assign(
            table,
            chosen,
            required,
            optional + [r for r in ("count", "event", "step", "basket") if r in chosen],
        )
    if "time" not in chosen:
        join_clock(table)
    if not wants_implicit and "rating" in assign(table, chosen, required, ["rating"], hint):
        return assign(table, chosen, required, ["rating", "time"])
    if rules.events:
        required.append("event")
    return assign(table, chosen, required, [r for r in ("count", "event", "time") if r not in required], hint)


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
    text = words(column.head(10_000)).str.to_lowercase()
    text = text.filter(~cells.is_missing(text))
    verdicts = [*VERDICTS, *(cells.TRUTHS if re.search("recommend|vote|thumb|like|enjoy", key(name)) else ())]
    fitting = cells.parse_numbers(text).is_between(-10, 100) | is_worded(text) | text.is_in(verdicts)
    return fitting.sum() > 0.9 * len(text)


def read_events(table: Table, found: dict[str, str], rules: Rules, catalog: Catalog | None) -> Dataset:
    if "rating" not in found and (rules.scale or rules.unrated is not None):
        raise FuzzrecError(f"{table.name} has no rating column, so --scale and --unrated do not apply.")
    readers: dict[str, Callable[[Table, str], Any]] = {
        "user": cells.ids,
        "item": cells.ids,
        "rating": read_stars,
        "count": partial(cells.numbers, thousands=True),
        "event": _labels,
        "time": partial(seconds, order=rules.dates),
        "step": partial(cells.numbers, thousands=True),
        "basket": _labels,
    }
    read = dict(
        zip(
            found,
            _together(*(partial(readers[role], table, name) for role, name in found.items())),
            strict=True,
        )
    )
    rating, top = read.pop("rating", (None, None))
    if (
        rating is not None
        and not (rules.scale or top or "rating" in rules.chosen)
        and np.fmin.reduce(rating) == np.fmax.reduce(rating) == 1
    ):
        table.origin.remarks.append(Remark("every rating is 1, so each row counts as a purchase or a play"))
        rating, read["count"] = None, rating
    keep = np.ones(len(table), bool)

    def set_aside(marked: Bools, reason: str) -> None:
        if marked.any():
            table.remark(marked & keep, reason, left_out=True)
            keep[marked] = False

    set_aside(read["user"].missing(), "with no user")
    set_aside(read["item"].missing(), "with no item")
    count, weight, scale = read.get("count"), None, None
    if rating is None:
        if "event" in read:
            # Event logs give a quantity for purchases only.
            count = None if count is None else np.nan_to_num(count, nan=1)
            weight = _weights(table, found["event"], read["event"], rules)
        worth = np.ones(len(table)) * (1 if count is None else count) * (1 if weight is None else weight)
        set_aside(np.isnan(worth), "with no count or event")
        set_aside(worth == 0, "with a count or weight of 0")
        set_aside(_called_off(table, found), "whose status is cancelled, refunded or failed")
        table.remark((worth < 0) & keep, "with a negative count, taken as a return")
    else:
        set_aside(np.isnan(rating), "with no rating")
        unrated = np.zeros(len(table), bool) if rules.unrated is None else rating == rules.unrated
        scale = checked_scale(table, found["rating"], rating, keep & ~unrated, rules.scale, top)
        table.remark(unrated & keep, "counted as seen but unrated")
        rating[unrated] = np.nan
    time, step = (
        _filled(table, read[role], keep, role) if role in read else None for role in ("time", "step")
    )
    (users, user), (items, item), (kinds, kind), (baskets, basket) = _together(
        *(
            partial(_placed, table, read.get(role), keep, catalog if role == "item" else None)
            for role in ("user", "item", "event", "basket")
        )
    )
    columns = user, item, rating, count, kind, weight, time, step, basket
    log = Events(*_together(*(partial(_kept, column, keep) for column in columns)))
    catalog = (catalog or _titles(table, found, rules.chosen, read["item"])).aligned(items)
    data = Dataset(users, items, log, catalog, scale, rating is None, kinds, baskets)
    merging = "added to a later one" if data.implicit else "replaced by a later rating"
    if len(data.merged) < len(log):
        keep[keep] = log.latest != np.arange(len(log), dtype=np.int32)
        table.remark(keep, f"{merging} of the same user and item")
    if not len(data) and not (len(log) and rules.for_update):
        raise FuzzrecError(f"{table.name} has no usable rating: {'; '.join(map(str, table.origin.remarks))}.")
    return data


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


def _labels(table: Table, name: str) -> Coded:
    labels = Coded.of(cells.scalars(table, name))
    text = words(labels.values)
    return Coded(text.set(cells.is_missing(text), None), labels.codes)


def _weights(table: Table, name: str, kinds: Coded, rules: Rules) -> Floats:
    """What each row's kind of event is worth."""
    known = {**EVENT_WEIGHTS, **rules.events}
    if new := sorted(kind for kind in kinds.values.drop_nulls() if key(kind) not in known):
        listing = ", ".join(new[:8])[:200]
        problem = (
            f"is a kind of event with no weight ({len(new):,} in all: {listing}). "
            "Give each one with --event KIND=WEIGHT (a view is 1, a purchase 10, and 0 leaves it out), "
            "or count all rows alike with --column event=none."
        )
        raise table.error(kinds.spread(kinds.values.is_in(new)), name, problem)
    return np.array([known.get(key(kind or ""), np.nan) for kind in kinds.values])[kinds.codes]


def _called_off(table: Table, found: dict[str, str]) -> Bools:
    """Orders that came to nothing. "Returned" is not among them, since that is how a loan ends."""
    marked = np.zeros(len(table), bool)
    for name, column in table.columns.items():
        if key(name).endswith("status") and name not in found.values() and cells.is_scalar(column):
            status = Coded.of(column)
            marked |= status.spread(
                words(status.values).str.contains(r"(?i)^(wc-)?(cancell?ed|refunded|voided|failed)$")
            )
    return marked


def _filled(table: Table, time: Floats, keep: Bools, role: str) -> Floats | None:
    if not (gaps := np.isnan(time)).any():
        return time
    table.remark(gaps & keep, f"with no {role}, counted as the oldest")
    return None if gaps.all() else np.where(gaps, np.nanmin(time), time)


def _placed(
    table: Table, coded: Coded | None, keep: Bools, catalog: Catalog | None
) -> tuple[Ids, Ints | None]:
    """The ids of the kept rows and of the catalog, and each row's position among them."""
    if coded is None:
        return Ids.empty(), None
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


def _titles(table: Table, found: dict[str, str], chosen: Chosen, item: Coded) -> Catalog:
    """A shop's export often names each product beside its id. A bare `name` or `title` may be anything."""
    others = [name for name in table.columns if key(name) in ("name", "title")]
    if not (name := find(table, "title", chosen, [*found.values(), *others])):
        return Catalog.empty()
    if name not in found.values():
        table.origin.columns[name] = "title"
    titles = pl.DataFrame({"item": item.column().cast(pl.String), "title": cells.scalars(table, name)})
    titles = titles.drop_nulls().unique("item", keep="last")
    return Catalog(titles.with_columns(title=words(titles["title"])))
