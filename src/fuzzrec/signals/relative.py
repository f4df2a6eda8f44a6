"""The closest relative of someone's only like: its sequel, say.

After one like, the best guess at what else a person likes is whatever everyone likes. A list of only that
would look as if nobody had listened, so the rules put this one item among it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Prefix

from fuzzrec.arrays import Floats, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liked
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked
from fuzzrec.signals.relation import relate
from fuzzrec.signals.training import Training

NEAREST = 10
"""It is chosen among this many with the most similar audiences."""


@dataclass(frozen=True, eq=False)
class ClosestRelative(Linked):
    usual = (0.0, 0.0)
    plain = 0
    leads = (1, 0, 0, 0)

    def weights(self, query: Query) -> Rows:
        likes = query.ratings.with_values(liked(query.likings) > 0)
        return likes.where((likes.value > 0) & (likes.sums() == 1)[likes.row])


def fit(training: Training) -> Iterator[ClosestRelative]:
    if training.goal == "overall" and not training.fixed:
        cosines = training.once(relate).cosines
        near = pruned(cosines, cosines.value, NEAREST)
        closeness = 0.2 + _same_series(training.data, near)
        if training.similarity:
            closeness += training.similarity.pairs(near.row, near.column)
        near = near.with_values(near.value * closeness)
        closest = pruned(near, near.value, 1)
        yield ClosestRelative(
            "is the closest relative of their only like", closest.with_values(np.ones(len(closest.value)))
        )


def _same_series(data: Dataset, pairs: Rows) -> Floats:
    """1 for two titles that begin alike for most of the shorter one, as "Alien" and "Aliens" do, else 0."""
    titles = (
        data.catalog.table["title"]
        .fill_null("")
        .str.to_lowercase()
        .str.replace_all(r"^(the|an?) |, the\b| \(.*", "")
    )
    left, right = titles.gather(pairs.row), titles.gather(pairs.column)
    common = process.cpdist(left.to_list(), right.to_list(), scorer=Prefix.similarity)
    shorter = np.minimum(left.str.len_chars().to_numpy(), right.str.len_chars().to_numpy())
    return np.where((common >= 0.8 * shorter) & (common >= 3), 1.0, 0.0)
