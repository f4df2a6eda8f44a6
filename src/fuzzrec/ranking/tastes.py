"""How tastes that a visitor states, such as genres=Horror, move any model's scores."""

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.ranking.query import Query


def taste_terms(query: Query, scores: Floats, popularity: Floats) -> list[tuple[Floats, str]]:
    """What each taste adds to every item, with its words, given one person's scores from their events alone.

    A preference up to doubles an item's score, and lifts the best liked of its kind to the top
    even without ratings. An avoided item ends below 0, the lower the more it belongs.
    """
    peak = np.delete(scores, query.seen.column).max(initial=0) or 1
    earned = np.maximum(scores, 0)
    terms = []
    for condition, memberships, wanted in query.tastes:
        if wanted:
            fame = memberships * popularity
            standing = 0.9 * fame / (fame.max() or 1) + 0.1 * memberships
            terms.append((memberships * earned + peak * standing, f"you prefer {condition}"))
    earned = earned + sum(values for values, _ in terms)
    for condition, memberships, wanted in query.tastes:
        if not wanted:
            terms.append((-((memberships > 0) * earned + peak * memberships), f"you avoid {condition}"))
    return terms
