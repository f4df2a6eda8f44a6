"""Each item's closest relative, for `Promotion`."""

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Prefix

from fuzzrec.arrays import Floats, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.kernels.neighbors import pruned
from fuzzrec.ranking.promotion import Promotion
from fuzzrec.signals.relation import relate
from fuzzrec.signals.training import Training

NEAREST = 10
"""It is chosen among this many with the most similar audiences."""
PLACE = 5
"""Its lowest place in a list. Only the same series is so sure a hit that it comes first."""


def closest_relatives(training: Training) -> Promotion:
    cosines = training.for_all_goals(relate).cosines
    near = pruned(cosines, cosines.value, NEAREST)
    closeness = 0.2 + _same_series(training.data, near)
    if training.similarity:
        closeness += training.similarity.pairs(near.row, near.column)
    near = near.with_values(near.value * closeness)
    closest = pruned(near, near.value, 1)
    return Promotion(closest.with_values(np.where(_same_series(training.data, closest), 1, PLACE)))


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
