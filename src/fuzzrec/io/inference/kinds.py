"""What kind of attribute a catalog's column is, if any."""

import re
from functools import partial
from typing import NamedTuple

import polars as pl

from fuzzrec.data.catalog import COLUMN_TYPES, LARGEST, Kind
from fuzzrec.data.privacy import is_confidential
from fuzzrec.data.roles import CREATORS
from fuzzrec.data.words import UNSPACED
from fuzzrec.io import limits
from fuzzrec.io.inference import cells, lists
from fuzzrec.io.inference.options import Wish
from fuzzrec.io.inference.vectors import holds_vectors, read_vectors
from fuzzrec.io.table import Table
from fuzzrec.text import words

# Patterns for a column's name, in lower case with underscores.
MAIN = r"genre|categor|subject"
IDS = (
    r"(^|_)(id|uuid|guid|key|sku|asin|ean|upc|gtin|barcode|index|slug|handle)$|"
    r"isbn|^(imdb|tmdb)id|^unnamed|^call_n"
)
STATUS = (
    r"(^|_)(stock|available|availability|active|enabled|visible|featured|sale|status|copies|quantity|created|"
    r"updated|modified|ratings?|votes?|reviews?|popularity|sales|views|score|(?<!page_)count)(_|$)"
)
_LOCALES = r"^(lang(uage)?_code|locale|currency(_code)?)$"
_DESCRIBING = rf"{MAIN}|{CREATORS}|tag|keyword|brand|publisher|series|year|price"
_LINKS = r"(^|_)(url|uri|link|href|homepage|image|img|thumbnail|path)s?$"
_PROSE = r"descr|overview|summary|synopsis|plot|abstract|blurb|tagline|(^|_)(text|body|title)$"
_REMARKS = r"comment|remark|internal|private|(^|_)(notes?|memo)$"

# Patterns for a cell.
_LINK = r"(?i)^(\w+://|www\.)|^\S+\.(jpe?g|png|gif|webp|html?|pdf)$|^\S+@\S+\.\w+$"
_SERIAL = r"^[A-Za-z]+[-_]?\d{3,}\w*$|^[\d-]{11,}$"
_SENTENCE = rf"(?:[^\s,;|]+ ){{7}}|{UNSPACED}{{12}}"
_NAME = rf"^(?:[^\s,;|]+ ){{2}}[^,;|]+$|{UNSPACED}{{5}}"
_DATE = r"^\w{1,9}[-/. ]\w{1,9}(?:[-/.]|,? )\d{1,4}\b"


class Column(NamedTuple):
    """A possible attribute."""

    table: Table
    label: str
    cells: pl.Series
    item: pl.Series
    """The id in each row."""
    long: pl.DataFrame | None = None
    """Its values, if they need no splitting."""


def describes(name: str, values: pl.DataFrame) -> bool:
    """Stock, margins and "en-US" make no items similar, and nor does a value that all of them have."""
    if is_confidential(name) or re.search(f"{STATUS}|{_LOCALES}", name):
        return False
    some = values["value"].head(100)  # Vectors are slow to compare, and their first few will do.
    return some.n_unique() > 1 or values["value"].n_unique() > 1 or bool(re.search(_DESCRIBING, name))


def infer(name: str, column: Column, wish: Wish | None) -> tuple[Kind, pl.DataFrame] | str:
    """A column's kind and its values by item, or the reason why it is not an attribute."""
    table, kind, long = column.table, wish.kind if wish else None, column.long
    if long is None:
        if kind == "vector" or (kind is None and holds_vectors(name, column.cells)):
            return _one_each("vector", column, read_vectors(table, column.label, column.cells))
        if kind == "text" or (kind is None and _is_prose(name, column.cells)):
            if not wish and re.search(_REMARKS, name):  # Reasons would show their words.
                return "it holds remarks"
            text = column.cells if cells.is_scalar(column.cells) else _joined(column.cells)
            return _one_each("text", column, cells.gaps_as_null(words(text)))
        if not wish and cells.is_scalar(column.cells) and (reason := _not_an_attribute(name, column)):
            return reason
        if kind in (None, "number") and (numbers := _numbers(name, column, declared=bool(kind))) is not None:
            return _one_each("number", column, numbers)
        try:
            long = lists.split(column.cells, name, kind == "graded")
        except pl.exceptions.PolarsError:
            return f"it holds {column.cells.dtype}"
    if long.is_empty():
        return "it is empty"
    if kind in ("number", "text", "vector"):
        return f"it holds no {kind}s"
    if long["value"].str.to_lowercase().is_in(["true", "false"]).all():
        long = long.with_columns(pl.col("value").str.to_lowercase())
    graded = kind == "graded" or (kind is None and long["grade"].count() > 0)
    values = lists.gathered(long.with_columns(row=column.item.gather(long["row"])), graded)
    longest = max(values["value"].list.len().to_numpy(), default=0)
    what = f"{table.name} gives an item more than {{}} values of {name!r}"
    limits.check(what, longest, limits.VALUES_PER_ITEM)
    if kind or graded:
        return kind or "graded", values
    if longest > 1 and column.long is None:
        if (share := lists.alphabetical(values["value"])) < 0.9:
            return "ranked", values
        said = f"{name}: {share:.0%} of its lists are alphabetical, so their order is not taken as a ranking"
        table.note(said, f"to rank them, --attribute {name}:ranked")
    return "set", values


def with_column(catalog: pl.DataFrame, name: str, kind: Kind, values: pl.DataFrame) -> pl.DataFrame:
    """A catalog's table, with the values that `infer` gave as a new column."""
    column = values.select(pl.col("value").cast(COLUMN_TYPES[kind]).alias(name), item="row")
    return catalog.join(column, on="item", how="left", maintain_order="left")


def _one_each(kind: Kind, column: Column, values: pl.Series) -> tuple[Kind, pl.DataFrame] | str:
    frame = pl.DataFrame({"row": column.item, "value": values}).drop_nulls()
    return (kind, frame.filter(pl.col("row").is_last_distinct())) if len(frame) else "it is empty"


def _joined(column: pl.Series) -> pl.Series:
    return column.cast(pl.List(pl.String), strict=False).list.join(". ")


def _is_prose(name: str, column: pl.Series) -> bool:
    """Sentences, or names of several words that hardly two items share."""
    if column.dtype != pl.String or re.search(f"{_LINKS}|{IDS}", name):
        return False
    if re.search(_DESCRIBING, name) and not re.search(_PROSE, name):
        return False
    text = cells.stated(column.gather_every(len(column) // 5000 + 1))
    apart = len(text) >= 20 and text.n_unique() > 0.95 * len(text) and _mostly(text, _NAME)
    return bool(re.search(_PROSE, name)) or _mostly(text, _SENTENCE) or (apart and not _mostly(text, _DATE))


def _mostly(text: pl.Series, pattern: str) -> bool:
    return text.str.contains(pattern).sum() > len(text) / 2


def _not_an_attribute(name: str, column: Column) -> str | None:
    text = cells.stated(column.cells)
    if text.is_empty():
        return "it is empty"

    mostly, distinct = partial(_mostly, text), text.n_unique() / len(text)
    if re.search(_LINKS, name) or mostly(_LINK):
        return "it holds links"
    # Items that share a `brand_id` are similar, so only an id that tells items apart is set aside.
    if distinct > 0.5 and (re.search(IDS, name) or (name.isdigit() and mostly(r"^\d+$"))):
        return "it holds ids"
    if re.search(_REMARKS, name):
        return "it holds remarks"
    if re.search(_DESCRIBING, name):
        return None
    counting = cells.parse_numbers(text).diff().drop_nulls()
    if distinct == 1 and len(text) > 4 and (mostly(_SERIAL) or (len(counting) and (counting == 1).all())):
        return "it holds ids"
    if distinct > 0.95 and len(text) >= 20 and not mostly(r"[|;,]|^\W?[\d.]+( ?\w+)?$|^\d{4}-"):
        return "hardly two items share a value"
    return None


def _numbers(name: str, column: Column, declared: bool) -> pl.Series | None:
    """The column as numbers, if that is what it holds. A date gives its year."""
    is_label = not declared and re.search(rf"{IDS}|{MAIN}|code$|zip|dewey", name)
    if is_label or not cells.is_scalar(column.cells):
        return None
    text = cells.gaps_as_null(words(column.cells))
    is_date = text.str.contains(_DATE) & ~text.str.contains(r"\.\d{3}\.")
    if is_date.sum() > text.count() / 2 and (years := text.str.extract(r"\b(1\d{3}|20\d\d)\b")).count():
        text = years
    unit = r"^\p{Sc} ?|^[A-Z]{3} | ?\p{Sc}$| ?%$| [\p{L}.]{1,8}$"
    if text.str.extract(f"({unit})").drop_nulls().n_unique() == 1:
        text = text.str.replace(unit, "")
    numbers = cells.parse_numbers(text)
    numbers = numbers.set(~(numbers.abs() < LARGEST).fill_null(True), None)
    wrong = numbers.is_null() & text.is_not_null()
    if declared and wrong.any() and column.label in column.table.columns:
        raise column.table.error(wrong, column.label, "is not a number.")
    if numbers.count() < max(2 * wrong.sum(), 1):
        return None
    column.table.remark(wrong, f"whose {name} is not a number, taken as having none")
    return numbers
