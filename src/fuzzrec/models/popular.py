"""The baseline that every other model has to beat."""

from dataclasses import dataclass

import numpy as np

from fuzzrec.arrays import Floats, Ints
from fuzzrec.models.base import Model
from fuzzrec.models.explanation import Evidence, Term
from fuzzrec.models.profiles import Profiles


@dataclass(kw_only=True, eq=False)
class Popular(Model):
    """Lists what most people like, and predicts ratings from user and item biases."""

    kind = "popular"

    def _score(self, profiles: Profiles) -> Floats:
        return np.tile(self.popularity, (profiles.ratings.height, 1))

    def _evidence(self, profile: Profiles, targets: Ints) -> Evidence:
        term = popularity_term(self.popularity[targets], 1)
        return Evidence(np.zeros((len(targets), len(profile.ratings.column))), (term,))

    def _adjustments(self, profiles: Profiles, row: Ints, item: Ints) -> dict[str, Floats]:
        return {"taste": np.where(self.data.by_item.sizes[item] > 0, 0, np.nan)}


def popularity_term(shares: Floats, weight: float) -> Term:
    texts = ["widely liked" if share > 0.05 else "liked by others" for share in shares.tolist()]
    return Term("popularity", weight * shares, texts)
