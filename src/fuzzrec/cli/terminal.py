"""Standard error: notes, and a progress bar for work that turns out to be long."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress

LONG_SECONDS = 0.5


def note(*lines: str) -> None:
    """Tell the user something that is not a result."""
    from fuzzrec.text import printable

    hide_progress()
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def library_notes() -> Iterator[None]:
    """Show what the library logs, such as why a first run waits."""
    logger, handler = logging.getLogger("fuzzrec"), _Notes()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def progress(results: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    """Pass a job's results on, with a bar once the job has proved long."""
    began, task = time.monotonic(), None
    try:
        for done, result in enumerate(results, 1):
            if done < total and time.monotonic() - began > LONG_SECONDS:
                task = _bars().add_task(label, total=total, completed=done) if task is None else task
                _bars().update(task, completed=done)
                _bars().start()
            yield result
    finally:
        if task is not None:
            hide_progress()
            _bars().remove_task(task)


def hide_progress() -> None:
    """Clear the bar away before anything else is printed. It returns at the job's next step."""
    if _bars.cache_info().currsize:
        _bars().stop()


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    off = not console.is_interactive
    return Progress(
        console=console, disable=off, transient=True, redirect_stdout=False, redirect_stderr=False
    )
