"""Results out: whole files or none, never over an input, and users' text as text."""

import glob
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl
from filelock import FileLock

from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.io.formats.databases import is_url
from fuzzrec.io.formats.files import locate
from fuzzrec.io.formats.folders import members

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")

FilePath = str | os.PathLike[str]

_IDS = ("user", "item", "similar")
_FORMULA = r"^'*[=+\-@]"
# Real ids look like `-x7_Q` and `@ann`. Those can call nothing, and must match in other programs.
_HARMLESS_ID = r"^[+\-@][\w.\-]*$"


def guard(output: FilePath, inputs: Iterable[object]) -> None:
    """Refuse an output that would replace an input, or a file in an input folder.

    Inputs that are not paths are ignored, and "-" stands for a file redirected to standard input.
    """
    target = _path(output)
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        path = locate(os.fspath(source).removeprefix("sqlite:///"))[0]
        same = False
        with suppress(OSError, ValueError, FuzzrecError):
            own = target.stat()
            found = (
                [os.fstat(0)] if source == "-" else (f.stat() for f in (path, *_files(path)) if f.exists())
            )
            same = any(os.path.samestat(own, each) for each in found)
        if same:
            raise FuzzrecError(f"The output {output} would replace the input {source}. Choose another name.")


def written(source: str | None, moved: bool = False) -> float:
    """When a source was last written, in seconds since 1970: now for a database or a pipe, 0 if unknown.

    With `moved`, to put a file in place counts too, though `mv` and `rsync` keep its older time.
    """
    if source is None or source == "-" or is_url(source):
        return 0 if source is None else time.time()
    path, times = locate(source)[0], [0.0]
    with suppress(OSError, FuzzrecError):
        for status in map(Path.stat, _files(path)):
            times.append(max(status.st_mtime, status.st_ctime) if moved else status.st_mtime)
    return max(times)


def _files(path: Path) -> list[Path]:
    """A file, or those of a folder or pattern. SQLite may keep its latest rows in a log beside the file."""
    if (found := members(path)) is not None:
        return found
    return (
        list(path.iterdir()) if path.is_dir() else [path, *path.parent.glob(f"{glob.escape(path.name)}-wal")]
    )


@contextmanager
def atomic(path: FilePath, private: bool = False) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only if the block succeeds.

    A file that is replaced keeps its permissions. A new one that is `private` is for its owner alone.
    """
    target = _path(path)
    try:
        if target.is_dir():
            raise FuzzrecError(f"Cannot write {path}: it is a folder. Name a file.")
        if target.exists() and not target.is_file():
            yield target  # A pipe or a device must not be replaced.
            return
        target = Path(os.path.realpath(target))
        if not target.parent.is_dir():
            raise FuzzrecError(f"Cannot write {path}: there is no folder {target.parent}.")
        if target.exists() and not os.access(target, os.W_OK):
            raise FuzzrecError(f"Cannot write {path}: it is read-only.")
        with _draft(target) as temporary:
            if target.exists():
                shutil.copymode(target, temporary)
            elif private:
                temporary.chmod(0o600)
            yield temporary
            _sync(temporary, os.O_RDWR)
            temporary.replace(target)
        with suppress(OSError):  # Not every system can sync a folder.
            _sync(target.parent, os.O_RDONLY)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FuzzrecError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    """An empty file in a hidden folder beside the target. The drafts of killed processes go first."""
    start, end, draft = f".{target.stem[:40]}.", target.suffix, f"draft{target.suffix}"
    for old in target.parent.glob(f"{glob.escape(start)}{'[0-9a-f]' * 12}{glob.escape(end)}"):
        with suppress(OSError):
            if old.is_file():  # Release 0.1.0 left its drafts as bare files.
                old.unlink()
            elif (old / draft).exists():
                # A writer holds the lock from before its draft exists, and loses it only by ending.
                with FileLock(old / "lock", blocking=False):
                    shutil.rmtree(old)
    folder = target.with_name(f"{start}{secrets.token_hex(6)}{end}")
    folder.mkdir()
    try:
        with FileLock(folder / "lock"):
            (folder / draft).touch()
            yield folder / draft
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def format_of(path: FilePath, format: str | None = None) -> str:
    """The format to write: the one given, else the extension's."""
    name = format or Path(path).suffix.lower().removeprefix(".")
    name = {"ndjson": "jsonl", "pq": "parquet", "txt": "csv"}.get(name, name)
    if name not in FORMATS:
        if format:
            raise unknown("format", format, FORMATS)
        raise FuzzrecError(f"Cannot tell the format of {path}. End its name in .{', .'.join(FORMATS)}.")
    return name


def write(
    frames: pl.DataFrame | Iterable[pl.DataFrame], target: FilePath | IO[bytes], format: str | None = None
) -> int:
    """Write blocks of rows as one table, holding one block at a time, and return the number of rows.

    A path is written atomically, in the format of its extension. A stream gets CSV unless told otherwise.
    """
    if isinstance(target, str | os.PathLike):
        format = format_of(target, format)
        with atomic(target) as temporary, temporary.open("wb") as file:
            return write(frames, file, format)
    format = format_of("", format or "csv")
    if isinstance(frames, pl.DataFrame):  # As text, a long table would take several times its own memory.
        frames = frames.iter_slices(2**18) if len(frames) and format != "parquet" else [frames]
    if format == "parquet":
        return _write_parquet(frames, target)
    rows = 0
    for number, frame in enumerate(frames):
        if format in ("csv", "tsv"):
            separator = "," if format == "csv" else "\t"
            text = _for_spreadsheets(frame).write_csv(include_header=number == 0, separator=separator)
        else:
            text = frame.cast({name: pl.String for name in _IDS if name in frame}).write_ndjson()
            if format == "json" and text:
                text = (",\n" if rows else "[\n") + text[:-1].replace("\n", ",\n")
        target.write(text.encode())
        rows += len(frame)
    if format == "json":
        target.write(b"\n]\n" if rows else b"[]\n")
    return rows


def _write_parquet(frames: Iterable[pl.DataFrame], target: IO[bytes]) -> int:
    """Polars cannot append to a Parquet file, so the blocks wait on disk."""
    beside = Path(name).parent if os.path.isfile(name := str(getattr(target, "name", ""))) else None  # noqa: PTH113
    with tempfile.TemporaryDirectory(prefix=".fuzzrec", dir=beside) as folder:
        rows, blocks = 0, []
        for number, frame in enumerate(frames):
            frame.write_ipc(block := Path(folder, str(number)), compression="lz4")
            blocks.append(pl.scan_ipc(block, glob=False))
            rows += len(frame)
        try:
            pl.concat(blocks or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(target)
        except pl.exceptions.ComputeError as error:  # This is how Polars reports a full disk.
            raise OSError(str(error)) from error
    return rows


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists as `A|B`, and an apostrophe before text that would run as a formula. Reading removes it."""
    columns = []
    for column in frame:
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join("|")
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
            risky = column.str.contains(rf"{_FORMULA}|^\s+[=+\-@]")
            if risky.any():
                risky &= ~column.str.contains(_HARMLESS_ID if column.name in _IDS else r"^-[\d.]+$")
                column = ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
        columns.append(column)
    return pl.DataFrame(columns)


def _path(path: FilePath) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown ~name)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
