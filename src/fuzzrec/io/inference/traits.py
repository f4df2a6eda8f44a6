"""From a table of users to their traits, which are read as a catalog's attributes are."""

import re
from dataclasses import replace

import polars as pl

from fuzzrec.data.catalog import Attribute, Catalog, Kind
from fuzzrec.data.changes import with_users
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.privacy import is_identifying
from fuzzrec.data.roles import snake
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.inference import cells
from fuzzrec.io.inference.columns import Chosen, assign, find, named
from fuzzrec.io.inference.kinds import Column, infer, with_column
from fuzzrec.io.table import Table


def with_traits(data: Dataset, table: Table, id_name: str | None) -> Dataset:
    """The data with these users in it, events or none. `id_name` is the events' column of users."""
    label = assign(table, _id_column(table, id_name), ["user"])["user"]
    user = cells.ids(table, label).column().cast(pl.String)
    table.leave_out(user.is_null(), "with no user id")
    user = user.drop_nulls()
    if len(data.users) and (data.users.find_all(user) < 0).all():
        raise FuzzrecError(f"{table.name} and the events have no user in common. Check their id columns.")
    traits, attributes = user.unique().sort().to_frame("item").with_columns(title=pl.lit(None, pl.String)), []
    for other, column in table.columns.items():
        if other == label:
            continue
        name = snake(other)
        outcome: str | tuple[Kind, pl.DataFrame] = "it could identify a person"
        if not is_identifying(name) and name not in traits:
            outcome = infer(name, Column(table, other, column, user), None)
        if isinstance(outcome, str):
            use = f"not used: {outcome}"
        elif outcome[0] in ("text", "vector"):
            use = f"not used: a trait cannot be a {outcome[0]}"
        else:
            attributes.append(Attribute(name, outcome[0]))
            traits, use = with_column(traits, name, *outcome), f"trait {name}"
        table.origin.columns[other] = use
    if not attributes:
        raise FuzzrecError(f"{table.name} has no column that describes users, such as an age or a country.")
    return with_users(replace(data, traits=Catalog(traits, tuple(attributes))), user)


def _id_column(table: Table, id_name: str | None) -> Chosen:
    """The column named as in the events, or else one with a user's usual name, or else a plain `id`."""
    if not table.headed:
        return {}
    shared = id_name and not id_name.isdigit() and named(table, id_name)
    bare = next((name for name in table.columns if re.fullmatch(r"(?i)id", name)), None)
    usual = None if shared else find(table, "user", {})
    if name := shared or (bare if usual is None or is_identifying(snake(usual)) else None) or usual:
        return {"user": name}
    raise FuzzrecError(
        f"{table.name} has no column of user ids. Name it {id_name or 'user'!r}, as in the events."
    )
