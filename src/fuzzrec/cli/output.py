"""Standard output or a file: the options that choose, and results in each format."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

from fuzzrec.cli import terminal
from fuzzrec.cli.options import UsageError, option

if TYPE_CHECKING:
    import polars as pl

OUTPUT = "Output"


def format_option(help: str) -> Any:
    return option(OUTPUT, "--format FORMAT", help, case_sensitive=False)


def check_target(path: str, inputs: Iterable[object]) -> None:
    """Refuse, before the long work, a file that cannot be written or that is one of the inputs."""
    from fuzzrec.io.writing import atomic, guard

    guard(path, inputs)
    with suppress(_Rehearsal), atomic(path):
        raise _Rehearsal


class _Rehearsal(Exception):
    """Abandons a write that was begun only to see whether it can be."""


Format = Annotated[
    Literal["table", "csv", "tsv", "json", "jsonl", "parquet"] | None,
    format_option("table (the default), csv, tsv, json, jsonl or parquet."),
]


@dataclass(frozen=True)
class OutputOptions:
    """Where results go, and in which form."""

    format: Format = None
    output: Annotated[
        str | None, option(OUTPUT, "-o --output FILE", "Write to this file, in the format of its extension.")
    ] = None

    @property
    def path(self) -> str | None:
        return None if self.output == "-" else self.output

    @property
    def for_people(self) -> bool:
        """Whether the result is to be a table or prose, rather than data."""
        return self.format == "table" or (self.format is None and self.path is None)

    def check(self, inputs: Iterable[object]) -> None:
        """Call this before the long work."""
        from fuzzrec.io.writing import format_of

        if self.format == "parquet" and self._to_terminal:
            raise UsageError("Parquet is not text. Write it to a file with -o.")
        if self.path is not None:
            check_target(self.path, inputs)
            if not self.for_people:
                format_of(self.path, self.format)

    def write(self, frames: "pl.DataFrame | Iterable[pl.DataFrame]") -> None:
        """One table, whole or in batches."""
        import polars as pl

        from fuzzrec.io.writing import write

        batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
        # A bad request fails in the first batch, and so before any file is opened.
        batches = chain([next(batches)], batches)
        if self.for_people:
            from fuzzrec.cli.tables import drawn

            self.print(drawn(batches, self._to_terminal))
        elif self.path is None:
            with _whole_writes(sys.stdout.buffer) as stream:
                write(_clear_of_progress(batches, stream), stream, self.format)
        else:
            write(batches, self.path, self.format)

    def prose(self, text: str) -> None:
        from fuzzrec.cli.tables import wrapped

        self.print([wrapped(text) if self._to_terminal else text])

    @property
    def _to_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    def print(self, texts: Iterable[str]) -> None:
        """Pieces of text that are already `printable`, each of whole lines."""
        from fuzzrec.io.writing import atomic

        if self.path is not None:
            with atomic(self.path) as temporary, temporary.open("w", encoding="utf-8") as file:
                file.writelines(f"{text}\n" for text in texts)
            return
        for text in texts:
            terminal.hide_progress()
            encoding = sys.stdout.encoding or "utf-8"
            print(text.encode(encoding, "replace").decode(encoding), flush=True)


def _whole_writes(stream: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    """Under PYTHONUNBUFFERED the stream is raw, and would drop what a full disk refuses with no error."""
    raw = isinstance(stream, io.FileIO)
    return open(stream.fileno(), "wb", closefd=False) if raw else nullcontext(stream)


def _clear_of_progress(batches: Iterable["pl.DataFrame"], stream: IO[bytes]) -> Iterator["pl.DataFrame"]:
    for batch in batches:
        if stream.isatty():
            terminal.hide_progress()
        yield batch
        stream.flush()
