"""Events that do not fit in memory. They lie on disk in the order of their users, and are read on demand."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from fuzzrec.arrays import Ints
from fuzzrec.compute import require_memory
from fuzzrec.data.events import Events
from fuzzrec.data.partitions import in_turns
from fuzzrec.errors import FuzzrecError
from fuzzrec.scratch import Scratch, opened

CHECKED = 1024
"""Each run of this many events has a checksum, so that a read need not wait for the whole file's."""
READ_AT_ONCE = 2**18
"""A read holds at most about this many events, so that those between the users asked for stay few."""
BYTES_IF_WHOLE = 150
"""What a job needs for each event if it cannot go by partitions."""


class File:
    """A scratch file; or a model file, which is `held` open because a refit may put another in its place."""

    def __init__(self, path: Path, scratch: Scratch | None = None, held: IO[bytes] | None = None) -> None:
        self.path, self.scratch, self._held, self._lock = path, scratch, held, Lock()
        if held:
            finalize(self, held.close)

    def __reduce__(self) -> tuple[type, tuple[Path, Scratch | None]]:
        return File, (self.path, self.scratch)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock if self._held else opened(self.path) as fresh:
            file: Any = self._held or fresh
            file.seek(offset)
            return bytes(file.read(size))


class Extent(NamedTuple):
    file: File
    offset: int
    size: int


@dataclass(frozen=True, eq=False)
class Segment:
    """Some users' events as records, so that one user's history is a single read."""

    extent: Extent
    blank: NDArray[Any]
    """No records, but their type."""
    checksums: Ints

    @classmethod
    def written(cls, log: Events, scratch: Scratch) -> "Segment":
        columns = {name: column for name, column in log.columns().items() if name != "user"}
        records = np.empty(
            len(log), [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
        )
        order = np.argsort(log.user, kind="stable")
        for name, column in columns.items():
            records[name] = column[order]
        with scratch.file() as file:
            size = file.write(records.view(np.uint8).data)
        return cls(Extent(File(Path(file.name), scratch), 0, size), records[:0].copy(), _checksums(records))

    def __len__(self) -> int:
        return self.extent.size // self.blank.itemsize

    def read(self, first: int, last: int) -> NDArray[Any]:
        start, end, width = first // CHECKED, -(-last // CHECKED), self.blank.itemsize
        file, count = self.extent.file, min(end * CHECKED, len(self)) - start * CHECKED
        data = file.read(self.extent.offset + start * CHECKED * width, count * width)
        records = np.frombuffer(data, self.blank.dtype, len(data) // width)
        if len(records) < count or not np.array_equal(_checksums(records), self.checksums[start:end]):
            raise FuzzrecError(
                f"{file.path} is damaged, or was overwritten while in use. Load it, or fit, again."
            )
        return records[first - start * CHECKED : last - start * CHECKED]


@dataclass(frozen=True, eq=False)
class DiskEvents:
    """Each user's events keep the order in which they were read."""

    segments: tuple[Segment, ...]
    start: Ints
    """By user, how many events come before theirs; and last, the number of all."""
    names_kinds: bool
    totals: dict[str, Any] = field(default_factory=dict)
    """What `Dataset.total` has summed, by name. It is saved, so that a loaded model reads no event first."""

    @classmethod
    def written(cls, make: Callable[[Any], Events], parts: Sequence[Any], names_kinds: bool) -> "DiskEvents":
        """From the events that are made for each part. The users of a part must follow those of the last."""
        with Scratch.new().removed_on_failure() as scratch:
            found = list(in_turns(partial(_written, make, scratch), parts, "Writing events"))
        segments, users, counts = zip(*found, strict=True)
        sizes = np.bincount(np.concatenate(users), np.concatenate(counts)).astype(np.int64)
        return cls(segments, np.append(0, np.cumsum(sizes)), names_kinds)

    def __len__(self) -> int:
        return int(self.start[-1])

    @cached_property
    def names(self) -> frozenset[str]:
        return self._blank.names

    def of_users(self, users: Ints) -> Events:
        """The events of these users, who are numbered from 0 in the order given. -1 has none."""
        bounded = np.where(users < 0, len(self.start), users)
        firsts, lasts = (self.start[np.minimum(each, len(self.start) - 1)] for each in (bounded, bounded + 1))
        row = np.arange(len(users), dtype=np.int32).repeat(lasts - firsts)
        firsts, lasts = firsts[lasts > firsts], lasts[lasts > firsts]
        # Users who lie close together are read at once, since a read takes whole checked runs anyway.
        gaps = firsts[1:] - lasts[:-1]
        apart = 1 + np.flatnonzero((gaps < 0) | (gaps > CHECKED) | (np.diff(firsts // READ_AT_ONCE) != 0))
        pieces = map(self._spans, np.split(firsts, apart), np.split(lasts, apart)) if len(row) else ()
        return replace(Events.stack([self._blank, *pieces]), user=row)

    @cached_property
    def whole(self) -> Events:
        """Every event in memory, for the jobs that cannot go by partitions."""
        require_memory(
            BYTES_IF_WHOLE * len(self),
            f"This job takes all {len(self):,} events at once, and so",
            "Lists from hybrid, item-neighbors, content and the baselines have no such limit. Otherwise use "
            "some of the users, or allow more with --memory.",
        )
        return self.of_users(np.arange(len(self.start) - 1))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "whole"}

    @cached_property
    def _blank(self) -> Events:
        """No events, but every column that any segment has."""
        types = {
            name: kind[0] for each in self.segments for name, kind in (each.blank.dtype.fields or {}).items()
        }
        return Events(np.empty(0, np.int32), **{name: np.empty(0, kind) for name, kind in types.items()})

    @cached_property
    def _bounds(self) -> Ints:
        return np.cumsum([0, *map(len, self.segments)])

    def _spans(self, firsts: Ints, lasts: Ints) -> Events:
        """The events of these rising spans, from one read."""
        log, sizes = Events.stack(self._read(int(firsts[0]), int(lasts[-1]))), lasts - firsts
        if len(log) == (count := sizes.sum()):
            return log
        return log.take(np.arange(count) + (lasts - firsts[0] - sizes.cumsum()).repeat(sizes))

    def _read(self, first: int, last: int) -> list[Events]:
        pieces, bounds = [], self._bounds
        for at in range(int(bounds.searchsorted(first, "right")) - 1, int(bounds.searchsorted(last))):
            before, segment = int(bounds[at]), self.segments[at]
            records = segment.read(max(first - before, 0), min(last - before, len(segment)))
            columns = {name: records[name].copy() for name in records.dtype.names or ()}
            pieces.append(Events(columns["item"], **columns))  # The caller puts in the users.
        return pieces


def _checksums(records: NDArray[Any]) -> Ints:
    runs = (records[first : first + CHECKED] for first in range(0, len(records), CHECKED))
    return np.array([zlib.crc32(run.view(np.uint8).data) for run in runs], np.uint32)


def _written(make: Callable[[Any], Events], scratch: Scratch, part: Any) -> tuple[Segment, Ints, Ints]:
    log = make(part)
    counts = np.bincount(log.user - (first := log.user.min() if len(log) else 0))
    return Segment.written(log, scratch), first + np.arange(len(counts)), counts
