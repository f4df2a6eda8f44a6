"""Evidence in words."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.explain.evidence import RATED, Evidence, Rule
from fuzzrec.explain.explanation import Part
from fuzzrec.fuzzy.membership import label, liking
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels.scoring import add_by_source
from fuzzrec.similarity.attributes import AttributeSimilarity

TELLING = {"popularity": 0.15, "trend": 0.5, "neighbors": 0.5, "sequence": 2, "repeat": 3, "together": 4}
"""How much each kind of evidence counts in choosing the reason, beside 1 for a rating.

What is the same for everyone says little. An order, a habit or a basket says more than a like does.
"""


class Description(NamedTuple):
    id: Id
    title: str | None
    memberships: dict[str, dict[str, float]]
    cells: dict[str, set[int]]
    """By numeric attribute, the steps of the grid that the item's number reaches."""


class Comparer:
    """Says what two items have in common. It never looks at a private attribute."""

    def __init__(self, data: Dataset, similarity: AttributeSimilarity) -> None:
        self.describe = lru_cache(2**14)(partial(_described, data, similarity))
        self._similarity = similarity

    def shared(self, source: int, target: int) -> dict[str, list[str]]:
        """By attribute, the values that two items share, strongest first."""
        found, theirs = {}, self.describe(source).memberships
        for name, mine in self.describe(target).memberships.items():
            if common := mine.keys() & theirs.get(name, {}).keys() - self._similarity.commonplace:
                found[name] = sorted(
                    common, key=lambda value: (-min(mine[value], theirs[name][value]), -mine[value], value)
                )
        return found

    def phrase(self, text: str, source: int, target: int, felt: str) -> str:
        """A signal's text with the source's name, and the values that the two share or are near in."""
        id, title, _, cells = self.describe(source)
        near = [a for a, own in cells.items() if len(own & self.describe(target).cells[a]) > len(own) / 2]
        remark = f" (close in {' and '.join(near).replace('_', ' ')})" if near else ""
        if shared := list(self.shared(source, target).values()):
            remark = f" (also {'; '.join(map(_first_two, shared[:3]))})"
        return text.format(item=title or f"item {id}", felt=felt, shared=remark)


class Narrator:
    """Turns the evidence for one person into the parts of an explanation, or a reason for each pick."""

    def __init__(self, data: Dataset, similarity: AttributeSimilarity) -> None:
        self.data, self.similarity, self.comparer = data, similarity, Comparer(data, similarity)
        # A service phrases the same pairs again and again. A cache of one of this object's own methods
        # would be a cycle, and keep a replaced model in memory.
        self._phrase = lru_cache(2**17)(self.comparer.phrase)

    def __reduce__(self) -> tuple[type, tuple[Dataset, AttributeSimilarity]]:
        return Narrator, (self.data, self.similarity)

    def parts(self, evidence: Sequence[Evidence], ratings: Rows, target: int) -> tuple[Part, ...]:
        """The parts of one item's score, largest first."""
        totals: dict[tuple[str, str, int], float] = defaultdict(float)
        for kind, shares, texts, sources in evidence:
            traced = [-1] if sources is None else sources.tolist()
            for source, share in zip(traced, shares[0].tolist(), strict=True):
                totals[kind, texts[0], source] += share
        parts, rated = [], dict(zip(ratings.column.tolist(), ratings.value.tolist(), strict=True))
        for (kind, text, source), share in totals.items():
            if share and source < 0:
                parts.append(Part(kind, share, text))
            elif share:
                (id, title, *_), rating = self.comparer.describe(source), rated[source]
                words = self._words(text, source, target, rating)
                shared = self.comparer.shared(source, target)
                parts.append(
                    Part(kind, share, words, id, title, None if math.isnan(rating) else rating, shared)
                )
        return tuple(sorted(parts, key=lambda part: -part.contribution))

    def reasons(
        self,
        evidence: Sequence[Evidence],
        ratings: Rows,
        targets: Ints,
        scores: Floats,
        rule: Rule,
        own: bool,
        fallback: str,
    ) -> list[str]:
        """For each target, the strongest part of the kind that does most to make its score what it is.

        Unless the ratings are the person's `own`, they stand for items that someone asked about.
        """
        kinds, shares = _by_kind(evidence, ratings, len(targets))
        if not kinds:
            return [self._unscored(target, ratings, fallback) for target in targets.tolist()]
        shares *= np.sign(scores)[:, None]
        winners = (shares.sum(axis=2).T * [TELLING.get(each.kind, 1) for each in kinds]).argmax(axis=1)
        reasons, columns = [], shares[winners, np.arange(len(targets))].argmax(axis=1).tolist()
        for row, (target, best, score) in enumerate(
            zip(targets.tolist(), winners.tolist(), scores.tolist(), strict=True)
        ):
            text, column = kinds[best].texts[row], columns[row]
            if kinds[best].sources is not None:
                text = "goes with {item}{shared}" if text == RATED and not own else text
                text = self._words(text, ratings.column.item(column), target, ratings.value.item(column))
            text = f"held back as {text}" if score < 0 or rule == "min" else text
            reasons.append(text if score else self._unscored(target, ratings, fallback))
        return reasons

    def _unscored(self, target: int, ratings: Rows, fallback: str) -> str:
        """Popularity places such an item, but it may be obscure: dislikes can push the rest below it."""
        if not self.data.item_counts[target]:
            return f"nobody has {'chosen' if self.data.implicit else 'rated'} it yet"
        return "nothing in your history counts for or against it" if len(ratings.column) else fallback

    def _words(self, text: str, source: int, target: int, rating: float) -> str:
        return self._phrase(
            text,
            source,
            target,
            "chose" if math.isnan(rating) else _felt(rating, self.data.scale, self.data.implicit),
        )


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


def _described(data: Dataset, similarity: AttributeSimilarity, item: int) -> Description:
    numbers = (a for a in similarity.weights if a.kind == "number" and not a.private)
    cells = {a.name: set((sets := similarity.sets(a)[0]).column[sets.span(item)].tolist()) for a in numbers}
    title = data.catalog.table.get_column("title")[item]
    return Description(data.items.values[item], title, similarity.memberships(item), cells)


@lru_cache(1024)
def _felt(rating: float, scale: Scale, implicit: bool) -> str:
    felt = label(liking(np.array([rating]), scale)[0])
    if implicit and felt in ("liked", "strongly liked"):
        return "chose"
    return "were neutral on" if felt == "indifferent" else felt


def _first_two(values: list[str]) -> str:
    """Passing over what only repeats the first, as the tag "classic" does "classics"."""
    first = values[0]
    others = [value for value in values if not (value.startswith(first) or first.startswith(value))]
    return ", ".join([first, *others[:1]])
