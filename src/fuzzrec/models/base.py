"""What every model does. A model itself says only how it scores a profile, and where the score came from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from itertools import islice
from os import PathLike
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, require_memory, run
from fuzzrec.data.catalog import Conditions
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id, narrowed, texts
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.fuzzy.membership import liked, liking
from fuzzrec.fuzzy.similarity import jaccard
from fuzzrec.kernels.scoring import NO_TIES, best_lists
from fuzzrec.models import storage
from fuzzrec.models.center import Center
from fuzzrec.models.explanation import Evidence, Explanation, Narrator, Term
from fuzzrec.models.likeness import Facet, Likeness
from fuzzrec.models.lists import (
    CANDIDATES_PER_PICK,
    FALLBACK,
    Items,
    ListOptions,
    Lists,
    Selection,
    conditions,
    confidence,
    listed,
)
from fuzzrec.models.profiles import Profiles, Ratings, Taste, position
from fuzzrec.models.settings import Settings
from fuzzrec.models.tastes import taste_terms

SCORES_AT_ONCE = 2**20


@dataclass(kw_only=True, eq=False)
class Model(Settings, ABC):
    """A recommender: make it with its settings, `fit` it, then ask.

    A subclass keeps what is slow to learn in `_learned`, which is saved, and derives the rest in
    cached properties.
    """

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.kind
        """What `source` calls this model."""
        self._data: Dataset | None = None
        self._learned: storage.Learned = {}

    def _learn(self) -> None:
        """Fill `_learned` from `data`."""

    @abstractmethod
    def _score(self, profiles: Profiles) -> Floats:
        """A row per profile and a column per item, in single precision. 0 means no evidence."""

    @abstractmethod
    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        """What one profile's scores for these items are made of."""

    @abstractmethod
    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        """Named amounts to add to the center, for each pair of a profile and an item. NaN: no evidence."""

    def _ties(self, profiles: Profiles) -> Floats:
        """What decides between equal scores before the id does."""
        return NO_TIES

    @cached_property
    def _similar(self) -> "Model":
        """The model whose scores for a basket say what is similar to it."""
        # Keeping `self` here would be a cycle, which holds a replaced model in memory.
        return copy(self)

    @cached_property
    def _center(self) -> Center:
        return Center.baseline(self.data)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.data.catalog)

    @property
    def data(self) -> Dataset:
        """What the model was fitted on."""
        return self._require_fit()

    def _require_fit(self) -> Dataset:
        if self._data is None:
            raise FuzzrecError("This model has not been fitted. Call fit(data) first.")
        return self._data

    def _shown(self) -> dict[str, Any]:
        return self.settings

    def _repr_html_(self) -> str:
        rows = {**self._shown(), "ratings": "not fitted" if self._data is None else f"{len(self._data):,}"}
        cells = "".join(
            f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>" for name, value in rows.items()
        )
        return f"<p><b>{escape(self.name)}</b></p><table>{cells}</table>"

    def fit(self, data: Any) -> Self:
        """Learn from a Dataset, or from anything that `fuzzrec.read` takes."""
        if not isinstance(data, Dataset):
            from fuzzrec.data.reading import read

            data = read(data)
        require_memory(120 * len(data), f"Fitting {len(data):,} ratings")
        fitted = self.restored(data, {})
        fitted._learn()
        self.__dict__ = fitted.__dict__
        return self

    def restored(self, data: Dataset, learned: storage.Learned) -> Self:
        """A model with these settings, that data, and what was learned from it."""
        model = replace(self)
        model.name, model._data, model._learned = self.name, data, learned
        return model

    def with_items(self, table: pl.DataFrame) -> Self:
        """A copy that also knows these catalog rows, with no refit."""
        data = self.data.with_items(table)
        learned = dict(self._learned)
        for name, part in learned.items():
            if isinstance(part, Rows):
                learned[name] = part.padded(len(data.items))
            elif name.startswith("each_"):
                learned[name] = np.pad(part, [(0, len(data.items) - len(part)), (0, 0)])
        return self.restored(data, learned)

    def warm(self) -> None:
        """Make now the tables that only many questions would lead to, so that none of them waits."""

    def offering_all(self) -> Self:
        """A copy with no item withdrawn."""
        return self.restored(replace(self.data, withdrawn=()), self._learned)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, with its data, to one file."""
        storage.write(path, storage.Stored(self.kind, self.name, self.settings, self.data, self._learned))

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        ratings: Ratings | None = None,
        prefer: Conditions | None = None,
        avoid: Conditions | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best n items for a known user, for a visitor's ratings and tastes, or for both together."""
        profile = self.profile(user, ratings, prefer, avoid)
        lists = self.rank(profile, Selection.of(self.data, n, options))
        table = lists.table(self.data, self.name)
        return _with_reasons(table, self.reasons(profile, lists.items)) if reasons else table

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best n items for every user, or for `users`. An unknown one gets popular items."""
        ids, selection = self._user_ids(users), Selection.of(self.data, n, options)
        rows = len(ids) * selection.n
        require_memory(90 * rows, f"A table of {rows:,} recommendations (recommend_batches streams them)")
        return pl.concat(self._tables(ids, selection, reasons))

    def recommend_batches(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> Iterator[pl.DataFrame]:
        """The table of `recommend_all` in pieces, so that it need never be in memory at once."""
        return self._tables(self._user_ids(users), Selection.of(self.data, n, options), reasons)

    def similar(
        self, item: Items, n: int = 10, *, reasons: bool = False, **options: Unpack[ListOptions]
    ) -> pl.DataFrame:
        """The n items most similar to one item, or to a basket of them."""
        model = self._similar
        basket = model.profile(ratings=dict.fromkeys(listed(item), self.data.scale.high))
        if not len(basket.ratings.column):
            raise FuzzrecError("Name at least one item to find similar ones.")
        lists = model.rank(basket, Selection.of(self.data, n, options))
        table = lists.table(self.data, self.name)
        return _with_reasons(table, model.reasons(basket, lists.items, basket=True)) if reasons else table

    def explain(
        self,
        user: Id | None = None,
        item: Id | None = None,
        *,
        ratings: Ratings | None = None,
        prefer: Conditions | None = None,
        avoid: Conditions | None = None,
    ) -> Explanation:
        """Why an item has the score that `recommend` gives it."""
        profile, target = self.profile(user, ratings, prefer, avoid), position(self.data, item)
        targets = np.array([target], np.int32)
        scores = self.scores(profile)[0]
        score = scores[targets]
        scores[profile.seen.column] = 0
        evidence = self._whole_evidence(profile, targets)
        return Explanation(
            self.data.items.values[target],
            self._narrator.item(target).title,
            float(score[0]),
            float(confidence(score, scores.max(keepdims=True))[0]),
            self.name if score[0] else FALLBACK,
            evidence.rule,
            self._narrator.reasons(evidence, profile.ratings, targets, score)[0],
            self._narrator.parts(evidence, profile.ratings, target),
            self.likeness.memberships(target),
        )

    def predict(self, pairs: Any, *, ratings: Ratings | None = None, parts: bool = False) -> pl.DataFrame:
        """Predicted ratings for a frame or file of user and item; or, with a visitor's ratings, for items.

        `parts` adds a column for each amount in the sum, which is then clipped to the scale.
        """
        row: Ints
        if ratings is not None:
            table = narrowed(texts(listed(pairs))).to_frame("item")
            profiles, row = self.profile(ratings=ratings), np.zeros(len(table), np.int32)
        else:
            from fuzzrec.data.reading import read_pairs

            table = read_pairs(pairs)
            users, row = np.unique(self.data.users.find_all(table["user"]), return_inverse=True)
            profiles = self.profiles(users)
        predicted = self.rate(profiles, row, self.data.items.find_all(table["item"]))
        return table.with_columns(predicted if parts else predicted.select("prediction", "source"))

    # What follows works on positions rather than ids, for the service and for evaluation.

    def profile(
        self,
        user: Id | None = None,
        ratings: Ratings | None = None,
        prefer: Conditions | None = None,
        avoid: Conditions | None = None,
    ) -> Profiles:
        known = -1 if user is None else self.data.users.find(user)
        if known < 0 and user is not None:
            raise NotFoundError(f"No user has the id {user!r}. For someone new, give their ratings instead.")
        profile = self.profiles(np.array([known]))
        if ratings is not None:
            profile = profile.updated(ratings, self.data)
        if prefer is not None or avoid is not None:
            stated = [(c, True) for c in conditions(prefer)] + [(c, False) for c in conditions(avoid)]
            profile = profile._replace(
                tastes=tuple(Taste(c, self.likeness.belonging(c), w) for c, w in stated)
            )
        return profile

    def profiles(self, users: Ints) -> Profiles:
        """The profiles of users by position; -1 is someone unknown."""
        return self._everyone.take(users)

    def scores(self, profiles: Profiles) -> Floats:
        """A row per profile and a column per item."""
        scores = self._score(profiles)
        if profiles.tastes:
            scores += sum(term.values for term in taste_terms(profiles, scores[0], self.popularity))
        return scores

    def rank(self, profiles: Profiles, selection: Selection) -> Lists:
        return self._best(self.scores(profiles), profiles, selection)

    def _best(self, scores: Floats, profiles: Profiles, selection: Selection) -> Lists:
        n, allowed, allow_seen, variety = selection
        length = min(n * CANDIDATES_PER_PICK, len(self.data.items)) if variety else n
        ties = self._ties(profiles)
        lists = Lists(*best_lists(scores, ties, self.popularity, profiles.seen, allowed, allow_seen, length))
        return lists.varied(n, variety, self.alike) if variety else lists

    def reasons(self, profile: Profiles, items: Rows, basket: bool = False) -> list[str]:
        """A short reason for each item of one profile's list."""
        evidence = self._whole_evidence(profile, items.column)
        return self._narrator.reasons(evidence, profile.ratings, items.column, items.value, basket)

    def rate(self, profiles: Profiles, row: Ints, item: Ints) -> pl.DataFrame:
        """`prediction`, `source` and the parts, for each pair of a profile's row and an item (or -1)."""
        if self.data.implicit:
            raise FuzzrecError(
                "This data is implicit feedback, with no ratings to predict. Ask for lists instead."
            )
        center = self._center
        parts = {center.name: center.expected(profiles.ratings, row, item)}
        known = np.flatnonzero((item >= 0) & (profiles.ratings.sizes[row] > 0))
        covered = np.zeros(len(row), bool)
        if len(known):
            for name, amounts in self._adjustments(profiles, row[known], item[known]).items():
                parts[name] = np.zeros(len(row))
                parts[name][known] = np.nan_to_num(amounts)
                covered[known] |= ~np.isnan(amounts)
        prediction = np.clip(sum(parts.values()), self.data.scale.low, self.data.scale.high)
        source = np.where(covered, 0, np.where((profiles.ratings.sizes[row] > 0), 1, 2))
        sources = pl.Series([self.name, center.name, "overall mean" if center.damping == 0 else center.name])
        return pl.DataFrame({"prediction": prediction, "source": sources.gather(source), **parts})

    def alike(self, left: Ints, right: Ints) -> Floats:
        """The fuzzy similarity of pairs of items: by attributes, or without any, by who likes them."""
        return (self.likeness or self._audiences).pairs(left, right)

    @cached_property
    def popularity(self) -> Floats:
        """For each item, the share of users who like it, each counted by how much."""
        rows = self.data.by_user
        total = np.bincount(rows.column, liked(liking(rows.value, self.data.scale)), len(self.data.items))
        return (total / max(len(self.data.users), 1)).astype(np.float32)

    @cached_property
    def _audiences(self) -> Facet:
        rows = self.data.by_item
        likings = liking(rows.value, self.data.scale)
        return Facet(Rows(rows.start, rows.column, likings).where(likings > 0), jaccard)

    @cached_property
    def _everyone(self) -> Profiles:
        return Profiles.everyone(self.data)

    @cached_property
    def _narrator(self) -> Narrator:
        return Narrator(self.data, self.likeness)

    def _user_ids(self, users: Items | None) -> pl.Series:
        return self.data.users.values if users is None else narrowed(texts(listed(users, "user")))

    def _tables(self, ids: pl.Series, selection: Selection, reasons: bool) -> Iterator[pl.DataFrame]:
        known = np.arange(len(ids)) if ids is self.data.users.values else self.data.users.find_all(ids)
        parts = blocks(np.full(len(known), len(self.data.items) + 256), SCORES_AT_ONCE)
        # Derive everything once, here, rather than in each thread or worker.
        self.rank(self.profiles(known[:32]), selection)
        results = run(partial(self._rank_users, selection), [known[part] for part in parts], "Recommending")
        done, per_table = 0, max(2**19 // (selection.n * max(len(parts[0]), 1)), 1)
        while batch := list(islice(results, per_table)):
            lists = Lists.stack(batch)
            table = lists.table(self.data, self.name).insert_column(
                0, ids.gather(done + lists.items.row).alias("user")
            )
            if reasons:
                each = (np.array([row]) for row in range(lists.items.height))
                found = [
                    self.reasons(self.profiles(known[done + row]), lists.items.take(row)) for row in each
                ]
                table = _with_reasons(table, [reason for own in found for reason in own])
            done += lists.items.height
            yield table

    def _rank_users(self, selection: Selection, users: Ints) -> Lists:
        return self.rank(self.profiles(users), selection)

    def _whole_evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        evidence = self._evidence(profile, targets)
        if not profile.tastes:
            return evidence
        tastes = taste_terms(profile, self._score(profile)[0], self.popularity)
        terms = tuple(Term(kind, values[targets], list(text) * len(targets)) for kind, values, text in tastes)
        return Evidence(evidence.by_rating, evidence.terms + terms)


def _with_reasons(table: pl.DataFrame, reasons: list[str]) -> pl.DataFrame:
    return table.insert_column(table.width, pl.Series("reason", reasons, pl.String))
