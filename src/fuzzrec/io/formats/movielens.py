"""The files of MovieLens that have no header, and are known by their names."""

import re

import polars as pl

from fuzzrec.errors import FuzzrecError
from fuzzrec.io.formats.delimited import read_delimited
from fuzzrec.io.formats.files import Data
from fuzzrec.io.table import Table

_TAGS_DAT = r"(?m)^\d+::(\d+)::(.*)::\d+\r?$"
_USERS = {"u.user": ["age", "gender"], "users.dat": ["gender", "age"]}
_U_ITEM_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def read_movielens(name: str, data: Data, skips: bool) -> Table | None:
    """The table in such a file, or None for any other."""
    if name.endswith("u.item"):
        return _u_item(read_delimited(name, data, {}, skips, "|"))
    if name.endswith(tuple(_USERS)):
        return _users(read_delimited(name, data, {}, skips))
    if "tags.dat" in name and re.match(_TAGS_DAT.encode(), data):
        return _tags_dat(name, data)
    return None


def _u_item(table: Table) -> Table:
    """MovieLens 100K's catalog: id, title, two dates and a link, then a 0/1 column per genre."""
    cells, genres = list(table.columns.values()), _U_ITEM_GENRES.split("|")
    if table.headed or len(cells) != 5 + len(genres):
        return table
    return Table.of(table.name, cells[:2] + cells[6:], ["movieId", "title", *genres[1:]], table.lines, "line")


def _users(table: Table) -> Table:
    """MovieLens's users: id, age and gender in either order, occupation, and a zip code that is left out."""
    if table.headed or len(table.columns) != 5:
        return table
    names = next(names for file, names in _USERS.items() if table.name.endswith(file))
    header = ["userId", *names, "occupation"]
    return Table.of(table.name, list(table.columns.values())[:4], header, table.lines, "line")


def _tags_dat(name: str, data: Data) -> Table:
    """MovieLens 10M's tags: user, film, tag and time. A quote is a part of its tag, not a fence around it."""
    lines = pl.Series(str(data, "utf-8").split("\n"))
    parts = lines.str.extract_groups(_TAGS_DAT).struct.unnest().get_columns()
    if (wrong := parts[0].is_null() & (lines.str.strip_chars() != "")).any():
        raise FuzzrecError(f"{name}, line {wrong.arg_true()[0] + 1}: expected USER::MOVIE::TAG::TIME.")
    return Table.of(name, parts, ["movieId", "tag"], unit="line")
