"""How tastes that a visitor states, such as genres=Horror, move any model's scores."""

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.ranking.query import Query


def taste_terms(query: Query, scores: Floats, popularity: Floats) -> list[tuple[Floats, str]]:
    """What each taste adds to every item, with its words, given one person's scores from their events alone.

    A preference up to doubles an item's score, and lifts the best liked of its kind to the top
    even without ratings. Words that are asked for scale the score by how far the item fits them.
    An avoided item ends below 0, the lower the more it belongs.
    """
    peak = np.delete(scores, query.seen.column).max(initial=0) or 1
    earned = np.maximum(scores, 0)

    def standing(memberships: Floats) -> Floats:
        fame = memberships * popularity
        lifted: Floats = peak * (0.9 * fame / (fame.max() or 1) + 0.1 * memberships)
        return lifted

    terms: list[tuple[Floats, str]] = []
    for condition, memberships, wanted, required in query.tastes:
        if wanted and not required:
            terms.append((memberships * earned + standing(memberships), f"you prefer {condition}"))
    earned = earned + sum(values for values, _ in terms)
    for words, memberships, _, required in query.tastes:
        if required:
            terms.append((0.1 * standing(memberships), f'fits "{words}"'))
            terms.append(((memberships - 1) * earned, f'fits "{words}" only in part'))
            earned = earned + terms[-2][0] + terms[-1][0]
    for condition, memberships, wanted, _ in query.tastes:
        if not wanted:
            terms.append((-((memberships > 0) * earned + peak * memberships), f"you avoid {condition}"))
    return terms
