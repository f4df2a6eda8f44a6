"""Why an item got its score, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from html import escape
from typing import Literal, NamedTuple
from weakref import proxy

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.data.writing import printable
from fuzzrec.fuzzy.membership import label, liking
from fuzzrec.models.likeness import Likeness

Rule = Literal["sum", "max", "min"]

NO_EVIDENCE = "popular; nothing in the ratings points to it"
PARTS_SHOWN = 5


class Term(NamedTuple):
    """A share of each target's score that no single rated item accounts for."""

    kind: str
    values: Floats
    texts: Sequence[str]


class Evidence(NamedTuple):
    """What a model's scores for one person are made of. For each target it adds up to the score."""

    by_rating: Floats
    """A row per target, a column per rating in the profile."""
    terms: tuple[Term, ...] = ()
    rule: Rule = "sum"


@dataclass(frozen=True)
class Part:
    """One share of a score. If it comes from a rated item, it names the item and what the two share."""

    kind: str
    """"rating", "neighbors", "popularity" or "taste"."""
    contribution: float
    text: str
    item: Id | None = None
    title: str | None = None
    rating: float | None = None
    shared: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as prose. The parts, largest first, add up to the score; under max and min there is just one."""

    item: Id
    title: str | None
    score: float
    confidence: float
    source: str
    rule: Rule
    reason: str
    parts: tuple[Part, ...]
    memberships: dict[str, dict[str, float]]
    """The item as a fuzzy set, by attribute."""

    def _lines(self) -> tuple[str, list[tuple[float, str]]]:
        subject = f"{self.title or f'Item {self.item}'} scores {self.score:.3g}"
        if not self.parts:
            return f"{subject}: nothing in these ratings points to it, so its popularity places it.", []
        standing = f", {self.confidence:.0%} of the best unseen item's score" if self.confidence else ""
        how = {"sum": "It adds up from", "max": "The best match decides", "min": "The worst case decides"}
        shown = sorted(self.parts, key=lambda part: -abs(part.contribution))
        lines = sorted(((part.contribution, part.text) for part in shown[:PARTS_SHOWN]), reverse=True)
        if rest := shown[PARTS_SHOWN:]:
            lines.append((sum(part.contribution for part in rest), f"{len(rest)} more, each smaller"))
        return f"{subject}{standing}. {how[self.rule]}:", lines

    def __repr__(self) -> str:
        head, lines = self._lines()
        return "\n".join(map(printable, [head, *(f"  {value:+8.3f}  {text}" for value, text in lines)]))

    def _repr_html_(self) -> str:
        head, lines = self._lines()
        rows = "".join(
            f'<tr><td>{value:+.3f}</td><td style="text-align:left">{escape(text)}</td></tr>'
            for value, text in lines
        )
        return f"<p>{escape(head)}</p><table>{rows}</table>"


class Described(NamedTuple):
    id: Id
    title: str | None
    memberships: dict[str, dict[str, float]]
    cells: dict[str, set[int]]
    """By numeric attribute, the steps of the grid that the item's number reaches."""


class Narrator:
    """Puts evidence into words."""

    def __init__(self, data: Dataset, likeness: Likeness) -> None:
        self.data, self.likeness = data, likeness
        # A service phrases the same popular items and pairs again and again. The caches refer to the
        # narrator weakly, since a cycle would keep a replaced data set in memory.
        self.item = lru_cache(2**14)(partial(Narrator._item, proxy(self)))
        self.link = lru_cache(2**17)(partial(Narrator._link, proxy(self)))
        self.feeling = lru_cache(256)(partial(Narrator._feeling, proxy(self)))

    def __reduce__(self) -> tuple[type, tuple[Dataset, Likeness]]:
        return Narrator, (self.data, self.likeness)

    def _item(self, item: int) -> Described:
        cells = {}
        for attribute in self.likeness.weights:
            if attribute.kind == "number":
                sets, _ = self.likeness.sets(attribute)
                cells[attribute.name] = set(sets.column[sets.span(item)].tolist())
        title = self.data.catalog.table.get_column("title")[item]
        return Described(self.data.items.values[item], title, self.likeness.memberships(item), cells)

    @cached_property
    def _commonplace(self) -> set[str]:
        """Values that most items have, such as a "to-read" tag. Sharing one says nothing."""
        found: set[str] = set()
        for attribute in self.likeness.weights:
            if attribute.kind != "number":
                sets, names = self.likeness.sets(attribute)
                found.update(
                    names.filter(np.bincount(sets.column, minlength=len(names)) > max(0.6 * sets.height, 20))
                )
        return found

    def shared(self, source: int, target: int) -> dict[str, list[str]]:
        """By attribute, the values that two items share, strongest first."""
        found, theirs = {}, self.item(source).memberships
        for name, mine in self.item(target).memberships.items():
            if common := mine.keys() & theirs.get(name, {}).keys() - self._commonplace:
                found[name] = sorted(
                    common, key=lambda value: (-min(mine[value], theirs[name][value]), -mine[value], value)
                )
        return found

    def _link(self, source: int, target: int) -> str:
        """The source's name and what it shares with the target, or failing that which numbers are near."""
        id, title, _, cells = self.item(source)
        name = title or f"item {id}"
        if shared := list(self.shared(source, target).values()):
            return f"{name} (also {'; '.join(map(_first_two, shared[:3]))})"
        near = [a for a, own in cells.items() if len(own & self.item(target).cells[a]) > len(own) / 2]
        return f"{name} (close in {' and '.join(near).replace('_', ' ')})" if near else name

    def _feeling(self, rating: float) -> str:
        feeling = label(liking(np.array([rating]), self.data.scale)[0])
        if self.data.implicit and feeling in ("liked", "strongly liked"):
            return "chose"
        return "were neutral on" if feeling == "indifferent" else feeling

    def parts(self, evidence: Evidence, ratings: Rows, target: int) -> tuple[Part, ...]:
        """The parts of the first target's score."""
        parts = [Part(t.kind, float(t.values[0]), t.texts[0]) for t in evidence.terms if t.values[0]]
        entries = zip(
            ratings.column.tolist(), ratings.value.tolist(), evidence.by_rating[0].tolist(), strict=True
        )
        for source, rating, share in entries:
            if share:
                text, (id, title, *_) = (
                    f"you {self.feeling(rating)} {self.link(source, target)}",
                    self.item(source),
                )
                parts.append(Part("rating", share, text, id, title, rating, self.shared(source, target)))
        return tuple(sorted(parts, key=lambda part: -part.contribution))

    def reasons(
        self, evidence: Evidence, ratings: Rows, targets: Ints, scores: Floats, basket: bool = False
    ) -> list[str]:
        """For each target, the part that does most to make its score what it is."""
        parts = evidence.by_rating
        if evidence.terms or not parts.size:
            # Popularity is named only where nothing more personal comes close.
            terms = (term.values / (4 if term.kind == "popularity" else 1) for term in evidence.terms)
            parts = np.column_stack([parts, *terms, np.zeros(len(targets))])
        strongest = (parts * np.sign(scores)[:, None]).argmax(axis=1).tolist()
        reasons, rated = [], len(ratings.column)
        for target, part, score in zip(targets.tolist(), strongest, scores.tolist(), strict=True):
            if score == 0:
                reasons.append(NO_EVIDENCE)
                continue
            if part >= rated:
                text = evidence.terms[part - rated].texts[len(reasons)]
            else:
                verb = "goes with" if basket else f"you {self.feeling(ratings.value.item(part))}"
                text = f"{verb} {self.link(ratings.column.item(part), target)}"
            reasons.append(f"held back as {text}" if score < 0 or evidence.rule == "min" else text)
        return reasons


def _first_two(values: list[str]) -> str:
    """Passing over what only repeats the first, as the tag "classic" does "classics"."""
    first = values[0]
    others = [value for value in values if not (value.startswith(first) or first.startswith(value))]
    return ", ".join([first, *others[:1]])
