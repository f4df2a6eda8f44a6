"""From a table of ratings or events to a data set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats
from fuzzrec.compute import run
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.data.roles import key
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.inference.columns import Chosen, find
from fuzzrec.io.inference.stars import checked_scale, read_stars
from fuzzrec.io.inference.times import DateOrder, seconds
from fuzzrec.io.table import Table, shown
from fuzzrec.text import counted, words

_KINDS_BY_WEIGHT = {
    0.0: "impression removefromcart",
    1.0: "view viewed viewitem pageview pv detail click clicked play played watch listen read",
    3.0: "cart addtocart addcart basket addtobasket wishlist addtowishlist like fav favorite bookmark",
    10.0: "buy bought purchase purchased order ordered transaction checkout borrow loan",
}
EVENT_WEIGHTS = {kind: weight for weight, kinds in _KINDS_BY_WEIGHT.items() for kind in kinds.split()}
_ID_ROLES = ("user", "item", "event", "basket")
_CALLED_OFF = r"(?i)^(wc-)?(cancell?ed|refunded|voided|failed)$"


class Rules(NamedTuple):
    """What the user said about a ratings table."""

    chosen: Chosen
    scale: Scale | None
    unrated: float | None
    events: Mapping[str, float]
    dates: DateOrder | None
    for_update: bool = False
    """Whether it continues other data, and so may hold only returns, or no usable row at all."""


def read_events(table: Table, found: dict[str, str], rules: Rules, catalog: Catalog | None) -> Dataset:
    """The data set in a table, given the column that was `found` for each role."""
    if "rating" not in found and (rules.scale or rules.unrated is not None):
        raise FuzzrecError(f"{table.name} has no rating column, so --scale and --unrated do not apply.")
    parsed = run(lambda role: _column(table, role, found[role], rules), list(found), local=True)
    read = dict(zip(found, parsed, strict=True))
    rating, top = read.pop("rating", (None, None))
    inferred = rating is not None and not (rules.scale or top or "rating" in rules.chosen)
    if inferred and np.fmin.reduce(rating) == np.fmax.reduce(rating) == 1:
        table.note("every rating is 1, so each row counts as a purchase or a play")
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
    time, step = (_filled(table, read.get(role), keep, role) for role in ("time", "step"))

    def placed(role: str) -> tuple[Ids, Any]:
        return _placed(table, read.get(role), keep, catalog if role == "item" else None)

    (users, user), (items, item), (kinds, kind), (baskets, basket) = run(placed, _ID_ROLES, local=True)
    columns: tuple[Any, ...] = user, item, rating, count, kind, weight, time, step, basket
    log = Events(*run(lambda column: _kept(column, keep), columns, local=True))
    catalog = (catalog or _titles(table, found, rules.chosen, read["item"], keep)).aligned(items)
    data = Dataset(users, items, log, catalog, scale, rating is None, kinds, baskets)
    if len(data.merged) < len(log):
        repeated = np.zeros(len(table), bool)
        repeated[keep] = log.latest != np.arange(len(log), dtype=np.int32)
        merging = "added to a later one" if data.implicit else "replaced by a later rating"
        table.remark(repeated, f"{merging} of the same user and item")
    if not len(data) and not rules.for_update:
        raise FuzzrecError(f"{table.name} has no usable rating: {'; '.join(map(str, table.origin.remarks))}.")
    return data


def _column(table: Table, role: str, name: str, rules: Rules) -> Any:
    """The values of the column that plays a role."""
    if role in _ID_ROLES:
        return cells.ids(table, name) if role in ("user", "item") else _labels(table, name)
    if role == "rating":
        return read_stars(table, name)
    return seconds(table, name, rules.dates) if role == "time" else cells.numbers(table, name, thousands=True)


def _kept(values: NDArray[Any] | None, keep: Bools) -> Any:
    """`values[keep]` in place, since fresh memory costs more than the copying does."""
    if values is None or keep.all():
        return values
    end, step = 0, 2**16
    for start in range(0, len(values), step):
        block = values[start : start + step][keep[start : start + step]]
        values[end : end + len(block)] = block
        end += len(block)
    return values[:end]


def _labels(table: Table, name: str) -> Coded:
    """Kinds of event or baskets. A gap makes pandas turn whole numbers into floats, so 12.0 is 12."""
    labels = Coded.of(cells.scalars(table, name))
    text = words(labels.values).str.replace(r"^(\d+)\.0+$", "$1")
    return Coded(cells.gaps_as_null(text), labels.codes)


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
            marked |= status.spread(words(status.values).str.contains(_CALLED_OFF))
    return marked


def _filled(table: Table, time: Floats | None, keep: Bools, role: str) -> Floats | None:
    """Times or steps, with the earliest in each gap. A column of nothing but gaps is as good as none."""
    if time is None or not (gaps := np.isnan(time)).any():
        return time
    table.remark(gaps & keep, f"with no {role}, counted as the oldest")
    return None if gaps.all() else np.where(gaps, np.nanmin(time), time)


def _placed(table: Table, coded: Coded | None, keep: Bools, catalog: Catalog | None) -> tuple[Ids, Any]:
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
            table.note(text, f"such as {shown(absent.min())}")
        used = pl.concat([used, listed])
    ids = Ids.sorted(used)
    return ids, ids.find_all(coded.values)[coded.codes]


def _titles(table: Table, found: dict[str, str], chosen: Chosen, item: Coded, keep: Bools) -> Catalog:
    """A shop's export often names each product beside its id. A bare `name` or `title` may be anything."""
    others = [name for name in table.columns if key(name) in ("name", "title")]
    if not (name := find(table, "title", chosen, [*found.values(), *others])):
        return Catalog.empty()
    if name not in found.values():
        table.origin.columns[name] = "title"
    titles = pl.DataFrame({"item": item.column().cast(pl.String), "title": cells.scalars(table, name)})
    # Rows that were left out, such as a stock count's, may hold a note in place of the name.
    titles = (titles if keep.all() else titles.filter(keep)).drop_nulls().unique("item", keep="last")
    return Catalog(titles.with_columns(title=words(titles["title"])))
