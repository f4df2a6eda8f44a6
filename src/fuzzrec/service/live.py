"""Keeps the served model in step with the store and with its file."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from fuzzrec.compute import planned_memory
from fuzzrec.errors import FuzzrecError
from fuzzrec.models.base import Model
from fuzzrec.models.loading import load
from fuzzrec.service.database import PATIENCE, UnavailableError
from fuzzrec.service.events import Sent
from fuzzrec.service.feedback import Fact
from fuzzrec.service.snapshot import Snapshot
from fuzzrec.service.state import State
from fuzzrec.service.store import Store

log = logging.getLogger("fuzzrec")


class Live:
    """The state of one worker. After `await fresh()` it reflects every write acknowledged by any worker."""

    _state: State

    def __init__(
        self, source: Model | Path, store: Store, spare: Path | None = None, memory: float | None = None
    ) -> None:
        """`spare` is where workers keep the last good model, for one that starts while the file is bad."""
        self.store = store
        self.memory = memory or planned_memory()
        """How many bytes this worker may take to learn to predict ratings."""
        self.file = source if isinstance(source, Path) else None
        self.loads = 0
        self.refused = False
        """Whether the model file as it now is could not be used."""
        self._spare = spare
        self._stamp: tuple[int, ...] | None = None
        self._updating = threading.Lock()
        self._changing_items = threading.Lock()
        self._one_reader = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None
        self._one_writer = asyncio.Lock()
        self._next_write: tuple[list[Sent], asyncio.Task[list[bool]]] | None = None
        if isinstance(source, Model):
            self._serve(source)
        elif spare and spare.exists():
            self.reload()
            if not self.loads:
                self._serve(load(spare))
        else:
            self._stamp = _stamp_of(source)
            self._serve(load(source), self._stamp)

    @property
    def snapshot(self) -> Snapshot:
        return self._state.snapshot

    @property
    def made(self) -> float:
        """When the served model was made, in seconds since 1970."""
        return self._state.made

    async def fresh(self) -> None:
        if not self.store.surely_at(self._state.revision):
            # Requests share a read, but only one that has not begun: an earlier one could miss a write.
            self._next_read = self._next_read or asyncio.create_task(self._read())
            try:
                await asyncio.wait_for(asyncio.shield(self._next_read), 3 * PATIENCE)
            except TimeoutError:
                raise UnavailableError(f"The store {self.store.name} does not answer.") from None

    async def append(self, events: Sequence[Sent]) -> list[bool]:
        """As `Store.append`. Requests that wait for the disk together share one commit."""
        if self._next_write is None:
            waiting: list[Sent] = []
            self._next_write = waiting, asyncio.create_task(self._write(waiting))
        waiting, writing = self._next_write
        start = len(waiting)
        waiting += events
        return (await asyncio.shield(writing))[start : start + len(events)]

    def change_items(self, facts: list[Fact]) -> None:
        """Store facts about items, having first shown that the model can take any new descriptions.

        This worker goes on answering meanwhile. Others make their requests wait while they do the same.
        """
        if not any(fact.kind.startswith("description") for fact in facts):
            self.store.write(facts)
            return
        with self._changing_items:
            with self._updating:
                old = self._state
            (new := old.trying(facts)).snapshot.warm_lists()
            with self._updating:
                self.store.write(facts)
                if self._state.snapshot is old.snapshot:
                    self._state = new._replace(revision=self._state.revision)

    def catch_up(self) -> None:
        with self._updating:
            self._state = self._caught_up(self._state)

    def reload(self) -> None:
        """Serve the model file if it has changed and can be used; otherwise carry on with the old model."""
        if self.file is None or (stamp := _stamp_of(self.file)) == self._stamp:
            return
        try:
            self._serve(load(self.file), stamp)
        except UnavailableError:
            return  # Not the file's fault, so it is tried again.
        except Exception as error:
            log.warning("Keeping the old model. %s", error)
            self.refused = True
        else:
            log.info("Now serving the new %s.", self.file)
            self.refused = False
        self._stamp = stamp

    def _serve(self, model: Model, stamp: tuple[int, ...] = ()) -> None:
        """Requests go on being answered while the slow part, outside the lock, is done."""
        state = State.of(model, stamp[-1] / 1e9 if stamp else time.time(), self.store)
        self.fingerprint = self.store.claim(model.data)
        with self._updating:
            self._state = self._caught_up(state)
        self._keep_spare(model, stamp)
        self.loads += 1

    def _caught_up(self, state: State) -> State:
        revision, facts = self.store.read(state.revision)
        if revision < state.revision:  # The store was restored from a backup.
            return State.of(state.loaded, state.made, self.store)
        return state.told(revision, facts)

    def _keep_spare(self, model: Model, stamp: tuple[int, ...]) -> None:
        """The first worker to serve a version of the file saves the copy for all."""
        if self._spare and model.data.on_disk:  # A copy would hold up every start and swap.
            self._spare.unlink(missing_ok=True)
        elif self._spare and stamp:
            try:
                self._spare.with_name("-".join(map(str, stamp))).touch(exist_ok=False)
                model.save(self._spare)
            except FileExistsError:
                pass
            except (OSError, FuzzrecError) as error:
                log.warning("No spare copy of the model was kept. %s", error)

    async def _read(self) -> None:
        async with self._one_reader:
            self._next_read = None
            await asyncio.to_thread(self.catch_up)

    async def _write(self, events: list[Sent]) -> list[bool]:
        async with self._one_writer:
            self._next_write = None
            return await asyncio.to_thread(self.store.append, events)


def _stamp_of(file: Path) -> tuple[int, ...]:
    """What tells one version of a file from the next, its time of writing last. Empty if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
