"""A model's file and the one before it. Each is whole at every moment, whenever a process is killed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from fuzzrec.errors import FuzzrecError
from fuzzrec.io.writing import atomic
from fuzzrec.models.base import Model
from fuzzrec.models.loading import load


def previous(path: Path) -> Path:
    """Where the model before this one is kept.

    >>> previous(Path("shop.fuzzrec")).name
    'shop.previous.fuzzrec'
    """
    return path.with_name(f"{path.stem}.previous{path.suffix}")


def in_place(path: Path) -> Model | None:
    """The model in a file that is about to be replaced, if it holds a usable one."""
    try:
        return load(path) if path.is_file() else None
    except FuzzrecError:
        return None


@contextmanager
def replacing(path: Path, keep: bool) -> Iterator[Path]:
    """A draft to write the new model to. With `keep`, the old one becomes the previous."""
    # Both drafts are written before either counts, so that a full disk changes nothing.
    with atomic(path, private=True) as draft, atomic(previous(path)) if keep else nullcontext() as kept:
        yield draft
        if kept:
            _copy(path, kept)


def roll_back(path: Path) -> tuple[Model, bool]:
    """Swap a model with the previous one. Returns that, and whether the other was worth keeping."""
    if not previous(path).is_file():
        raise FuzzrecError(
            f"There is no {previous(path)} to go back to. A fit keeps one when it replaces {path}."
        )
    model, keep = load(previous(path)), in_place(path) is not None
    # The wanted model moves first, so that no kill can lose it.
    with atomic(previous(path)) if keep else nullcontext() as kept, atomic(path) as draft:
        if kept:
            _copy(path, kept)
        _copy(previous(path), draft, mode=not keep)
    return model, keep


def _copy(source: Path, draft: Path, mode: bool = True) -> None:
    """A model holds its users' events, so the copy is closed to others before anything is in it.

    A hard link would be quicker, but changes the file's status, and a service would load it again.
    """
    status = source.stat()
    if mode:
        shutil.copymode(source, draft)
        with suppress(OSError, AttributeError):  # Only on Unix, and only for a member of the group.
            os.chown(draft, -1, status.st_gid)
    shutil.copyfile(source, draft)
    os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))  # A service tells a model's age by it.
