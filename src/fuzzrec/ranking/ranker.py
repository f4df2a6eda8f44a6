"""Signals joined by rules. Every list, explanation and validation gets its scores here."""

from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.explain.evidence import Evidence, Rule
from fuzzrec.fuzzy.membership import liked
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.kernels.rules import add_effects
from fuzzrec.kernels.scoring import BARRED, NO_TIES, best_lists
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.selection import CANDIDATES_PER_PICK, Lists, Selection
from fuzzrec.ranking.signal import Signal
from fuzzrec.ranking.tastes import taste_terms

SCORES_AT_ONCE = 2**20
_FIRST = np.zeros(1, np.int64)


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

    def scores(self, query: Query, had: bool = True) -> Floats:
        """A row per person and a column per item, in single precision. 0 means no evidence.

        Unless `had`, the scores of the items that people have had are not needed.
        """
        scores = self._joined(query, had)
        if query.tastes:
            scores += sum(values for values, _ in taste_terms(query, scores[0], self.popularity))
        return scores

    def lists(self, query: Query, selection: Selection) -> Lists:
        n, allowed, allow_seen, variety, similarity = selection
        length = min(n * CANDIDATES_PER_PICK, len(self.popularity)) if variety else n
        scores, seen = self.scores(query, allow_seen), query.seen
        if self.only_had:
            own = _liked(query)
            kept, seen = scores[own.row, own.column], Rows.empty(query.height)._replace(value=seen.value[:0])
            scores.fill(BARRED)
            scores[own.row, own.column] = kept
        ties = self.ties._joined(query) if self.ties else NO_TIES
        lists = Lists(*best_lists(scores, ties, self.popularity, seen, allowed, allow_seen, length))
        return lists.varied(n, variety, similarity) if variety and similarity else lists

    def evidence(self, query: Query, targets: Ints, against: bool = True) -> list[Evidence]:
        """Shares that add up to one person's score for each of these items.

        Unless `against`, the signals that only subtract are left out, as they are no reason for a pick.
        """
        found = self._evidence(query, targets, against)
        if self.again and (had := np.isin(targets, query.seen.column)[:, None]).any():
            found = [each._replace(shares=each.shares * ~had) for each in found]
            again = np.isin(targets, _liked(query).column)[:, None]
            found += [
                each._replace(shares=each.shares * again)
                for each in self.again._evidence(query, targets, against)
            ]
        for values, text in (
            taste_terms(query, self._joined(query)[0], self.popularity) if query.tastes else ()
        ):
            found.append(Evidence("taste", values[targets, None], [text] * len(targets)))
        return found

    def _evidence(self, query: Query, targets: Ints, against: bool) -> list[Evidence]:
        found = []
        for number, signal, _, places in query.once(self._firing):
            if signal.sign < 0 and not against:
                continue
            evidence = signal.evidence(query, targets)
            if self.rules:
                # A rule's effect is shared out as the signal's value is. At 0 that takes its slope.
                value = evidence.shares.sum(axis=1)[None].astype(np.float32)
                value[value == 0] = 1e-12
                effect = np.zeros_like(value)
                add_effects(
                    value.copy(), _FIRST, places, self.rules.corners[number], self.rules.bends[number], effect
                )
                evidence = evidence._replace(shares=evidence.shares * (effect / value).T)
            found.append(evidence)
        return found

    def _joined(self, query: Query, had: bool = True) -> Floats:
        scores = np.zeros((query.height, len(self.popularity)), np.float32)
        values = np.zeros(scores.shape, np.float32) if self.rules else scores
        for number, signal, rows, places in query.once(self._firing):
            signal.add_to(values[: len(rows)], query if len(rows) == query.height else query.take(rows))
            if self.rules:
                add_effects(
                    values, rows, places, self.rules.corners[number], self.rules.bends[number], scores
                )
        if had and self.again and len(query.seen.column):
            # Nothing speaks for having again what was returned or disliked, however well it sells.
            own = _liked(query)
            scores[query.seen.row, query.seen.column] = 0
            scores[own.row, own.column] = self.again._joined(query)[own.row, own.column]
        return scores

    def _firing(self, query: Query) -> list[tuple[int, Signal, Ints, Floats]]:
        """Each signal whose rules can fire, for whom they can, and where everyone's history lies."""
        places = self.rules.places(query.ratings.sizes) if self.rules else np.zeros(query.height)
        fires = self.rules.fires(places) if self.rules else np.ones((len(self.signals), query.height), bool)
        rows = [own.nonzero()[0] for own in fires]
        return [(at, signal, rows[at], places) for at, signal in enumerate(self.signals) if len(rows[at])]


def _liked(query: Query) -> Rows:
    return query.ratings.where(liked(query.likings) > 0)
