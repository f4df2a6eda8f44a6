"""Why an item got its score, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from typing import Literal, NamedTuple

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


class Narrator:
    """Puts evidence into words."""

    def __init__(self, data: Dataset, likeness: Likeness) -> None:
        self.data, self.likeness = data, likeness
        # A service phrases the same popular pairs again and again.
        self.values = lru_cache(2**14)(likeness.memberships)
        self.link = lru_cache(2**16)(self._link)

    def __reduce__(self) -> tuple[type, tuple[Dataset, Likeness]]:
        return Narrator, (self.data, self.likeness)

    def title(self, item: int) -> str | None:
        title: str | None = self.data.catalog.table["title"][item]
        return title

    def shared(self, source: int, target: int) -> dict[str, list[str]]:
        """By attribute, the values that two items share, strongest first, and numbers that are near."""
        found, theirs = {}, self.values(source)
        for name, mine in self.values(target).items():
            common = {
                value: min(grade, theirs[name][value])
                for value, grade in mine.items()
                if value in theirs.get(name, ())
            }
            if common:
                found[name] = sorted(common, key=lambda value: -common[value])
        for attribute in self.likeness.weights:
            if attribute.kind == "number":
                sets, _ = self.likeness.sets(attribute)
                a, b = (set(sets.column[sets.span(item)].tolist()) for item in (source, target))
                if len(a & b) > len(a) / 2:
                    found[attribute.name] = [f"similar {attribute.name}"]
        return found

    def _link(self, source: int, target: int) -> str:
        """The source's name, and what it shares with the target."""
        shared = self.shared(source, target)
        name = self.title(source) or f"item {self.data.items.texts[source]}"
        # A near number is worth a mention only where nothing more telling is shared.
        telling = [values for attribute, values in shared.items() if attribute in self.values(target)]
        common = "; ".join(", ".join(values[:2]) for values in (telling or list(shared.values()))[:3])
        return f"{name} (also {common})" if common else name

    def phrase(self, source: int, rating: float, target: int) -> str:
        feeling = label(float(liking(np.float64(rating), self.data.scale)))  # type: ignore[arg-type]
        if self.data.implicit and feeling in ("liked", "strongly liked"):
            feeling = "chose"
        return f"you {'were neutral on' if feeling == 'indifferent' else feeling} {self.link(source, target)}"

    def parts(self, evidence: Evidence, ratings: Rows, target: int) -> tuple[Part, ...]:
        """The parts of the first target's score."""
        parts = [
            Part(term.kind, float(term.values[0]), term.texts[0]) for term in evidence.terms if term.values[0]
        ]
        for entry in np.flatnonzero(evidence.by_rating[0]):
            source, rating = int(ratings.column[entry]), float(ratings.value[entry])
            parts.append(
                Part(
                    "rating",
                    float(evidence.by_rating[0, entry]),
                    self.phrase(source, rating, target),
                    self.data.items.values[source],
                    self.title(source),
                    rating,
                    self.shared(source, target),
                )
            )
        return tuple(sorted(parts, key=lambda part: -part.contribution))

    def reasons(
        self, evidence: Evidence, ratings: Rows, targets: Ints, scores: Floats, basket: bool = False
    ) -> list[str]:
        """For each target, the part that does most to make its score what it is."""
        parts = np.vstack(
            [evidence.by_rating.T, *(term.values for term in evidence.terms), np.zeros(len(targets))]
        )
        strongest = (parts * np.sign(scores)).argmax(axis=0).tolist()
        reasons, rated = [], len(ratings.column)
        for place, (target, part, score) in enumerate(
            zip(targets.tolist(), strongest, scores.tolist(), strict=True)
        ):
            if score == 0:
                reasons.append(NO_EVIDENCE)
                continue
            if part < rated and basket:
                text = f"goes with {self.link(int(ratings.column[part]), target)}"
            elif part < rated:
                text = self.phrase(int(ratings.column[part]), ratings.value[part], target)
            else:
                text = evidence.terms[part - rated].texts[place]
            reasons.append(f"held back as {text}" if score < 0 or evidence.rule == "min" else text)
        return reasons
