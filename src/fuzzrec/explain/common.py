"""What two items have in common that is worth saying. Private attributes are never looked at."""

import math
import re
import unicodedata
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from fuzzrec.data.catalog import YEARS, Attribute
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.similarity.attributes import AttributeSimilarity

COMMON = 0.25
"""Values are not worth naming if more than this share of the items have them all."""
RARE = 0.02
"""A value that at most this share of the items have, such as an author, is always worth naming."""
CLOSE = 0.4
"""A commoner value is named only if the two sets of values have at least this Jaccard similarity."""
MAIN_TAGS = 6
"""A graded value counts if it is among this many of each item's strongest."""

# People also tag items with what they mean to do, or how they came by them.
_SHELVES = re.compile(
    r"(?i)(^|\W)(to|re)\W?(read|buy|watch|see|listen)|(^|\W)(read|seen|watched|own|owned|my|mine|have|default|dnf|tbr)"
    r"(\W|$)|currently|favou?rite|^fav|wish|queue|kindle|e-?book|audi(o|ble)|library|book\W?(club|group)|imdb|shelf|finish|"
    r"abandon|^(books?|novels?|series|fiction|adult|adult\Wfiction|general|school|dvd)$|\d\W?stars?$"
)
_JOINERS = {
    r"author|director|writer|artist|creator|composer|illustrator": "by",
    "cast|actor": "with",
    "brand|publisher": "from",
}


class Description(NamedTuple):
    id: Id
    title: str | None
    memberships: dict[str, dict[str, float]]
    main: dict[Attribute, dict[str, float]]
    """The values and words that say what it is."""
    numbers: dict[str, float]


class ItemComparer:
    """Describes items, and finds what a reason may say that two of them share."""

    def __init__(self, data: Dataset, similarity: AttributeSimilarity) -> None:
        self.describe = lru_cache(2**14)(partial(_described, data, similarity))
        self._similarity = similarity

    def shared(self, source: int, target: int) -> dict[str, list[str]]:
        """By attribute, up to two telling values or phrases that both have."""
        found, theirs = {}, self.describe(source).main if source != target else {}
        for attribute, mine in self.describe(target).main.items():
            if values := self._telling(attribute, mine, theirs.get(attribute, {})):
                found[attribute] = values
        # Makers come first, as they are surest, and words last.
        order = sorted(found, key=lambda a: (a.kind == "text", not _joiner(a.name), a.kind == "graded"))
        told: dict[str, list[str]] = {}
        said: list[str] = []
        for attribute in order:
            # The tags "tom-clancy" and "nonfiction" add nothing to "Tom Clancy" and "non-fiction".
            title = _letters(self.describe(source).title or "") if attribute.kind == "graded" else ""
            values = []
            for value in found[attribute]:
                own = _letters(value)
                repeats = (own in each or each in own for each in (*said, *map(_letters, values)))
                if len(values) < 2 and own not in title and not any(repeats):
                    values.append(value)
            share = math.prod(self._shares[attribute].get(value, 0) for value in values)
            if values and share <= max(COMMON, min(20 / self._similarity.size, 0.6)):
                told[attribute.name] = values
                said += map(_letters, values)
        return told

    def close(self, source: int, target: int) -> list[str]:
        """The numeric attributes in which two items are within a tenth of each other, or two years."""
        theirs = self.describe(source).numbers
        return [
            name for name, own in self.describe(target).numbers.items() if _close(name, own, theirs[name])
        ]

    def visibly_similar(self, source: int, target: int) -> bool:
        """Whether a customer would see why the two are called similar."""
        by_vectors = any(attribute.kind == "vector" for attribute in self._similarity.weights)
        return by_vectors or bool(
            self.shared(source, target) or (not self._shares and self.close(source, target))
        )

    def remark(self, source: int, target: int, for_analyst: bool) -> str:
        """In brackets, what they share. A number is worth a customer's time only if there is nothing else."""
        told: list[str] = []
        for name, values in list(self.shared(source, target).items())[:2]:
            if self._similarity.catalog.attribute(name).kind != "text":
                told.append(f"{_joiner(name)} {' and '.join(values)}" if _joiner(name) else ", ".join(values))
            elif not (told and name == "title"):
                quoted = " and ".join(f'"{each}"' for each in values)
                told.append(quoted if told or for_analyst else f"mention {quoted}")
        if told:
            return f" ({'also' if for_analyst else 'both'} {'; '.join(told)})"
        near = self.close(source, target) if for_analyst or not self._shares else []
        return f" (close in {' and '.join(near).replace('_', ' ')})" if near else ""

    def _telling(self, attribute: Attribute, mine: dict[str, float], other: dict[str, float]) -> list[str]:
        """Of the values or words that two items both have, those worth naming, the most telling first."""
        if not (common := mine.keys() & other.keys()):
            return []
        shares = self._shares[attribute]
        strength = {value: min(mine[value], other[value]) for value in common}
        values = sorted(common, key=lambda value: (strength[value] * math.log(shares[value]), value))
        if attribute.kind == "text":
            dot = sum(mine[value] * other[value] for value in common)
            cosine = dot / math.hypot(*mine.values()) / math.hypot(*other.values())
            least = 0.05
            if attribute.name == "title":
                # Beside genres, a word in two films' titles is chance. Without any, titles are all there is.
                least = 0.6 if self._has_lists else 0.15
            if len(values) == 1:  # A lone word, such as "pack", says less.
                least *= 1.6
            return _phrases(values) if cosine >= least else []
        overlap = sum(strength.values())
        if overlap / (sum(mine.values()) + sum(other.values()) - overlap) >= CLOSE:
            return values
        return [value for value in values if shares[value] <= max(RARE, 5 / self._similarity.size)]

    @cached_property
    def _has_lists(self) -> bool:
        return any(attribute.listed for attribute in self._similarity.weights)

    @cached_property
    def _shares(self) -> dict[Attribute, dict[str, float]]:
        """The share of all items that has each value or word."""
        found = {}
        for attribute in (a for a in self._similarity.weights if a.listed or a.kind == "text"):
            part, names = self._similarity.sets(attribute)
            counts = np.bincount(part.column, np.bincount(part.group)[part.sets.row], len(names))
            found[attribute] = dict(
                zip(names.filter(counts > 1), (counts[counts > 1] / len(part.group)).tolist(), strict=True)
            )
        return found


def _described(data: Dataset, similarity: AttributeSimilarity, item: int) -> Description:
    table, memberships, main, numbers = data.catalog.table, similarity.memberships(item), {}, {}
    for attribute in (a for a in similarity.weights if not a.private):
        if attribute.kind == "number":
            number = table.get_column(attribute.name)[item]
            numbers[attribute.name] = math.nan if number is None else number
        elif grades := memberships.get(attribute.name):
            if attribute.kind == "graded" or re.search("tag|shel", attribute.name):
                kept = [value for value in grades if not _SHELVES.search(value)]
                kept = kept[:MAIN_TAGS] if attribute.kind == "graded" else kept
                grades = {value: grades[value] / grades[kept[0]] for value in kept}
            main[attribute] = grades
    return Description(data.items.values[item], table.get_column("title")[item], memberships, main, numbers)


def _close(name: str, one: float, other: float) -> bool:
    is_year = re.search(YEARS, name)
    return abs(one - other) <= (2 if is_year else 0.1 * max(abs(one), abs(other)))


@lru_cache(1024)
def _joiner(name: str) -> str:
    return next((joiner for names, joiner in _JOINERS.items() if re.search(names, name)), "")


@lru_cache(2**14)
def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text).casefold()) or text


def _phrases(terms: list[str]) -> list[str]:
    """Pairs of words, chained where they overlap. Single words count only if there is no pair.

    >>> _phrases(["jumbo bag", "red", "jumbo", "bag red", "spots"]), _phrases(["茶", "緑 茶"])
    (['jumbo bag red'], ['緑茶'])
    """
    phrases: list[list[str]] = []
    pairs = [term.split() for term in terms if " " in term]
    while pairs:
        phrase = pairs.pop(0)
        while pair := next((p for p in pairs if p[0] == phrase[-1] or p[1] == phrase[0]), None):
            pairs.remove(pair)
            phrase = [*phrase, pair[1]] if pair[0] == phrase[-1] else [pair[0], *phrase]
        phrases.append(phrase)
    phrases = phrases or [[term] for term in terms]
    # Only a script without spaces has words of one character.
    return [re.sub(r"(?<!\S\S) (?=\S( |$))", "", " ".join(phrase)) for phrase in phrases]
