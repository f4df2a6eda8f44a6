"""Cells that hold several values, in long form: a `row`, a `value` and perhaps a `grade` for each."""

import re

import polars as pl

from fuzzrec.data.catalog import exploded
from fuzzrec.data.roles import CREATORS
from fuzzrec.io.inference.cells import is_missing
from fuzzrec.text import words

_NO_VALUE = ("(no genres listed)", "unknown", "character(0)")
_BRACKETS = r"^(?:\[(.*)\]|\{(.*)\}|c\((.*)\)|\(('.*)\))$"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMBER = r"\d*\.?\d+(?:[eE]-?\d+)?"
_ELEMENT = rf"""(?:{_QUOTED})(?:: ?{_NUMBER})?|[^,\s][^,]*"""
_GRADED = rf"^(?<value>.*[^\d\s].*?) ?[:=] ?(?<grade>{_NUMBER})$"
_SURNAME_FIRST = r"^[^ ,]+,[^,]+(, \d.*)?$"
_MARK = "\x1f"
_NAMING = ("value", "name", "tag", "label", "title", "description")
"""The fields that may stand for a record, the likeliest first."""

value, grade = pl.col("value"), pl.col("grade")


def split(column: pl.Series, name: str = "", graded: bool = False) -> pl.DataFrame:
    """The values of each cell in order. In a column named for people, a comma may stand in "Austen, Jane".

    >>> split(pl.Series(["A|B", None, '["B, C"]'])).select("row", "value").rows()
    [(0, 'A'), (0, 'B'), (2, 'B, C')]
    """
    if column.dtype == pl.Struct:
        long = column.struct.unnest().with_row_index(_MARK).unpivot(index=_MARK).drop_nulls()
        long = long.select(row=_MARK, value="variable", grade="value").sort("row", maintain_order=True)
    elif column.dtype.is_nested():
        long = exploded(column.arr.to_list() if column.dtype == pl.Array else column)
        while long["value"].dtype == pl.List:
            long = long.explode("value").drop_nulls()
        if long["value"].dtype == pl.Struct:
            fields = {field.name.casefold(): field for field in long["value"].struct.unnest()}
            names = next(fields[field] for field in (*_NAMING, *fields) if field in fields)
            weights = next((fields[field] for field in ("grade", "weight", "count") if field in fields), None)
            long = long.with_columns(value=names, grade=weights)
    else:
        long = _from_text(words(column), bool(re.search(CREATORS, name)), graded)
    grades = grade.cast(pl.Float64) if "grade" in long.columns else pl.lit(None, pl.Float64)
    return cleaned(long.select("row", "value", grade=grades))


def cleaned(long: pl.DataFrame) -> pl.DataFrame:
    """Without gaps, and with the commonest spelling of values that differ only in case or spaces."""
    spellings = long["value"].drop_nulls().value_counts(name="count")
    text = words(spellings["value"])
    spellings = spellings.with_columns(text=text, key=text.str.to_lowercase())
    spellings = spellings.filter(~is_missing(text) & ~pl.col("key").is_in(_NO_VALUE))
    commonest_first = spellings.sort("count", "text", descending=[True, False])
    spellings = commonest_first.select("value", pl.col("text").first().over("key"))
    return long.join(spellings, on="value", maintain_order="left").with_columns(value="text").drop("text")


def gathered(long: pl.DataFrame, graded: bool) -> pl.DataFrame:
    """A list of distinct values per `row`. Grades above 1 are counts, and become shares of the row's most."""
    if not graded:
        return long.group_by("row").agg(value.unique(maintain_order=True))
    long = long.filter(grade.is_null() | (grade.is_finite() & (grade > 0)))
    shares = long["grade"].null_count() == 0 and (long["grade"] <= 1).all() and (long["grade"] < 1).any()
    total = grade.max() if shares else grade.fill_null(1).sum()
    long = long.group_by("row", "value").agg(total)
    if not shares:
        long = long.with_columns(grade / grade.max().over("row"))
    long = long.sort("grade", "value", descending=[True, False])
    return long.group_by("row").agg(value=pl.struct("value", "grade"))


def alphabetical(lists: pl.Series) -> float:
    """The share of the lists with several values that are in alphabetical order."""
    long = exploded(lists.filter(lists.list.len() > 1))
    same_list, lower = pl.col("row") == pl.col("row").shift(), value.str.to_lowercase()
    as_written, in_any_case = (same_list & (text < text.shift()) for text in (value, lower))
    falls = long.select("row", as_written=as_written, in_any_case=in_any_case)
    falls = falls.group_by("row").agg(pl.all().any())
    return int((~(falls["as_written"] & falls["in_any_case"])).sum()) / max(len(falls), 1)


def _from_text(text: pl.Series, people: bool, graded: bool) -> pl.DataFrame:
    text = text.str.replace(r"^(\d+)\.0$", "$1")
    bracketed = text.str.contains(_BRACKETS).fill_null(False)
    long = _separated(text.set(bracketed, None), people)
    if bracketed.any():
        long = pl.concat([long, _bracketed(text.set(~bracketed, None))]).sort("row", maintain_order=True)
    parts = long["value"].str.strip_chars().str.extract_groups(_GRADED).struct.unnest()
    # "Book: 2" alone is a name, not a grade.
    several = bracketed.any() or long["row"].is_duplicated().any()
    graded = graded or several or parts["grade"].str.contains(r"\.").any()
    if graded and len(long) and (parts["grade"].is_not_null() | is_missing(long["value"])).all():
        long = long.with_columns(parts)
    return long.with_columns(value=_unquoted(long["value"]))


def _separated(text: pl.Series, people: bool) -> pl.DataFrame:
    """`A|B`, `A; B` or `A, B`. A column has one separator, and the others are a part of its values."""
    separator = next((mark for mark in "|;" if text.str.contains(mark, literal=True).any()), None)
    long = exploded(text.str.split(separator or _MARK)).with_columns(value.str.strip_chars())
    commas = long["value"].filter(long["value"].str.contains(",", literal=True))
    if commas.is_empty() or (people and commas.str.contains(_SURNAME_FIRST).sum() > len(commas) / 2):
        return long
    protected = value.str.replace_all(r"(?i),( (jr|sr|inc|ltd|llc|ii|iii)\b)", f"{_MARK}$1")
    parts = protected.str.split(",").list.eval(pl.element().str.strip_chars().str.replace_all(_MARK, ","))
    # Where rows were typed in different ways, a part that stands alone elsewhere shows a list.
    alone = long["value"].str.to_lowercase().unique().implode()
    is_list = parts.list.eval(pl.element().str.to_lowercase().is_in(alone)).list.all() | (separator is None)
    values = pl.when(is_list).then(parts).otherwise(pl.concat_list(value))
    return long.with_columns(value=values).explode("value")


def _bracketed(text: pl.Series) -> pl.DataFrame:
    """Lists as JSON, Python, NumPy, R and PostgreSQL print them. Of a record, only its name counts."""
    inside = text.str.replace(_BRACKETS, "$1$2$3$4")
    field = next((name for name in _NAMING if inside.str.contains(f"""["']{name}["']:""").any()), r"\w+")
    names = inside.str.extract_all(rf"""["']{field}["']: ?(?:{_QUOTED})""")
    names = names.list.eval(pl.element().str.replace(r"^.\w+.: ?", ""))
    of_records = inside.str.starts_with("{").fill_null(False)
    of_lists = inside.str.contains(r"^\[.*\]$").fill_null(False)
    inside = inside.str.replace_all(rf"({_QUOTED})|[\[\]]", "$1").zip_with(of_lists, inside)
    return exploded(names.zip_with(of_records, inside.str.extract_all(_ELEMENT)))


def _unquoted(text: pl.Series) -> pl.Series:
    quoted = text.filter(text.str.contains(rf"^(?:{_QUOTED})$")).unique()
    as_json = quoted.str.json_path_match("$")
    plain = quoted.str.slice(1).str.head(-1).str.replace_all(r"\\(.)", "$1")
    return text.replace(quoted, as_json.fill_null(plain))
