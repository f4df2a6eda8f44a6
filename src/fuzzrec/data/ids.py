"""Users' own ids, and the positions that arrays know them by."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints

Id = int | str

# NUL and Unicode's white space. They are listed because Python and Polars disagree on what a space is.
_PADDING = "\0\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_PADDING += "".join(map(chr, range(0x2000, 0x200B)))
_WHOLE = re.compile(r"\d+\.0+")


def text(id: object) -> str:
    """An id as it is compared: 42, 42.0 and "42" are one id, and "007" is not "7".

    Spaces around it do not count, and nor does the way in which an accent is encoded.
    """
    if isinstance(id, float | np.floating) and float(id).is_integer():
        return str(int(id))
    return unicodedata.normalize("NFC", str(id).strip(_PADDING))


def texts(ids: Iterable[object]) -> pl.Series:
    """`text` for many ids at once."""
    if isinstance(ids, pl.Series) and not ids.dtype.is_float():
        return ids.cast(pl.String).str.strip_chars(_PADDING).str.normalize("NFC")
    return pl.Series([text(id) for id in ids], dtype=pl.String)


def narrowed(ids: pl.Series) -> pl.Series:
    """Text ids as integers if every one is written as a plain integer, else unchanged."""
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).eq_missing(ids).all() else ids


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids in a fixed order. Ties in a list are broken by this order."""

    values: pl.Series

    @classmethod
    def empty(cls) -> "Ids":
        return cls(pl.Series(dtype=pl.Int64))

    @classmethod
    def sorted(cls, ids: pl.Series) -> "Ids":
        """The distinct ids in rising order, so that the order of a file's rows changes nothing."""
        return cls(narrowed(texts(ids.unique()).unique()).sort())

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def texts(self) -> pl.Series:
        return self.values.cast(pl.String)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id: position for position, id in enumerate(self.texts.to_list())}

    def find(self, id: object) -> int:
        """The position of an id, or -1."""
        return self._positions.get(text(id), -1)

    def spelled(self, id: str) -> str:
        """The id "12.0" is 12 among whole numbers, as it is in a file, or if only 12 is known."""
        if not _WHOLE.fullmatch(id) or self.find(id) >= 0:
            return id
        whole = id.partition(".")[0]
        return whole if self.find(whole) >= 0 or self.values.dtype.is_integer() else id

    def find_all(self, ids: Iterable[object]) -> Ints:
        """The position of each id, or -1."""
        if not isinstance(ids, pl.Series):
            return np.array([self.find(id) for id in ids], np.int32)
        known = self.values
        if not (ids.dtype == pl.Int64 and known.dtype == pl.Int64):
            ids, known = texts(ids), self.texts
        positions = ids.replace_strict(known, np.arange(len(self)), default=-1, return_dtype=pl.Int32)
        return positions.fill_null(-1).to_numpy(writable=True)

    def take(self, positions: Ints) -> pl.Series:
        """The ids at these positions."""
        # Indexing by a Series takes a tenth of the time of `gather`, which matters for a single list.
        return self.values[pl.Series(positions.astype(np.uint32))]

    def extended(self, ids: pl.Series) -> "Ids":
        """With any new ids at the end, so that every position stays valid."""
        return Ids(narrowed(pl.concat([self.texts, texts(ids)]).unique(maintain_order=True)))
