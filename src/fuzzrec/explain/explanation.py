"""The whole account of one score, as users get it."""

from dataclasses import dataclass, field
from html import escape

from fuzzrec.data.ids import Id
from fuzzrec.explain.evidence import Rule
from fuzzrec.text import printable

PARTS_SHOWN = 5
BUSINESS_RULES = ("boost", "pin", "cap")
"""The kinds of part that prose shows however small they are."""


@dataclass(frozen=True)
class Part:
    """One share of a score. If it comes from a rated item, it names the item and what the two share."""

    kind: str
    """"rating", "neighbors", "popularity", "taste" and so on; or a rule's "boost", "pin" or "cap"."""
    contribution: float
    text: str
    item: Id | None = None
    title: str | None = None
    rating: float | None = None
    shared: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as prose. The parts, largest first, add up to the score; under max and min one item decides."""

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
        ruled = [(part.contribution, part.text) for part in self.parts if part.kind in BUSINESS_RULES]
        if not (earned := [part for part in self.parts if part.kind not in BUSINESS_RULES]):
            return f"{subject}: {self.reason}.", ruled
        standing = f", {self.confidence:.0%} of the best score" if self.confidence else ""
        how = {"sum": "It adds up from", "max": "The best match decides", "min": "The worst case decides"}
        shown = sorted(earned, key=lambda part: -abs(part.contribution))
        count = PARTS_SHOWN + (len(shown) == PARTS_SHOWN + 1)
        lines = sorted(((part.contribution, part.text) for part in shown[:count]), reverse=True)
        if rest := shown[count:]:
            lines.append((sum(part.contribution for part in rest), f"{len(rest)} more, each smaller"))
        return f"{subject}{standing}. {how[self.rule]}:", lines + ruled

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
