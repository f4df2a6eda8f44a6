"""What business rules do to one item, as parts of its explanation."""

from collections.abc import Iterator

from fuzzrec.arrays import Floats
from fuzzrec.explain.explanation import Part
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import Selection

VALUES_NAMED = 5


def with_rules(
    ranker: Ranker, query: Query, selection: Selection, item: int, score: Floats
) -> tuple[Floats, list[Part]]:
    """An item's score after its boosts, and a part for each rule that touches it."""
    if not selection.rules:
        return score, []
    parts = []
    for (condition, factor, _), after in selection.rules.effects(item, score):
        text = f"{'boosted' if factor >= 1 else 'lowered'} by a factor of {factor:g} for {condition}"
        parts.append(Part("boost", float((after - score)[0]), text + ", among scores of 0" * (not score[0])))
        score = after
    return score, [*parts, *_placing(ranker, query, selection, item)]


def _placing(ranker: Ranker, query: Query, selection: Selection, item: int) -> Iterator[Part]:
    """Pins and caps move an item without changing its score, so their parts add 0."""

    def items(selection: Selection) -> list[int]:
        return list(ranker.lists(query, selection).items.column.tolist())

    rules, listed = selection.rules, items(selection)
    assert rules
    if item in rules.pins:
        place = f" at place {listed.index(item) + 1}" if item in listed else ", but left out of this list"
        yield Part("pin", 0.0, f"pinned{place}")
    elif item not in listed and item in items(
        selection._replace(rules=rules._replace(caps=rules.caps.sparing(item)))
    ):
        candidates = ranker.lists(query, selection._replace(n=selection.candidates, variety=0)).items.column
        for cap, values in rules.caps.full(item, candidates).items():
            taken = ", ".join(map(repr, values[:VALUES_NAMED]))
            yield Part("cap", 0.0, f"kept out by the cap {cap}: items before it have used up {taken}")
