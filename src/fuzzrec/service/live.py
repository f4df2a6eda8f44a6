"""Keeps the served model in step with the store and with its file."""

import asyncio
import logging
import threading
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed, revised, with_items
from fuzzrec.models.loading import load
from fuzzrec.models.neighbors import UserNeighbors
from fuzzrec.service.feedback import Fact, Feedback, UserFeedback, item_row, item_table, without
from fuzzrec.service.snapshot import NO_FEEDBACK, Snapshot
from fuzzrec.service.store import PATIENCE, Store, UnavailableError

log = logging.getLogger("fuzzrec")


class _State(NamedTuple):
    """A snapshot, and what it was made from.

    Its model is always derived from the loaded one in a single step. Adding one change after another
    would make lists depend on the order of the changes, and on when this worker started.
    """

    snapshot: Snapshot
    loaded: Model
    rows: dict[tuple[str, str], pl.DataFrame]
    """By item and stored description, the catalog row, which is slow to parse."""

    @classmethod
    def of(cls, model: Model) -> "_State":
        (snapshot := Snapshot(model, frozenset(model.data.withdrawn))).warm()
        # This copy has all that warming learned, but none of the tables that the snapshot's model derived.
        return cls(snapshot, revised(model, model.data), {})

    def updated(self, feedback: Feedback) -> "_State":
        snapshot, model, loaded = self.snapshot, self.snapshot.model, self.loaded
        catalog = loaded.data.catalog
        rows = {
            pair: self.rows[pair] if pair in self.rows else item_row(catalog, *pair)
            for pair in feedback.descriptions.items()
        }
        if rows.keys() != self.rows.keys() or not snapshot.forgotten <= feedback.forgotten:
            new = [row for row in rows.values() if not _holds(loaded.data, row)]
            model = with_items(loaded, item_table(catalog, new)) if new else revised(loaded, loaded.data)
        withdrawn, forgotten = feedback.withdrawn(loaded.data.withdrawn), frozenset(feedback.forgotten)
        # Such a model reads its neighbors' own ratings, so a single forgotten one could show through.
        if isinstance(model, UserNeighbors) and (data := without(model.data, forgotten)) is not model.data:
            model = changed(model).fit(data)
        if (model, withdrawn, forgotten) != (snapshot.model, snapshot.withdrawn, snapshot.forgotten):
            snapshot = Snapshot(model, withdrawn, forgotten)
        return self._replace(snapshot=snapshot, rows=rows)


def _holds(data: Dataset, row: pl.DataFrame) -> bool:
    at = data.items.find(row["item"][0])
    return at >= 0 and row.to_dicts() == data.catalog.table[at].to_dicts()


class Live:
    """The state of one worker. After `await fresh()` it reflects every write acknowledged by any worker."""

    _state: _State

    def __init__(self, source: Model | Path, store: Store, spare: Path | None = None) -> None:
        """`spare` is where workers keep the last good model, for one that starts while the file is bad."""
        self.store, self.feedback, self.revision = store, Feedback(), 0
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

    def feedback_of(self, user: str) -> UserFeedback:
        return self.feedback.by_user.get(user, NO_FEEDBACK)

    async def fresh(self) -> None:
        if not self.store.surely_at(self.revision):
            # Requests share a read, but only one that has not begun: an earlier one could miss a write.
            self._next_read = self._next_read or asyncio.create_task(self._read())
            try:
                await asyncio.wait_for(asyncio.shield(self._next_read), 3 * PATIENCE)
            except TimeoutError:
                raise UnavailableError(f"The store {self.store.name} does not answer.") from None

    def change_items(self, facts: list[Fact]) -> None:
        """Store facts about an item, having first shown that the model can take them.

        This worker goes on answering meanwhile. Others make their requests wait while they do the same.
        """
        with self._changing_items:
            old, told = self._state, self.feedback
            trial = Feedback({}, dict(told.descriptions), dict(told.withdrawals), set(told.forgotten))
            new = old.updated(trial.add(facts))
            new.snapshot.warm_lists()
            with self._updating:
                self.store.write(facts)
                if self._state is old:
                    self._state = new

    def catch_up(self) -> None:
        with self._updating:
            revision, facts = self.store.read(self.revision)
            feedback = self.feedback
            if revision < self.revision:  # The store was restored from a backup.
                feedback, (revision, facts) = Feedback(), self.store.read()
            feedback.add(facts)
            if feedback is not self.feedback or any(f.kind != "rating" for f in facts):
                self._state = self._state.updated(feedback)
            self.feedback, self.revision = feedback, revision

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
        known = Feedback().add(self.store.about(model.data))
        (state := _State.of(model).updated(known)).snapshot.warm()
        self.fingerprint = self.store.claim(model.data)
        if not self.loads:
            self._state = state
        self.catch_up()
        with self._updating:
            self._state = state.updated(self.feedback)
        self._keep_spare(model, stamp)
        self.loads += 1

    def _keep_spare(self, model: Model, stamp: tuple[int, ...]) -> None:
        """The first worker to serve a version of the file saves the copy for all."""
        if self._spare and stamp:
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


def _stamp_of(file: Path) -> tuple[int, ...]:
    """What tells one version of a file from the next. Empty if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
