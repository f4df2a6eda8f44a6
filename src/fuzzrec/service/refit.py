"""Refits at intervals, each in a process of its own. The service finds the new file as after any fit."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzrec.errors import FuzzrecError
from fuzzrec.service.store import Store

COMMAND = [sys.executable, "-P", "-m", "fuzzrec", "refit"]
ASK_SECONDS = 30
"""How often a service asks the store whether a refit is due."""


@dataclass(frozen=True)
class Schedule:
    seconds: float
    job: dict[str, Any]
    """What the refit reads, and what it may use. It goes by a pipe, since it may hold passwords."""
    began: float
    """When the service began to read its data."""


@contextmanager
def refitting(
    schedule: Schedule, model: Path, store: str, shared: bool, tell: Callable[[str], None]
) -> Iterator[None]:
    """Inside this, the model is refitted. Services that have it `shared` take turns through the store."""
    stopped, starting, running = threading.Event(), threading.Lock(), list[subprocess.Popen[str]]()

    def is_due() -> bool:
        with closing(Store(store)) as opened:
            return opened.take_turn(f"refit {model.name}", schedule.seconds)

    def refit() -> None:
        with starting:
            if stopped.is_set():
                return
            pipe = subprocess.PIPE
            running[:] = [
                child := subprocess.Popen(COMMAND, stdin=pipe, stderr=pipe, text=True, errors="replace")
            ]
        with child:
            assert child.stdin and child.stderr  # noqa: PT018
            print(
                json.dumps(schedule.job | {"model": str(model), "store": store}), file=child.stdin, flush=True
            )
            for line in child.stderr:
                tell(f"Refit: {line.rstrip()}")
            if child.wait() and not stopped.is_set():
                tell(f"The refit ended with status {child.returncode}. The old model goes on serving.")

    def keep_time() -> None:
        pause = min(schedule.seconds / 4, ASK_SECONDS) if shared else schedule.seconds
        # The store remembers the last turn, so a restart neither brings a refit forward nor puts it off.
        while not stopped.wait(min(pause, threading.TIMEOUT_MAX)):
            try:
                if not shared or is_due():
                    refit()
            except (FuzzrecError, OSError) as error:
                tell(f"No refit could be started. {error}")

    threading.Thread(target=keep_time, daemon=True).start()
    try:
        yield
    finally:
        with starting:
            stopped.set()
        for child in running:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(5)
            child.kill()
