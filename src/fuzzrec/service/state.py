"""A loaded model, brought up to date with the store's facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed, revised, with_items
from fuzzrec.models.neighbors import UserNeighbors
from fuzzrec.service.feedback import Fact, Feedback
from fuzzrec.service.folding import without
from fuzzrec.service.items import item_row, item_table, standing
from fuzzrec.service.people import People
from fuzzrec.service.snapshot import Snapshot
from fuzzrec.service.store import Store


class State(NamedTuple):
    """A snapshot, and what it was made from.

    Its model is always derived from the loaded one in a single step. Adding one description after another
    would make lists depend on the order of the changes, and on when this worker started.
    """

    snapshot: Snapshot
    loaded: Model
    made: float
    """When the model was made, in seconds since 1970."""
    revision: int
    rows: dict[tuple[str, ...], pl.DataFrame | None]
    """By an item and its stored descriptions, the catalog row, which is slow to parse."""

    @classmethod
    def of(cls, model: Model, made: float, store: Store) -> "State":
        """Ready to answer. This is slow."""
        (revision, facts), people = store.about(model.data), People.of(store, model.data, made)
        facts = facts if people.since else standing(model.data, facts, model.data.export.catalog_written)
        (snapshot := Snapshot(model, people, frozenset(model.data.withdrawn))).warm()
        # This copy has all that warming learned, but none of the tables that the snapshot's model derived.
        state = cls(snapshot, revised(model, model.data), made, 0, {}).told(revision, facts)
        state.snapshot.warm()
        return state

    def told(self, revision: int, facts: Sequence[Fact]) -> "State":
        """With the facts up to a revision. Its people's feedback changes in place."""
        people = self.snapshot.people
        people.feedback.add(facts := [fact for fact in facts if fact.revision > people.since])
        state = self._shaped(people.feedback, facts) if any(f.kind != "rating" for f in facts) else self
        return state._replace(revision=revision)

    def trying(self, facts: Sequence[Fact]) -> "State":
        """As it will be once these facts about items are stored."""
        told = self.snapshot.people.feedback
        trial = replace(told, descriptions=dict(told.descriptions), fields=dict(told.fields))
        trial.withdrawals, trial.forgotten = dict(told.withdrawals), set(told.forgotten)
        return self._shaped(trial.add(facts), facts)

    def _shaped(self, feedback: Feedback, new: Sequence[Fact]) -> "State":
        snapshot, model, loaded = self.snapshot, self.snapshot.model, self.loaded
        rows = {}
        for item, facts in feedback.descriptions.items():
            key = (item, *(f"{fact.kind} {fact.text}" for fact in facts))
            rows[key] = self.rows[key] if key in self.rows else item_row(loaded.data, item, facts)
        if rows.keys() != self.rows.keys():
            changes = [row for row in rows.values() if row is not None and not _holds(loaded, row)]
            table = item_table(loaded.data.catalog, changes) if changes else None
            model = revised(loaded, loaded.data) if table is None else with_items(loaded, table)
        withdrawn, forgotten = feedback.withdrawn(loaded.data.withdrawn), frozenset(feedback.forgotten)
        # Such a model reads its neighbors' own ratings, so a single forgotten one could show through.
        if isinstance(model, UserNeighbors) and (data := without(model.data, forgotten)) is not model.data:
            model = changed(model).fit(data)
        fields = [fact for fact in new if fact.kind.startswith("field:")]
        if model is not snapshot.model:
            snapshot, fields = (
                Snapshot(model, snapshot.people, withdrawn, forgotten),
                [*feedback.fields.values()],
            )
        elif (withdrawn, forgotten) != (snapshot.withdrawn, snapshot.forgotten):
            snapshot = snapshot.without(withdrawn, forgotten)
        return self._replace(snapshot=snapshot.with_fields(fields) if fields else snapshot, rows=rows)


def _holds(model: Model, row: pl.DataFrame) -> bool:
    at = model.data.items.find(row["item"][0])
    return at >= 0 and row.to_dicts() == model.data.catalog.table[at].to_dicts()
