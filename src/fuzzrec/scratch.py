"""Private folders for what does not fit in memory. Each lasts as long as something refers to it."""

import mmap
import os
import pickle
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from filelock import FileLock

from fuzzrec.errors import FuzzrecError

Value = TypeVar("Value")

_PREFIX = "fuzzrec-scratch-"
_ADVICE = "Free some space, or name a folder on a larger disk in the variable TMPDIR."
_own: weakref.WeakValueDictionary[Path, "Scratch"] = weakref.WeakValueDictionary()


def root() -> Path:
    """TMPDIR if it is set. Otherwise /var/tmp comes first, since /tmp is often held in memory."""
    usual = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if usual else tempfile.gettempdir()).absolute()


def require_space(needed: float, purpose: str) -> None:
    if needed > (free := shutil.disk_usage(root()).free):
        sizes = f"about {needed / 1e9:,.1f} GB in {root()}, and {free / 1e9:,.1f} GB is free"
        raise FuzzrecError(f"{purpose} needs {sizes}. {_ADVICE}")


def remove_all() -> None:
    """For a process that is about to end without running its finalizers."""
    for scratch in list(_own.values()):
        scratch.remove()


@dataclass(frozen=True, eq=False)
class Scratch:
    """A folder that only its user can open. A cluster's workers write to it, and its maker removes it."""

    path: Path

    @classmethod
    def new(cls) -> "Scratch":
        _remove_abandoned()
        with _writing(root()):
            made = cls(path := Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root())))
            lock = FileLock(path / "lock", thread_local=False)
            vars(made)["_finalizer"] = weakref.finalize(made, _remove, path, lock, os.getpid())
            lock.acquire()
            (path / "locked").touch()
        _own[path] = made
        return made

    def __reduce__(self) -> tuple[Any, tuple[Path]]:
        return _named, (self.path,)

    def remove(self) -> None:
        vars(self)["_finalizer"]()

    @contextmanager
    def removed_on_failure(self) -> Iterator["Scratch"]:
        """An error's traceback refers to the folder, and so would keep a full disk full."""
        try:
            yield self
        except BaseException:
            self.remove()
            raise

    @contextmanager
    def file(self) -> Iterator[IO[bytes]]:
        """A new file. Its name is random, so a task that a cluster runs twice cannot spoil its own work."""
        with _writing(self.path.parent), (self.path / secrets.token_hex(8)).open("xb") as file:
            yield file

    def keep(self, value: Value) -> "Kept[Value]":
        """Move a value's arrays from memory to a file."""
        buffers: list[pickle.PickleBuffer] = []
        rest, spans = pickle.dumps(value, 5, buffer_callback=buffers.append), []
        with self.file() as file:
            for buffer in (memoryview(rest), *(each.raw() for each in buffers)):
                spans.append(slice(start := file.tell(), start + file.write(buffer)))
                file.write(bytes(64 - file.tell() % 64))  # Kernels need aligned arrays.
        return Kept(self, Path(file.name), tuple(spans))


@dataclass(frozen=True, eq=False)
class Kept(Generic[Value]):
    """Call it for the value. Only those parts of its arrays that are used are read."""

    scratch: Scratch
    path: Path
    spans: tuple[slice, ...]

    def __call__(self) -> Value:
        with opened(self.path) as file:
            # Numba would compile every kernel again for read-only arrays.
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        value: Value = pickle.loads(view[self.spans[0]], buffers=[view[span] for span in self.spans[1:]])
        return value


def opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        advice = "It must stay in place while the job runs, and a cluster's workers need it at the same path."
        raise FuzzrecError(f"Cannot read {path}: {error.strerror}. {advice}") from error


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FuzzrecError(f"Cannot write scratch files in {folder}: {error.strerror}. {_ADVICE}") from error


def _named(path: Path) -> Scratch:
    return _own.get(path) or Scratch(path)


def _remove(path: Path, lock: Any, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        lock.release()
        with suppress(OSError):  # Under another name, no thread that is still at work can add a file.
            path = path.rename(path.with_name(f"{path.name}-done"))
        shutil.rmtree(path, ignore_errors=True)


def _remove_abandoned() -> None:
    """What killed processes left. A maker holds its lock from before `locked` exists until it ends."""
    for folder in root().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder not in _own and not folder.is_symlink() and (folder / "locked").exists():
                with FileLock(folder / "lock", blocking=False):
                    shutil.rmtree(folder)
