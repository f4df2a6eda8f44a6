"""Items as people type them: an id or a title, with a rating after it, or a file of them."""

from typing import Any

import polars as pl

from fuzzrec.cli import terminal
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import texts
from fuzzrec.data.titles import find_item
from fuzzrec.errors import FuzzrecError, NotFoundError


def item(data: Dataset, text: str) -> str:
    """The id that was meant. A match on less than the whole title is said aloud."""
    position = find_item(data, text)
    id, title = data.catalog.table.select("item", "title").row(position)
    if title and not text.startswith(("id:", "title:")) and not _is_whole(text, id, title):
        terminal.note(f"Taking {text!r} as {title!r}.")
    return str(id)


def ratings(data: Dataset, likes: list[str], dislikes: list[str]) -> dict[str, float]:
    """`ITEM[=RATING]` by id. Left bare, a like is the top of the scale and a dislike the bottom."""
    given: dict[str, float] = {}
    for typed, bare in ((likes, data.scale.high), (dislikes, data.scale.low)):
        for text in typed:
            name, rating = _split(data, text, bare)
            if not data.scale.low <= rating <= data.scale.high:
                raise FuzzrecError(f"The rating in {text!r} is not on this data's scale of {data.scale}.")
            if given.setdefault(item(data, name), rating) != rating:
                raise FuzzrecError(f"{name!r} is given two different ratings. Keep one.")
    return given


def listed(data: Dataset, typed: list[str] | None, **reading: Any) -> pl.Series | None:
    """The ids in any number of `--among` or `--exclude` options."""
    return pl.concat([_listed(data, text, reading) for text in typed]) if typed else None


def in_order(data: Dataset, typed: list[str] | None) -> list[str]:
    """The ids in any number of `--history` or `--cart` options. Every one must be known."""
    return [id for text in typed or () for id in _named(data, text)]


def is_file(text: str) -> bool:
    from fuzzrec.io.formats.files import locate

    path = locate(text)[0]
    try:
        return text == "-" or (path.exists() and not path.is_dir())
    except OSError:  # A title can be too long for a file's name.
        return False


def _listed(data: Dataset, text: str, reading: dict[str, Any]) -> pl.Series:
    if is_file(text):
        if data.items.find(text) >= 0:
            raise FuzzrecError(f"{text!r} is both an item and a file. Write id:{text} or ./{text}.")
        return _in_file(data, text, reading)
    try:
        return texts(_named(data, text))
    except NotFoundError as error:
        raise NotFoundError(f"{error} No file has that name either.") from error


def _named(data: Dataset, text: str) -> list[str]:
    """One id or title, or ids joined by commas."""
    known = data.items.find_all(ids := text.split(",")) >= 0
    if known.all() and data.items.find(text) < 0:
        return ids
    try:
        return [item(data, text)]
    except NotFoundError:
        if known.any():
            raise NotFoundError(f"No item has the id {ids[known.argmin()]!r}, in {text!r}.") from None
        raise


def _in_file(data: Dataset, path: str, reading: dict[str, Any]) -> pl.Series:
    from fuzzrec.io.reading import read_ids

    ids = texts(read_ids(path, **reading))
    titles = data.catalog.table.select("item", key=pl.col("title").str.to_lowercase())
    unknown = ids.filter(data.items.find_all(ids) < 0)
    by_title = titles.filter(pl.col("key").is_in(unknown.str.to_lowercase().implode()))
    unknown = unknown.filter(~unknown.str.to_lowercase().is_in(by_title["key"].implode()))
    if len(unknown):
        terminal.note(f"Unknown items in {path}: {len(unknown):,} of {len(ids):,}, such as {unknown[0]!r}.")
    return pl.concat([ids, by_title["item"]])


def _split(data: Dataset, text: str, bare: float) -> tuple[str, float]:
    """What follows the last `=` is a rating, unless it belongs to an id or a title."""
    name, equals, after = text.rpartition("=")
    if not equals or data.items.find(text.removeprefix("id:")) >= 0:
        return text, bare
    titles, typed = data.catalog.table["title"].drop_nulls(), text.removeprefix("title:")
    holding = [each for each in titles.filter(titles.str.contains("=")) if _letters(typed) in _letters(each)]
    try:
        rating = float(after.replace(",", "."))
    except ValueError:
        if holding:
            return text, bare
        raise FuzzrecError(f"In {text!r}, a number must follow the '=', as in ITEM=4.") from None
    whole = any(_is_whole(typed, "", title) for title in holding)
    return (text, bare) if whole else (name, rating)


def _is_whole(text: str, id: str, title: str) -> bool:
    return text.strip() == id or _letters(text) in (_letters(title), _letters(title.partition(" (")[0]))


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
