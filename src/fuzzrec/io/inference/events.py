"""From a table of ratings or events to a data set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Bools, Floats
from fuzzrec.compute import run
from fuzzrec.data.actions import browsing, signed_counts, with_dislikes
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.data.origin import Export
from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.inference import actions, cells, orders
from fuzzrec.io.inference.cells import Coded
from fuzzrec.io.inference.charges import with_charges_withdrawn
from fuzzrec.io.inference.columns import Chosen, description, find
from fuzzrec.io.inference.stars import checked_scale, read_stars
from fuzzrec.io.inference.times import DateOrder, seconds
from fuzzrec.io.table import Table, shown
from fuzzrec.text import counted, words

_ID_ROLES = ("user", "item", "event", "basket")


class Rules(NamedTuple):
    """What the user said about a ratings table."""

    chosen: Chosen
    scale: Scale | None
    unrated: float | None
    events: Mapping[str, float]
    dates: DateOrder | None
    for_update: bool = False
    """Whether it continues other data, and so may hold only returns, or no usable row at all."""
    layout: str = "rows"
    skips: bool = False
    """Whether damaged rows are left out, rather than refused."""


def read_events(table: Table, found: dict[str, str], rules: Rules, catalog: Catalog | None) -> Dataset:
    """The data set in a table, given the column that was `found` for each role."""
    if "rating" not in found and (rules.scale or rules.unrated is not None):
        raise FuzzrecError(f"{table.name} has no rating column, so --scale and --unrated do not apply.")
    orders.carry_down(table, found, rules.chosen)

    def parse() -> dict[str, Any]:
        parsed = run(lambda role: _column(table, role, found[role], rules), list(found), local=True)
        return dict(zip(found, parsed, strict=True))

    read = table.undamaged(parse)
    rating, top = read.pop("rating", (None, None))
    inferred = rating is not None and not (rules.scale or top or "rating" in rules.chosen)
    inferred = inferred and not ("event" in read and actions.giving_ratings(read["event"]).any())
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
    called_off = list(orders.called_off(table, found, rules.chosen, rules.events))
    for marked in called_off:
        set_aside(marked, "whose status is cancelled, refunded or failed")
    count, weight, scale = read.get("count"), None, None
    if rating is None:
        if "event" in read:
            # Event logs give a quantity for purchases only.
            count = None if count is None else np.nan_to_num(count, nan=1)
            weight = actions.checked_weights(table, found["event"], read["event"], rules.events)
            count = signed_counts(
                count, read["event"].values.fill_null("").to_list(), read["event"].codes, weight
            )
        worth = np.ones(len(table)) * (1 if count is None else count) * (1 if weight is None else weight)
        set_aside(np.isnan(worth), "with no count or event")
        set_aside(worth == 0, "with a count or weight of 0")
        if count is not None:
            table.remark((count < 0) & keep, "with a negative count, taken as a return")
    else:
        unrated = np.zeros(len(table), bool) if rules.unrated is None else rating == rules.unrated
        if "event" in read:
            if (rated := actions.giving_ratings(read["event"])).any():
                # The value of another kind of event is a price, a duration or a filler of 0.
                is_named = key(found["rating"]) in ROLES["rating"][0]
                rating[~rated & ((rating == 0) | (not is_named))] = np.nan
            unrated |= np.isnan(rating) & ~rated & (actions.weights(read["event"], {}) != 0)
        set_aside(np.isnan(rating) & ~unrated, "with no rating")
        scale = checked_scale(table, found["rating"], rating, keep & ~unrated, rules.scale, top)
        table.remark(unrated & keep, "counted as seen but unrated")
        rating[unrated] = np.nan
    time, step = (_filled(table, read.get(role), keep, role) for role in ("time", "step"))
    export = Export(
        until=None if time is None or keep.all() else float(time.max()), refunds=any(map(np.any, called_off))
    )

    def placed(role: str) -> tuple[Ids, Any]:
        return _placed(table, read.get(role), keep, catalog if role == "item" else None)

    (users, user), (items, item), (kinds, kind), (baskets, basket) = run(placed, _ID_ROLES, local=True)
    columns: tuple[Any, ...] = user, item, rating, count, kind, weight, time, step, basket
    log = with_browsing(
        with_dislikes(Events(*run(lambda column: _kept(column, keep), columns, local=True))), kinds
    )
    catalog = (catalog or _titles(table, found, rules.chosen, read["item"], keep)).aligned(items)
    data = Dataset(users, items, log, catalog, scale, rating is None, kinds, baskets, export=export)
    if len(data.merged) < len(log):
        repeated = np.zeros(len(table), bool)
        repeated[keep] = log.latest != np.arange(len(log), dtype=np.int32)
        merging = "added to a later one" if data.implicit else "replaced by a later rating"
        table.remark(repeated, f"{merging} of the same user and item")
    if rules.for_update:
        return data
    require_ratings(table, data)
    return with_charges_withdrawn(data, table, found, rules.chosen)


def require_ratings(table: Table, data: Dataset) -> None:
    if not len(data):
        raise FuzzrecError(
            f"{table.name} has no usable rating: {'; '.join(map(str, table.origin.remarks))}. "
            "If a column was mistaken, name the right one with --column ROLE=NAME."
        )


def with_browsing(log: Events, kinds: Ids) -> Events:
    """With the events that are no purchase marked, if the log has both sorts."""
    looks = browsing(kinds.texts.to_list())
    if log.weight is None or log.kind is None or not 0 < looks.sum() < len(looks):
        return log
    return replace(log, browsed=looks[log.kind])


def _column(table: Table, role: str, name: str, rules: Rules) -> Any:
    """The values of the column that plays a role."""
    if role in _ID_ROLES:
        return cells.ids(table, name) if role in ("user", "item") else _labels(table, name)
    if role == "rating":
        return read_stars(table, name)
    if role == "time":
        return seconds(table, name, rules.dates)
    advice = f"Correct it, or read the table without this column: --column {role}=none."
    return cells.numbers(table, name, advice, thousands=True)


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
    text = words(labels.values).str.replace(rf"^(\d+){cells.NO_FRACTION}", "$1")
    return Coded(cells.gaps_as_null(text), labels.codes)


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
    ids = Ids.sorted(listed_too(table, coded.used(keep), catalog))
    return ids, ids.find_all(coded.values)[coded.codes]


def listed_too(table: Table, used: pl.Series, catalog: Catalog | None) -> pl.Series:
    """A table's items, and those of the catalog."""
    if not (catalog and len(used)):
        return used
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
    return pl.concat([used, listed])


def title_column(
    table: Table, found: dict[str, str], chosen: Chosen, keep: Bools | None = None
) -> str | None:
    """A shop's export often names each product beside its id. A bare `name` or `title` may be anything."""
    others = [name for name in table.columns if key(name) in ("name", "title")]
    name = find(table, "title", chosen, [*found.values(), *others])
    name = name if "title" in chosen else name or _described(table, found, keep)
    if name and name not in found.values():
        table.origin.columns[name] = "title"
    return name


def _titles(table: Table, found: dict[str, str], chosen: Chosen, item: Coded, keep: Bools) -> Catalog:
    if not (name := title_column(table, found, chosen, keep)):
        return Catalog.empty()
    titles = pl.DataFrame({"item": item.column().cast(pl.String), "title": cells.scalars(table, name)})
    # Rows that were left out, such as a stock count's, may hold a note in place of the name.
    titles = (titles if keep.all() else titles.filter(keep)).drop_nulls().unique("item", keep="last")
    return Catalog(titles.with_columns(title=words(titles["title"])))


def _described(table: Table, found: dict[str, str], keep: Bools | None) -> str | None:
    """A column of short descriptions, if they are of the items and not, say, what each customer wrote."""
    if not (name := description(table, found.values())) or any(
        key(found["item"]) in n for n in ROLES["title"]
    ):
        return None
    rows = pl.DataFrame({"item": cells.scalars(table, found["item"]), "text": table.columns[name]})
    rows = (rows if keep is None else rows.filter(keep)).drop_nulls().head(10_000)
    return name if rows.n_unique() <= 1.25 * rows["item"].n_unique() else None
