"""Signals joined by rules. Every list, explanation and validation gets its scores here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.explain.evidence import Evidence, Rule
from fuzzrec.fuzzy.membership import liked
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.kernels.rules import add_effects, at_places, share_effects
from fuzzrec.kernels.scoring import BARRED, NO_TIES
from fuzzrec.ranking.promotion import Promotion
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.selection import Lists, Selection
from fuzzrec.ranking.signal import Impersonal, Signal
from fuzzrec.ranking.tastes import taste_terms

SCORES_AT_ONCE = 2**20


class Firing(NamedTuple):
    """Which rules can fire for the people of a query."""

    places: Floats
    """Where each person's history lies among the sets of histories."""
    signals: list[tuple[int, Signal, Ints]]
    """For each signal that has such a rule: its number, the signal, and the rows of the people concerned."""


@dataclass(frozen=True, eq=False)
class Ranker:
    """How one goal's scores are made."""

    signals: tuple[Signal, ...]
    popularity: Floats
    """What orders the items of which no signal has anything to say."""
    rules: RuleBase | None = None
    """For these signals, in their order. With none, the signals are added up."""
    ties: "Ranker | None" = None
    """What decides between equal scores before the id does."""
    rule: Rule = "sum"
    again: "Ranker | None" = None
    """What scores the items that a person has had, where people repeat."""
    only_had: bool = False
    """Whether lists hold nothing but the items that a person has had and liked."""
    fallback: str = "popular"
    """The reason for what someone with no history gets."""
    promotion: Promotion | None = None

    def scores(self, query: Query, had: bool = True) -> Floats:
        """A row per person and a column per item, in single precision. 0 means no evidence.

        Unless `had`, the scores of the items that people have had are not needed.
        """
        scores = self._promoted(query, had)
        if query.tastes:
            scores += sum(values for values, _ in taste_terms(query, scores[0], self.popularity))
        return scores

    def lists(self, query: Query, selection: Selection) -> Lists:
        scores, seen = self.scores(query, selection.allow_seen), query.seen
        if self.only_had:
            own = query.ratings.where((liked(query.likings) > 0) & query.had)
            kept, seen = scores[own.row, own.column], Rows.empty(query.height)._replace(value=seen.value[:0])
            scores.fill(BARRED)
            scores[own.row, own.column] = kept
        ties = self.ties._joined(query) if self.ties else NO_TIES
        return selection.best(scores, ties, self.popularity, seen)

    def evidence(self, query: Query, targets: Ints, against: Bools | None = None) -> list[Evidence]:
        """Shares that add up to one person's score for each of these items.

        Given `against`, the signals that only subtract count only for the items that it marks. They are no
        reason for a pick.
        """
        found = self._evidence(query, targets, against)
        if self.again and (had := np.isin(targets, query.seen.column)[:, None]).any():
            found = [each._replace(shares=each.shares * ~had) for each in found]
            again = np.isin(targets, _liked(query).column)[:, None]
            found += [
                each._replace(shares=each.shares * again)
                for each in self.again._evidence(query, targets, against)
            ]
        if self.promotion and self.promotion.concerns(query):
            found.append(self.promotion.evidence(query, self._joined(query), targets))
        if query.tastes:
            for values, text in taste_terms(query, self._promoted(query)[0], self.popularity):
                found.append(Evidence("taste", values[targets, None], [text] * len(targets)))
        return found

    def _evidence(self, query: Query, targets: Ints, against: Bools | None) -> list[Evidence]:
        found, (places, firing) = [], query.once(self._firing)
        for number, signal, _ in firing:
            wanted = against if signal.sign < 0 else None
            if wanted is not None and not wanted.any():
                continue
            kind, shares, texts, sources = signal.evidence(query, targets)
            if self.rules:
                shares = np.ascontiguousarray(shares, np.float32)
                shares = share_effects(
                    shares, places[0], self.rules.corners[number], self.rules.bends[number]
                )
            found.append(
                Evidence(kind, shares if wanted is None else shares * wanted[:, None], texts, sources)
            )
        return found

    def _promoted(self, query: Query, had: bool = True) -> Floats:
        scores = self._joined(query, had)
        if self.promotion and self.promotion.concerns(query):
            lifts = self.promotion.lifts(query, scores)
            scores[lifts.row, lifts.column] += lifts.value
        return scores

    def _joined(self, query: Query, had: bool = True) -> Floats:
        places, firing = query.once(self._firing)
        if rules := self.rules:
            scores = at_places(self._impersonal_effects, places, query.ratings.sizes)
            values = np.zeros(scores.shape, np.float32)
            for number, signal, rows in firing:
                if not isinstance(signal, Impersonal):
                    concerned = query if len(rows) == len(places) else query.take(rows)
                    signal.add_to(values[: len(rows)], concerned)
                    add_effects(values, rows, places, rules.corners[number], rules.bends[number], scores)
        else:
            scores = np.zeros((query.height, len(self.popularity)), np.float32)
            for signal in self.signals:
                signal.add_to(scores, query)
        if had and self.again and len(query.seen.column):
            # Nothing speaks for having again what was returned or disliked, however well it sells.
            own = _liked(query)
            scores[query.seen.row, query.seen.column] = 0
            scores[own.row, own.column] = self.again._joined(query)[own.row, own.column]
        return scores

    @cached_property
    def _impersonal_effects(self) -> Floats:
        """What the signals that are the same for everyone add to each item, by set of histories."""
        rules = self.rules
        assert rules
        sets = np.arange(len(rules.lengths))
        effects = np.zeros((len(sets), len(self.popularity)), np.float32)
        for number, signal in enumerate(self.signals):
            if isinstance(signal, Impersonal):
                values = np.tile(signal.shares.astype(np.float32), (len(sets), 1))
                add_effects(values, sets, sets * 1.0, rules.corners[number], rules.bends[number], effects)
        return effects

    def _firing(self, query: Query) -> Firing:
        if query.height != 1:
            return self._fired(query.ratings.sizes)
        size, known = len(query.ratings.column), self._firing_by_size
        if size not in known:
            known[size] = self._fired(query.ratings.sizes)
        return known[size]

    @cached_property
    def _firing_by_size(self) -> dict[int, Firing]:
        """For one person it depends only on the length of their history, and is a tenth of a list's time."""
        return {}

    def _fired(self, sizes: Ints) -> Firing:
        all_rows = np.arange(len(sizes))
        if not self.rules:
            return Firing(all_rows * 0.0, [(at, signal, all_rows) for at, signal in enumerate(self.signals)])
        fires = self.rules.fires(places := self.rules.places(sizes))
        firing, anyone = [], sizes.any()
        for at, (signal, count) in enumerate(zip(self.signals, fires.sum(axis=1).tolist(), strict=True)):
            if count and (anyone or not isinstance(signal, Impersonal)):
                firing.append((at, signal, all_rows if count == len(sizes) else fires[at].nonzero()[0]))
        return Firing(places, firing)


def _liked(query: Query) -> Rows:
    return query.ratings.where(liked(query.likings) > 0)
