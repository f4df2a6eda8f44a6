"""Evidence in words: every part of a score for the analyst, and one reason for the customer."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Rows
from fuzzrec.data import totals, verbs
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.titles import charges
from fuzzrec.explain.common import ItemComparer
from fuzzrec.explain.evidence import RATED, SIMILAR, Evidence, Rule
from fuzzrec.explain.explanation import Part
from fuzzrec.fuzzy.membership import DISLIKED, LIKED, label, liking
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels.scoring import add_by_source
from fuzzrec.similarity.attributes import AttributeSimilarity

TELLING = {"popularity": 0.15, "trend": 0.5, "neighbors": 0.5, "sequence": 2, "repeat": 3, "together": 4}
"""How much each kind of evidence counts in choosing the reason, beside 1 for a rating.

What is the same for everyone says little. An order, a habit or a basket says more than a like does.
"""
FEW = 4
"""If no more people than this had an item, no reason says what they did, since it could identify one."""

_FELT = "you {felt} {item}{shared}"


class Listener(NamedTuple):
    """Whom the words are for."""

    user: int
    ratings: Rows
    """With NaN for an item that they only chose."""
    did: Mapping[int, str]
    """By item, the verb for what they did with it since the data was read."""
    own: bool = True
    """False if the ratings only stand for items that someone asked about."""


class Narrator:
    """Turns the evidence for one person into the parts of an explanation, or a reason for each pick."""

    def __init__(self, data: Dataset, similarity: AttributeSimilarity) -> None:
        self.data, self.similarity, self.comparer = data, similarity, ItemComparer(data, similarity)
        self._liked, self._disliked = (data.scale.low + each * data.scale.span for each in (LIKED, DISLIKED))
        self._obscure: list[bool] = (data.item_counts <= FEW).tolist()
        self._browsed: list[bool] | None = None
        """By item, whether people mostly look at it, so that it would be false to say that they buy it."""
        if "browsed" in data.held.names:
            self._browsed = (data.by_items(totals.browsing_by_item) > 0).tolist()
        charged = charges(data)
        self._charges = charged if charged.any() else None
        # A service phrases the same pairs again and again. A cache of one of this object's own methods
        # would be a cycle, and keep a replaced model in memory.
        self._phrase = lru_cache(2**17)(partial(_phrase, self.comparer))
        self._visibly_similar = lru_cache(2**17)(self.comparer.visibly_similar)

    def __reduce__(self) -> tuple[type, tuple[Dataset, AttributeSimilarity]]:
        return Narrator, (self.data, self.similarity)

    def parts(self, evidence: Sequence[Evidence], to: Listener, target: int) -> tuple[Part, ...]:
        """The parts of one item's score, largest first."""
        sums: dict[tuple[str, str, int], float] = defaultdict(float)
        for kind, shares, texts, sources in evidence:
            traced = [-1] if sources is None else sources.tolist()
            for source, share in zip(traced, shares[0].tolist(), strict=True):
                sums[kind, _FELT if texts[0] in (RATED, SIMILAR) else texts[0], source] += share
        parts, rated = [], dict(zip(to.ratings.column.tolist(), to.ratings.value.tolist(), strict=True))
        for (kind, text, source), share in sums.items():
            if share and source < 0:
                text = "it is well known already" if kind == "popularity" and share < 0 else text
                parts.append(Part(kind, share, _impersonal(kind, text, self._verb(target))))
            elif share:
                (id, title, *_), rating = self.comparer.describe(source), rated[source]
                words = self._words(text, to, source, target, rating)
                shared = self.comparer.shared(source, target)
                parts.append(
                    Part(kind, share, words, id, title, None if math.isnan(rating) else rating, shared)
                )
        return tuple(sorted(parts, key=lambda part: -part.contribution))

    def reasons(
        self, evidence: Sequence[Evidence], to: Listener, picks: Rows, rule: Rule, fallback: str
    ) -> list[str]:
        """For each pick, the strongest part of the kind that does most to make its score what it is.

        Only what they liked can speak for a pick, and only what they disliked, or avoid, against it.
        """
        targets, scores, (_, rated, ratings) = picks.column.tolist(), picks.value.tolist(), to.ratings
        kinds, shares = _by_kind(evidence, to.ratings, len(targets))
        if not kinds:
            return [self._unscored(target, to, fallback) for target in targets]
        if self._charges is not None:  # Nobody wants a thing because they paid for postage.
            ratings = np.where(self._charges[rated], self._liked, ratings)
        if rule != "min":
            below = [row for row, score in enumerate(scores) if score < 0]
            self._keep_relevant(kinds, shares, ratings, below)
        weighted = shares.sum(axis=2).T * [TELLING.get(each.kind, 1) for each in kinds]
        strongest, reasons = shares.argmax(axis=2).tolist(), []
        for row, (target, own, score) in enumerate(zip(targets, weighted.tolist(), scores, strict=True)):
            against, reason = rule == "min" or score < 0, ""
            while score and not reason and (total := max(own)) > 0:
                best = own.index(total)
                kind, _, texts, sources = kinds[best]
                own[best], text = 0, texts[row]
                if sources is None:
                    reason = _for_customers(kind, text, self._verb(target), self._obscure[target])
                    continue
                at = strongest[best][row]
                source = rated.item(at)
                if against:
                    text = _FELT
                elif text == SIMILAR or self._obscure[source] or self._obscure[target]:
                    text = self._claim(text, source, target, to.own, last=max(own) <= 0)
                reason = text and self._words(text, to, source, target, ratings.item(at))
            reason = f"held back as {reason}" if reason and against else reason
            reasons.append(reason or self._unscored(target, to, fallback))
        return reasons

    def _keep_relevant(
        self, kinds: list[Evidence], shares: Floats, ratings: Floats, below: list[int]
    ) -> None:
        """Leave only the shares of likes; or in the rows that score `below` 0, of dislikes, made positive."""
        if not (below or (ratings <= self._liked).any()):
            return
        liked = (~(ratings <= self._liked)).astype(np.float32)  # NaN, for a plain choice, counts as liked.
        for (kind, _, _, sources), own in zip(kinds, shares, strict=True):
            if below:
                against = own[below] * (kind == "taste" if sources is None else ratings < self._disliked)
            if sources is not None:
                own *= liked
            if below:
                own[below] = -against

    def _claim(self, text: str, source: int, target: int, own: bool, last: bool) -> str:
        """The text for two items that may not bear it out, since they share little or few people had them.

        Where it does not hold, the answer is empty, so that the next kind of evidence is tried. For the
        `last` kind it is a wording that claims less. `own` is as in `Listener`.
        """
        if "{item}" not in text:
            return text
        similar = self._visibly_similar(source, target)
        if similar and text == SIMILAR:
            return text if own else "similar to {item}{shared}"
        if self.similarity and not (similar or last):
            return ""
        return "because you {felt} {item}{shared}" if own else "goes with {item}{shared}"

    def _unscored(self, target: int, to: Listener, fallback: str) -> str:
        """Popularity places such an item, but it may be obscure: dislikes can push the rest below it."""
        if not self.data.item_counts[target]:
            return "be the first to try it"
        return "picked for you" if len(to.ratings.column) else fallback

    def _words(self, text: str, to: Listener, source: int, target: int, rating: float) -> str:
        felt = ""  # Most texts do without, and then all ratings of a source share one cached phrase.
        if "{felt}" in text:
            felt = verbs.CHOSE if math.isnan(rating) else _felt(rating, self.data.scale)
            if self.data.implicit and felt in ("liked", "strongly liked"):
                felt = self._did(to, source)
        verb = self._verb(source, target)
        if source == target and (to.did or "kind" in self.data.held.names) and self.data.implicit:
            # Someone who has only looked at an item must not hear that they have bought it before.
            verb = self.data.verb if self._did(to, source) == self.data.verb else verbs.CHOSE
        return self._phrase(verb, text, source, target, felt)

    def _verb(self, *items: int) -> str:
        """What other people did with these items."""
        return verbs.CHOSE if self._browsed and any(self._browsed[item] for item in items) else self.data.verb

    def _did(self, to: Listener, item: int) -> str:
        """What they did with an item: the data's own verb if they ever did that, else the weightiest kind."""
        data, live = self.data, to.did.get(item)
        unnamed = data.verb == verbs.CHOSE and "kind" not in data.held.names
        if to.user < 0 or live == data.verb != verbs.CHOSE or unnamed:
            return live or verbs.CHOSE
        if not len(own := data.events_of(to.user, item)):
            return live or verbs.CHOSE
        if own.kind is None or (kind := int(own.kind[own.worth.argmax()])) < 0:
            return data.verb
        return verbs.of_kind(data.kinds.texts[kind])


def _phrase(comparer: ItemComparer, verb: str, text: str, source: int, target: int, felt: str) -> str:
    """A signal's text with the source's name, and what the two items share."""
    id, title, *_ = comparer.describe(source)
    shared = ""
    if "{shared}" in text:
        shared = comparer.remark(source, target, for_analyst=text == _FELT)
    done = "chosen" if verb in (verbs.CHOSE, "liked") else verb
    text = text if verb == "bought" else text.replace("you order this", "you come back to this")
    return text.format(item=title or f"item {id}", felt=felt, shared=shared, verb=verb, done=done)


@lru_cache(1024)
def _impersonal(kind: str, text: str, verb: str) -> str:
    """Other people's likes, in the data's own verb."""
    if kind == "trend" and verb != "bought":
        return text.replace("selling fast", "popular")
    if kind in ("popularity", "neighbors") and verb != "liked":
        participle = "chosen" if verb == verbs.CHOSE else verb
        return text.replace("liked it", f"{verb} it").replace("liked", participle)
    return text


@lru_cache(1024)
def _for_customers(kind: str, text: str, verb: str, obscure: bool) -> str:
    if obscure and kind in ("trend", "neighbors", "traits"):
        return "something less well known"
    if kind == "group":  # One member's tastes are not for the others to see.
        return "chosen to suit your group"
    if kind == "taste":
        return re.sub(r"^(you \w+ )[^=!<>]+=(?=\D)", r"\1", text).replace("|", " or ")
    return _impersonal(kind, text, verb)


def _by_kind(evidence: Sequence[Evidence], ratings: Rows, height: int) -> tuple[list[Evidence], Floats]:
    """The first evidence of each wording, and all its shares: by wording, target and the source's rating."""
    numbers: dict[tuple[str, ...], int] = {}
    evidence = [each for each in evidence if each.shares.size]
    kinds = [numbers.setdefault((each.kind, *each.texts), len(numbers)) for each in evidence]
    table = np.zeros((len(numbers), height, max(len(ratings.column), 1)), np.float32)
    for number, (_, shares, _, sources) in zip(kinds, evidence, strict=True):
        if sources is None:
            table[number, :, :1] += shares
        else:
            add_by_source(np.ascontiguousarray(shares, np.float32), sources, ratings.column, table[number])
    return [evidence[kinds.index(number)] for number in range(len(numbers))], table


@lru_cache(1024)
def _felt(rating: float, scale: Scale) -> str:
    felt = label(liking(np.array([rating]), scale)[0])
    return "were neutral on" if felt == "indifferent" else felt
