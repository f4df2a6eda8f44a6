"""A fitted model at work. It speaks of positions; `Model` is its face for users' own ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import run
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.errors import FuzzrecError, NotFoundError, unknown
from fuzzrec.explain.explanation import Explanation
from fuzzrec.explain.wording import Listener, Narrator
from fuzzrec.lazy import Lazy
from fuzzrec.models.effects import with_rules
from fuzzrec.ranking import audience
from fuzzrec.ranking.batches import People, batches, scored_at_once
from fuzzrec.ranking.everyone import Everyone
from fuzzrec.ranking.query import Person, Query, Ratings, position
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import (
    EVERYTHING,
    FALLBACK,
    ListOptions,
    Lists,
    Selection,
    confidence,
    marked,
)
from fuzzrec.rating.predictor import Predictor
from fuzzrec.similarity.attributes import AttributeSimilarity, SetSimilarities
from fuzzrec.similarity.sets import jaccard

VALUES_SHOWN = 30
"""How many of an attribute's values or words an explanation holds."""
ROWS_PER_TABLE = 2**18
GOALS = ("next", "overall", "again")
_STAND_INS = {"next": "overall", "cart": "similar"}
"""What serves a goal that the model or its data has nothing special for."""


@dataclass(frozen=True, eq=False)
class Known:
    """All that is known of the users and the items, with the indexes that questions need."""

    data: Dataset
    similarity: AttributeSimilarity

    @cached_property
    def everyone(self) -> Everyone:
        return Everyone(self.data)

    @cached_property
    def narrator(self) -> Narrator:
        return Narrator(self.data, self.similarity)

    @cached_property
    def _audiences(self) -> SetSimilarities:
        likings = self.data.sample().likings.transposed(len(self.data.items))
        return SetSimilarities(likings.where(likings.value > 0), jaccard)

    def similarities(self, left: Ints, right: Ints) -> Floats:
        """The fuzzy similarity of pairs of items: by attributes, or without any, by who likes them."""
        return (self.similarity or self._audiences).pairs(left, right)

    def query(
        self,
        user: Id | Person | None = None,
        ratings: Ratings | None = None,
        history: Sequence[Id] = (),
        cart: Sequence[Id] = (),
        in_order: bool = False,
    ) -> Query:
        """`user` may be a `Person`, who brings the events and ratings that the service has stored."""
        person = (
            user if isinstance(user, Person) else Person(-1 if user is None else self.data.users.find(user))
        )
        if person.user < 0 and not isinstance(user, Person | None):
            raise NotFoundError(f"No user has the id {user!r}. For someone new, give their ratings instead.")
        ratings = person.ratings if ratings is None else ratings
        if ratings is None and not (history or cart or person.events):
            return self.everyone.take(np.array([person.user]))
        session, basket = ([position(self.data, item) for item in items] for items in (history, cart))
        in_order = in_order or user is not None
        person = person._replace(ratings=ratings, history=session, cart=basket, in_order=in_order)
        return Query.of_people(self.data, [person])


@dataclass(frozen=True, eq=False)
class Fitted:
    name: str
    """What `source` calls the model."""
    training: Dataset
    """The events that it learned from. Those of `known` begin with them, and have the same ids."""
    learned: Any
    """What was slow to learn, and so is saved. Each kind of model has its own type for it."""
    known: Known
    rankers: Mapping[str, Ranker | Lazy[Ranker]]
    """By goal."""
    predictor: Predictor
    withdrawn: tuple[str, ...]

    @cached_property
    def offered(self) -> Bools:
        items = self.known.data.items
        return ~marked(items.find_all(self.withdrawn), len(items)) if self.withdrawn else EVERYTHING

    def goal(self, asked: str | None, in_order: bool = True, cart: bool = False) -> str:
        """The goal that was asked for; or else "next", if the data and the person's events are in order."""
        if asked == "cart" and not cart:
            raise FuzzrecError("The goal 'cart' needs a cart with at least one item.")
        if asked in (None, "cart"):
            return "cart" if cart else "next" if in_order and self.training.ordered else "overall"
        if (goal := str(asked).strip().lower()) not in GOALS:
            raise unknown("goal", asked, GOALS)
        if cart and goal != "next":
            raise FuzzrecError(f"A cart asks what goes with its items, so it cannot have the goal {goal!r}.")
        return "cart" if cart else goal

    def ranker(self, goal: str) -> Ranker:
        if goal == "again" and goal not in self.rankers:
            return replace(self.ranker("overall"), only_had=True)
        found = self.rankers.get(goal) or self.rankers[_STAND_INS[goal]]
        return found if isinstance(found, Ranker) else found()

    def selection(self, n: int, options: ListOptions) -> Selection:
        return Selection.of(self.known.data, n, options, self.offered)._replace(
            similarity=self.known.similarities
        )

    def tables(
        self, goal: str, people: People, rows: Ints, ids: pl.Series, selection: Selection, reasons: bool
    ) -> Iterator[pl.DataFrame]:
        """The lists of these rows, after a column of their ids, in tables of a size that fits in memory."""
        # A cluster's workers are sent only what this goal needs.
        job = partial(
            replace(self, learned=None, rankers={goal: self.ranker(goal)})._batch, goal, people, selection
        )
        # What the signals put off is derived once, here, rather than in each thread or worker.
        job(False, (rows[:32], ids[:32]))
        parts = [(rows[at], ids.gather(at)) for at in batches(people, rows, len(self.known.data.items))]
        waiting, size = [], 0
        for done, table in enumerate(run(partial(job, reasons), parts, "Recommending"), 1):
            waiting.append(table)
            if (size := size + len(table)) >= ROWS_PER_TABLE or done == len(parts):
                yield pl.concat(waiting)
                waiting, size = [], 0

    def _batch(
        self, goal: str, people: People, selection: Selection, reasons: bool, part: tuple[Ints, pl.Series]
    ) -> pl.DataFrame:
        query, ids, ranker = people.take(part[0]), part[1], self.ranker(goal)
        lists = Lists.stack(
            [ranker.lists(each, selection) for each in scored_at_once(query, len(ranker.popularity))]
        )
        table = self.table(goal, query if reasons else None, lists, selection)
        table = table.rename({"item": "similar"} if ids.name == "item" else {})
        return table.insert_column(0, ids.gather(lists.items.row))

    def top(self, goal: str, query: Query, selection: Selection, reasons: bool) -> pl.DataFrame:
        lists = self.ranker(goal).lists(query, selection)
        return self.table(goal, query if reasons else None, lists, selection)

    def table(self, goal: str, query: Query | None, lists: Lists, selection: Selection) -> pl.DataFrame:
        """The lists as users get them, with reasons if their query is given."""
        table = lists.table(self.known.data, self.name)
        if query is None:
            return table
        rows = np.arange(query.height)[:, None]
        each = (
            [(query, lists.items)]
            if query.height == 1
            else ((query.take(row), lists.items.take(row)) for row in rows)
        )
        reasons = [reason for one, items in each for reason in self._reasons(goal, one, items, selection)]
        return table.insert_column(table.width, pl.Series("reason", reasons, pl.String))

    def explanation(self, goal: str, query: Query, target: int, selection: Selection) -> Explanation:
        ranker, narrator, targets = self.ranker(goal), self.known.narrator, np.array([target], np.int32)
        score, ruled = with_rules(ranker, query, selection, target, ranker.scores(query)[0, targets])
        peak = ranker.lists(query, selection._replace(n=1, variety=0)).peaks
        parts = [*narrator.parts(ranker.evidence(query, targets), _listener(query), target), *ruled]
        id, title, memberships, *_ = narrator.comparer.describe(target)
        return Explanation(
            id,
            title,
            float(score[0]),
            float(confidence(score, peak)[0]),
            self.name if score[0] else FALLBACK,
            ranker.rule,
            self._reasons(goal, query, Rows.of_sizes([1], targets, score), selection)[0],
            tuple(sorted(parts, key=lambda part: -part.contribution)),
            {name: dict(islice(grades.items(), VALUES_SHOWN)) for name, grades in memberships.items()},
        )

    def interest(self, goal: str | None, people: People, rows: Ints, item: Id) -> Floats:
        """How good a choice each of these people is to tell about an item."""
        if (goal := self.goal(goal)) == "again":
            raise FuzzrecError("An audience has not had the item, so its goal cannot be 'again'.")
        return audience.interest(self.ranker(goal), people, rows, position(self.known.data, item))

    def predictions(self, query: Query, row: Ints, item: Ints) -> pl.DataFrame:
        return self.predictor.predictions(query, row, item, self.name)

    def _reasons(self, goal: str, query: Query, items: Rows, selection: Selection) -> list[str]:
        ranker = self.ranker(goal)
        if selection.rules:  # To say at the top of a list what holds an item back would give its pin away.
            items = items.with_values(np.where(selection.pinned(items), items.value.clip(0), items.value))
        evidence = ranker.evidence(query, items.column, against=items.value < 0)
        to = _listener(query, own=goal not in ("similar", "cart"))
        return self.known.narrator.reasons(evidence, to, items, ranker.rule, ranker.fallback)


def _listener(query: Query, own: bool = True) -> Listener:
    return Listener(query.user.item(0), query.stated, query.did, own)
