"""Where a table's bytes are: a file, a stream, or a part of a MovieLens folder, zip or download."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, NamedTuple

from fuzzrec.errors import FuzzrecError
from fuzzrec.io import limits

Contents = Literal["ratings", "items", "tags", "users"]

EXPECTED = "Expected a table: delimited text, Parquet, JSON Lines or a workbook."
MOVIELENS_URL = "https://files.grouplens.org/datasets/movielens/"
# ml-latest-small has no checksum, because GroupLens replaces it with each edition.
DOWNLOADS = {
    "ml-100k": "md5:0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "md5:c4d9eecfca2ab87c1945afe126590906",
    "ml-latest-small": None,
}
_LAYOUTS: tuple[dict[Contents, str], ...] = (
    {"ratings": "u.data", "items": "u.item", "users": "u.user"},
    {"ratings": "ratings.dat", "items": "movies.dat", "tags": "tags.dat", "users": "users.dat"},
    {"ratings": "ratings.csv", "items": "movies.csv", "tags": "tags.csv"},
)
_PACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Mapped(mmap.mmap):
    """A file's bytes without a copy of them. Polars maps the file itself, given the path."""

    path: Path


Data = bytes | Mapped
"""Slices of either are bytes, so `data[:]` is all of it."""


class File(NamedTuple):
    name: str
    data: Data
    encoding: str | None = None
    """The encoding that its layout states."""
    sheet: str = ""


def locate(source: str | os.PathLike[str]) -> tuple[Path, str]:
    """The path, and the sheet or member that follows `#` in `book.xlsx#Ratings`."""
    whole = os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises for an unknown ~name)
    before, _, inner = whole.rpartition("#")
    is_split = not os.path.exists(whole) and os.path.isfile(before)  # noqa: PTH110, PTH113 (never raise)
    return (Path(before), inner) if is_split else (Path(whole), "")


def fetch(source: Any, part: Contents, optional: bool = False) -> File | None:
    """The unpacked bytes of a source. With `optional`, only if it is a data set that has this part."""
    if hasattr(source, "read") or source == "-":
        if optional:
            return None
        name = "standard input" if source == "-" else str(getattr(source, "name", "the stream"))
        with reading(name):
            data = (sys.stdin.buffer if source == "-" else source).read()
            if isinstance(data, str):
                return File(name, data.encode(), "utf-8")
            return _unpacked(name, io.BytesIO(data), part, "", optional)
    path, inner = locate(source)
    with reading(str(path)):
        if str(source) in DOWNLOADS and not path.exists():
            path = download(str(source))
        if path.is_dir():
            members = {member.name: member for member in path.iterdir()}
            member = _member(str(path), list(members), part, optional)
            return _in_layout(str(members[member]), members[member].read_bytes(), members) if member else None
        # A pipe can be read only once, and cannot be rewound.
        if optional and not path.is_file():
            return None
        with path.open("rb") as file:
            rewindable = file if file.seekable() else io.BytesIO(file.read())
            return _unpacked(str(path), rewindable, part, inner, optional)


def is_movielens(folder: Path) -> bool:
    """Whether a folder holds one data set's tables. The name ratings.csv alone is too common to tell."""
    names = {member.name for member in folder.iterdir()}
    return bool(
        names & {"u.data", "ratings.dat"} or ("ratings.csv" in names and names & {"movies.csv", "tags.csv"})
    )


def ratings_file(path: Path) -> Path:
    """The file of ratings in a MovieLens folder, or else the path itself."""
    if not path.is_dir():
        return path
    return path / (_member(str(path), [member.name for member in path.iterdir()], "ratings", True) or "")


def download(name: str) -> Path:
    """The zip of a MovieLens data set, downloaded once into the user's cache."""
    import pooch

    folder = Path(os.environ.get("FUZZREC_CACHE") or pooch.os_cache("fuzzrec"))
    url = f"{MOVIELENS_URL}{name}.zip"
    try:
        path = Path(pooch.retrieve(url, DOWNLOADS[name], f"{name}.zip", folder))
        if not zipfile.is_zipfile(path):
            path.unlink()
            raise ValueError("the answer is not a zip file")
    except (OSError, ValueError) as error:
        cause = "it arrived damaged" if isinstance(error, ValueError) else type(error).__name__
        raise FuzzrecError(f"Could not download {url} ({cause}). Fetch it and give its path.") from error
    return path


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except FuzzrecError:
        raise
    except FileNotFoundError as error:
        hint = f" Data sets known by name: {', '.join(DOWNLOADS)}." if name.startswith("ml") else ""
        raise FuzzrecError(f"There is no file or folder {name!r}.{hint}") from error
    except _UNREADABLE as error:
        raise FuzzrecError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def _unpacked(name: str, file: IO[bytes], part: Contents, inner: str, optional: bool) -> File | None:
    start = file.read(8)
    file.seek(0)
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
        _check_size(name, sum(sizes.values()))
        if not _WORKBOOK_PARTS & set(sizes):
            paths = [path for path in sizes if not PurePosixPath(path).name.startswith(".")]
            paths = [path for path in paths if not inner or inner in (path, PurePosixPath(path).name)]
            member = paths[0] if len(paths) == 1 and not optional else _member(name, paths, part, optional)
            if not member:
                return None
            with archive.open(member) as packed:
                return _in_layout(f"{name}#{member}", packed.read(sizes[member]), sizes)
        _check_sheets(name, archive)
        file.seek(0)
    if optional:
        return None
    for magic, unpack in _PACKERS.items():
        if start.startswith(magic):
            data = io.BytesIO()
            with unpack(file) as stream:
                while data.write(stream.read(2**24)):
                    _check_size(name, data.tell())
            return File(name, data.getvalue())
    encoding = "latin-1" if name.endswith("u.item") else None
    if isinstance(file, io.BytesIO) or not os.fstat(file.fileno()).st_size:
        return File(name, file.read(), encoding, inner)
    mapped = Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped.path = Path(name).absolute()
    return File(name, mapped, encoding, inner)


def _check_size(name: str, size: int) -> None:
    limits.check(f"{name} unpacks to more than {{}} bytes", size, limits.UNPACKED_BYTES, "Unpack it first.")


def _check_sheets(name: str, workbook: zipfile.ZipFile) -> None:
    """A sheet is held as a full grid, so one stray cell in its far corner would take all memory."""
    for path in workbook.namelist():
        with workbook.open(path) as part:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
        if corner:
            width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
            advice = "Delete the rows and columns beyond the table."
            cells = width * int(corner[2])
            limits.check(f"A sheet of {name} spans more than {{}} cells", cells, limits.SHEET_CELLS, advice)


def _member(name: str, paths: list[str], part: Contents, optional: bool) -> str | None:
    """The file that holds a part in one of the MovieLens layouts."""
    files = list(map(PurePosixPath, paths))
    found = [(file, layout) for layout in _LAYOUTS for file in files if file.name == layout["ratings"]]
    if len(found) == 1:
        ratings, layout = found[0]
        if part in layout and (member := str(ratings.with_name(layout[part]))) in paths:
            return member
    if optional:
        return None
    expected = " or ".join(layout[part] for layout in _LAYOUTS if part in layout)
    raise FuzzrecError(
        f"{name} is a folder or zip, but not one MovieLens data set with {expected}. "
        "Name the file itself: FOLDER/FILE, or ZIP#FILE."
    )


def _in_layout(name: str, data: bytes, members: Iterable[str]) -> File:
    # MovieLens 10M has the layout of 1M, but it has tags, and is in UTF-8.
    is_1m = name.endswith("movies.dat") and not any(member.endswith("tags.dat") for member in members)
    return File(name, data, "latin-1" if is_1m or name.endswith("u.item") else None)
