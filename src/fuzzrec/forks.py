"""A forked child has none of Polars' threads, and would wait for them forever. It gets an error instead.

A child that was forked before those threads started works, and starts its own.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from fuzzrec.errors import FuzzrecError

Class = TypeVar("Class", bound=type)

_POLARS_THREADS = ("polars-0", "async-executor")
_refusing: list[Any] = []
_started = _orphaned = False


def refuse_if_forked() -> None:
    if _orphaned:
        raise FuzzrecError(
            "fuzzrec cannot work in a process that was forked after Polars began work. "
            'Start processes with spawn, as in multiprocessing.get_context("spawn").'
        )


def refuses_if_forked(cls: Class) -> Class:
    """Make any use of the class's objects fail in such a child, at no cost to other processes."""
    _refusing.append(cls)
    return cls


def _attribute(self: object, name: str) -> Any:
    # Unpickling must still work: a pool whose worker fails at that would itself wait forever.
    if not name.startswith("__"):
        refuse_if_forked()
    return object.__getattribute__(self, name)


def _before_fork() -> None:
    global _started
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            _started = _started or name.read_text().startswith(_POLARS_THREADS)


def _in_child() -> None:
    global _orphaned
    _orphaned = _started
    for cls in _refusing if _orphaned else ():
        cls.__getattribute__ = _attribute


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
