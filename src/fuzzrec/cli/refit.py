"""One refit for `serve --refit-every`, which runs it as a process. `service/refit.py` is the other end."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import fuzzrec
from fuzzrec.cli.fit import Target, with_predictions
from fuzzrec.cli.options import DataOptions, ModelOptions, UsageError, WorkOptions, limit_threads
from fuzzrec.errors import FuzzrecError


def refit() -> None:
    """Do the job on the first line of standard input, and stop if that closes."""
    if sys.stdin.isatty() or not (line := sys.stdin.readline()).startswith("{"):
        raise UsageError("This command is for fuzzrec serve --refit-every. To refit now, use fuzzrec fit.")
    began, job = time.time(), json.loads(line)
    with suppress(AttributeError):  # Windows has none. Only the threads that start from now on inherit it.
        os.nice(19)
    limit_threads((work := WorkOptions(**job["work"])).threads)
    with work.applied():
        threading.Thread(target=_stop_with_service, daemon=True).start()
        renew(Target(job["model"], [job["store"]], began), job["export"], DataOptions(**job["reading"]))


def renew(target: Target, export: str | None, reading: DataOptions) -> None:
    """Refit a saved model if anything is new: on its own data, or on an export that has changed since."""
    from fuzzrec.io.formats.databases import is_url
    from fuzzrec.io.writing import written
    from fuzzrec.models.versions import previous

    version, saved = _version(target.path), fuzzrec.load(target.path)
    target = replace(target, loaded=saved)
    # After a rollback the kept model is the later one, and the export behind it must not come back.
    made = max(written(target.name), written(str(previous(target.path))))
    changed = [
        name for name in reading.inputs(export) if not is_url(name) and written(name, moved=True) > made
    ]
    if changed or is_url(export):
        stale = (reading.items or reading.tags) and not {reading.items, reading.tags} & {*changed}
        data = target.renewed(reading.read(export), export, served=saved.data if stale else None)
    else:
        data = target.folded(saved.data, target.name)
    # A changed file is taken in even if it says nothing new, or it would count as changed next time too.
    if not changed and _same(data, saved.fitted.training):
        return

    def confirm() -> None:
        if _version(target.path) != version:
            raise FuzzrecError(f"{target.name} was replaced during this refit, which is therefore dropped.")

    # Live events alone must not push out the last model from before a bad export, which a rollback needs.
    keep = target.check(data) and (bool(changed) or is_url(export) or not previous(target.path).exists())
    target.save(with_predictions(ModelOptions().unfitted(saved).fit(data), None, saved), keep, confirm)


def _same(one: "fuzzrec.Dataset", other: "fuzzrec.Dataset") -> bool:
    from fuzzrec.data.partitions import cut

    parts = [] if one.held is other.held else cut(one.event_counts)
    return (
        (len(one.held), set(one.withdrawn)) == (len(other.held), set(other.withdrawn))
        and one.catalog.table.equals(other.catalog.table)
        and one.traits.table.equals(other.traits.table)
        and one.users.values.equals(other.users.values)
        and all(one.of_users(users).events().equals(other.of_users(users).events()) for users in parts)
    )


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_mtime_ns
    return None


def _stop_with_service() -> None:
    """The pipe closes however the service ends, even by `kill -9`."""
    os.read(0, 1)  # A thread that waits in `sys.stdin` would hold its lock as Python exits.
    os.kill(os.getpid(), signal.SIGTERM)
