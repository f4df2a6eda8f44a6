"""How tastes that a visitor states, such as genres=Horror, move any model's scores."""

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.models.explanation import Term
from fuzzrec.models.profiles import Profiles


def taste_terms(profile: Profiles, scores: Floats, popularity: Floats) -> list[Term]:
    """A term per taste over all items, given one profile's scores from its ratings alone.

    A preference up to doubles an item's score, and lifts the best liked of its kind to the top
    even without ratings. An avoided item ends below 0, the lower the more it belongs.
    """
    peak = np.delete(scores, profile.seen.column).max(initial=0) or 1
    earned = np.maximum(scores, 0)
    terms = []
    for taste in profile.tastes:
        if taste.wanted:
            fame = taste.memberships * popularity
            standing = 0.9 * fame / (fame.max() or 1) + 0.1 * taste.memberships
            terms.append(
                Term("taste", taste.memberships * earned + peak * standing, [f"you prefer {taste.condition}"])
            )
    earned = earned + sum(term.values for term in terms)
    for taste in profile.tastes:
        if not taste.wanted:
            penalty = (taste.memberships > 0) * earned + peak * taste.memberships
            terms.append(Term("taste", -penalty, [f"you avoid {taste.condition}"]))
    return terms
