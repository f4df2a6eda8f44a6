"""A column of ratings: the ways that they are written, and values that may be no rating at all."""

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.inference import cells
from fuzzrec.io.table import Table
from fuzzrec.text import counted, words

VERDICTS = dict.fromkeys(("like", "liked", "up", "thumbs up", "positive"), "1")
VERDICTS |= dict.fromkeys(("dislike", "disliked", "down", "thumbs down", "negative"), "0")
_OUT_OF = r"(?:/|out of|of) ?(?<top>5|10|20|100)(?:\.0)?"
_WORDED = rf"^(?<rating>\d[\d.,]*) ?(?:stars?)? ?(?:{_OUT_OF})? ?(?:stars?)?$"
_ADVICE = "Correct it, or name another column with --column rating=NAME."
_FEWEST = 10
"""Fewer ratings than this show no pattern from which one could stand out."""


def is_worded(text: pl.Series) -> pl.Series:
    """Which cells are ratings like `4/5`, `4 stars` or a row of stars."""
    text = text.str.to_lowercase()
    drawn = text.str.contains(r"^[★☆⭐\x{fe0f}]+$")
    return drawn | (text.str.contains(_WORDED) & text.str.contains("[/a-z]"))


def are_stars(text: pl.Series) -> bool:
    numbers = cells.parse_numbers(text)
    return numbers.count() == text.count() and numbers.is_between(0, 5).all()


def is_rating(text: pl.Series) -> pl.Series:
    """Which cells could be read as a rating."""
    verdict = text.str.to_lowercase().is_in([*VERDICTS, "yes", "no"])
    return cells.parse_numbers(text).is_not_null() | is_worded(text) | verdict


def read_stars(table: Table, name: str) -> tuple[Floats, float | None]:
    """The ratings, with NaN for a gap, and the top of the scale if they state it, as `4/5` does."""
    column = cells.scalars(table, name)
    if (
        not cells.is_text(column)
        or column.cast(pl.String).cast(float, strict=False).count() == column.count()
    ):
        return cells.numbers(table, name, _ADVICE), None
    coded = cells.Coded.of(column)
    text = words(coded.values).str.to_lowercase()
    parts = text.str.extract_groups(_WORDED).struct.unnest()
    tops = parts["top"].drop_nulls()
    if len(tops) and (other := parts["top"] != tops[0]).any():
        raise table.error(coded.spread(other), name, f"is not out of {tops[0]}, as other rows are.")
    drawn = text.str.count_matches("[★⭐]").cast(pl.String).zip_with(is_worded(text).fill_null(False), text)
    plain = parts["rating"].fill_null(drawn)
    # Beside stars, "like" has no place on the scale.
    if (text.is_in(list(VERDICTS)) | cells.is_missing(text)).all():
        plain = text.replace(VERDICTS)
    top = float(tops[0]) if len(tops) else None
    return cells.numbers(table, name, _ADVICE, cleaned=plain.gather(coded.codes)), top


def checked_scale(
    table: Table, name: str, value: Floats, rated: Bools, declared: Scale | None, top: float | None
) -> Scale | None:
    """The scale that the user or the ratings state, if any. A rating that does not fit it is an error."""
    ratings = value if rated.all() else value[rated]
    if declared is None and top is not None:
        declared = Scale(min(Scale.holding(np.append(ratings[ratings >= 0], top)).low, 1), top)
    if declared is None:
        _refuse_strays(table, name, value, rated, ratings)
    elif (outside := rated & ((value < declared.low) | (value > declared.high))).any():
        first = value[outside.argmax()]
        problem = (
            f"is outside the scale of {declared} ({counted(int(outside.sum()), 'row')} in all). "
            f"Widen --scale, or if {first:g} means seen but unrated, add --unrated={first:g}."
        )
        raise table.error(outside, name, problem)
    return declared


def _refuse_strays(table: Table, name: str, value: Floats, rated: Bools, ratings: Floats) -> None:
    """A typo, a code or a count would stretch the inferred scale, and so change what every rating means."""
    scale = Scale.holding(ratings)
    stray = _stray(ratings, scale) if len(ratings) >= _FEWEST else None
    if stray is None and (doubt := _like_counts(ratings, scale, table.headed and not table.stated)):
        raise FuzzrecError(
            f'{table.name}, column {name!r}: {doubt}. If they are counts, add --column "count={name}"; '
            f"if ratings, state their scale, as in --scale={scale.low:g}:{scale.high:g}."
        )
    if stray is not None:
        marked = rated & (value == stray)
        problem = (
            f"stands apart from the other ratings ({counted(int(marked.sum()), 'row')} in all). Correct it; "
            f"or if it means seen but unrated, add --unrated={stray:g}; "
            f"or if it is a rating, add --scale={scale.low:g}:{scale.high:g}."
        )
        raise table.error(marked, name, problem)


def _like_counts(values: Floats, scale: Scale, called_ratings: bool) -> str:
    """Why the values may be counts, if they may. It takes more to doubt a column that says what it holds."""
    if len(values) >= _FEWEST and scale.high > 20 and (values < scale.low + scale.span / 5).mean() > 0.9:
        return f"nearly all values are far below the largest, {values.max():g}"
    if scale.high > 100 and not called_ratings:
        return f"its values reach {values.max():g}"
    enough = len(values) >= (2 * _FEWEST if called_ratings else 4)
    if enough and scale.low == 1 and np.count_nonzero(values == 1) > len(values) / 2:
        return "most values are 1, which as a rating is a dislike"
    return ""


def _stray(ratings: Floats, scale: Scale) -> float | None:
    """The highest or lowest value, if it stands apart from the rest."""
    if scale.high > 5:
        most = float(ratings.max())
        far_above = most > 20 and _FEWEST / 2 < (ratings <= 10).sum() == (ratings < most).sum()
        if far_above or (scale.high == 10 and (ratings > 5).mean() < 0.01):
            return most
    if scale.low <= 0 and scale.high >= 5 and len(np.unique(ratings[:10_000])) > 3:
        least = float(ratings.min())
        lowest = (ratings == least).sum()
        if -scale.high < least < 0 and lowest == (ratings <= 0).sum():
            return least
        # Book sites write 0 for "read but not rated", which then far outnumbers the lowest true ratings.
        if least == 0 and lowest > 5 * ((ratings <= scale.high / 5).sum() - lowest) + 2 * _FEWEST:
            return least
    return None
