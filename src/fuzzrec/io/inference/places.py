"""A table with no header: the usual order of columns is assumed, and then checked against what they hold."""

import numpy as np
import polars as pl

from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.actions import share_of_kinds
from fuzzrec.io.inference.columns import Chosen, assign, named
from fuzzrec.io.inference.grids import GRID, is_grid
from fuzzrec.io.inference.stars import VERDICTS, are_stars, is_worded
from fuzzrec.io.table import Table
from fuzzrec.text import words

LISTS = "If each row is a user and their items, add --layout user-lists."
_SAMPLE = 20_000
_MOMENT = r"^(\d{9,10}|\d{13})(\.0)?$|^\d{4}-\d\d-\d\d|^\d\d?[./-]\w{1,3}[./-]\d{2,4}\b"
_USUAL = "--column user=1 --column item=2"
_PERSON = r"(?i)^(u|user|cust|customer|member)[-_ ]?\d+$|^\S+@\S+$"
# A name for an item, an ISBN or an ASIN. A short ISBN of digits alone may be anything.
_THING = r"(?i)^((i|item|sku|prod|product|movie|book|tt)[-_ ]?\d+|97[89]\d{10}|\d{9}X|B0[0-9A-Z]{8})$"


def by_place(table: Table, chosen: Chosen, implicit: bool) -> dict[str, str]:
    """Up to four columns are user, item, rating and time. The third may hold dates or kinds of event."""
    names, told = list(table.columns), chosen.keys() & {"user", "item"}
    looks = {name: _look(column) for name, column in table.columns.items()}
    if not (told or table.stated) and is_grid(table):
        raise FuzzrecError(
            f"{table.name} looks like a grid, not a row per rating. {GRID} If it is none, add {_USUAL}."
        )
    if len(names) > 4 and len(told) < 2:
        advice = f"Say which is which, as in {_proposal(table, looks) or _USUAL}. {LISTS}"
        raise FuzzrecError(f"{table.name} has {len(names)} columns and no header. {advice}")
    taken = [named(table, name) for name in chosen.values()]
    third = next(iter([name for name in names if name not in taken][2 - len(told) :]), None)
    usual = ["time"] if implicit else ["rating", "time"]
    if third and not chosen.keys() & {"rating", "event"}:
        if looks[third] == "event":
            usual = ["event", "time"]
        elif len(names) == 3 and _is_time(table.columns[third]):
            usual = ["time"]
    optional = [role for role in usual if len(names) <= 4 or role in chosen]
    optional += [role for role in ("count", "event", "step", "basket") if role in chosen]
    found = assign(table, chosen, ["user", "item"], optional)
    if not told and not table.stated:
        _check(table, found, looks)
        order = ", ".join(table.origin.columns.values())
        table.notes.append(
            f"{table.name} has no header, so its columns were taken as {order}. "
            f"If the item comes first, add --column item={found['user']} --column user={found['item']}."
        )
    return found


def _check(table: Table, found: dict[str, str], looks: dict[str, str]) -> None:
    """Ask where the data speaks against the roles that were assumed."""
    user, item, rating = found["user"], found["item"], found.get("rating")
    users = table.columns[user].head(_SAMPLE)
    rated = rating is not None and (
        looks[rating] == "rating" or table.columns[rating].head(100).n_unique() == 1
    )
    doubts = [f"column {n} holds {looks[n]}s" for n in (user, item) if looks[n] == "event"]
    if not rated and len(table) >= (4 if users.is_unique().all() else 20):
        # In a small table, the ids themselves may run from 1 to 5.
        few = (n for n in (user, item) if looks[n] == "rating" and (n == item or rating))
        doubts += [f"column {name} holds only numbers like ratings" for name in few]
    if proposal := _proposal(table, looks):
        dated = (name for name in (user, item, rating) if name and f"time={name}" in proposal)
        doubts += [f"column {name} holds times" for name in dated]
        if rating and not rated and looks.get(found.get("time", "")) == "rating":
            doubts.append(f"column {found['time']} holds numbers like ratings")
    if not doubts and _is_swapped(table, user, item, found.get("time")):
        doubts.append(f"column {user} looks like the items")
    if doubts:
        proposal = proposal or "--layout one-user for one person's items and ratings"
        otherwise = (
            "" if proposal.startswith(_USUAL) else f"; or if the user and the item come first, {_USUAL}"
        )
        raise FuzzrecError(
            f"{table.name} has no header, and {doubts[0]}. Read it with {proposal}{otherwise}."
        )


def _proposal(table: Table, looks: dict[str, str]) -> str:
    """The options that give each column the role that its cells suggest, if two are left for the ids."""
    roles = {look: name for name, look in looks.items() if look}
    if "event" in roles or roles.get("rating") == next(iter(looks)):  # Then these are small ids.
        roles.pop("rating", None)
    ids = [name for name in looks if name not in roles.values()]
    if len(ids) < 2:
        return ""
    steps = cells.parse_numbers(words(cells.scalars(table, ids[0]).head(50))).diff()[1:]
    if len(ids) > 2 and len(steps) > 1 and steps.eq_missing(1).all():
        ids = ids[1:]  # The first only numbers the rows.
    user, item = ids[1::-1] if _is_swapped(table, ids[0], ids[1], roles.get("time")) else ids[:2]
    if len(roles) + 2 < len(looks) <= 4:  # A column that is left over would take the next role in order.
        roles = dict.fromkeys(["time"] if "event" in roles else ["rating", "time"], "none") | roles
    roles = {"user": user, "item": item} | dict(sorted(roles.items()))
    return " ".join(f"--column {role}={name}" for role, name in roles.items())


def _look(column: pl.Series) -> str:
    """The role that a column's cells suggest, unless they may be ids."""
    if not cells.is_scalar(column):
        return ""
    # Rows from all over the table, since a file that is sorted by a column starts with few of its values.
    text = cells.stated(column.gather_every(len(column) // 1000 + 1)).str.to_lowercase()
    worded = (is_worded(text) | text.is_in(list(VERDICTS))).all()
    if text.n_unique() > 1 and (are_stars(text) or worded):
        return "rating"
    if len(text) > 1 and share_of_kinds(text) > 0.5:
        return "event"
    # A number of nine or ten digits is a time only within the years that logs have been kept.
    seconds = text.str.extract(r"^(\d{9,10})(\d{3})?(\.0)?$").cast(pl.Int64)
    return (
        "time"
        if len(text) and text.str.contains(_MOMENT).all() and seconds.is_between(7e8, 2e9).all()
        else ""
    )


def _is_time(column: pl.Series) -> bool:
    start, moment = column.drop_nulls().head(20), r"^\d{9}|\w[-/. ]\w+[-/., ]+\d"
    return cells.is_scalar(start) and start.cast(pl.String).str.contains(moment).all()


def _is_swapped(table: Table, user: str, item: str, time: str | None) -> bool:
    """Whether the ids look like each other's, or it is the "items" that act several times in one moment."""
    first, second = (cells.scalars(table, name).head(_SAMPLE).cast(pl.String) for name in (user, item))

    def like_users(ids: pl.Series) -> float:
        return (int(ids.str.contains(_PERSON).sum()) - int(ids.str.contains(_THING).sum())) / len(ids)

    if abs(lead := like_users(second) - like_users(first)) > 0.05:
        return lead > 0
    # In a small table chance could do that, so the "items" must also far outnumber the "users".
    if time is None or len(first) < 10 or (len(first) < 1000 and second.n_unique() < 2 * first.n_unique()):
        return False
    times = words(cells.scalars(table, time).head(_SAMPLE))
    # The first five of ten digits of seconds count days, near enough.
    days = times.str.replace(r"^(\d{4,5})\d{5}(\d{3})?$|^([\d-]{10})\D.*", "$1$3")
    return any(_at_once(second, each) > 0.05 + 5 * _at_once(first, each) for each in (times, days))


def _at_once(ids: pl.Series, times: pl.Series) -> float:
    """Of the pairs of rows with one id, the share that also have one time. NaN if there are none."""
    rows = pl.DataFrame({"id": ids, "time": times})
    sizes = (rows.group_by(by).len()["len"].to_numpy().astype(float) for by in (["id", "time"], ["id"]))
    together, pairs = (np.sum(size * (size - 1)) for size in sizes)
    return float(together / pairs) if pairs else np.nan
