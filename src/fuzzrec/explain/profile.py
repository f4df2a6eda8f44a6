"""A person's taste as a fuzzy profile: what sets them apart from everyone, value by value."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.totals import likings_by_item
from fuzzrec.errors import FuzzrecError
from fuzzrec.fuzzy.membership import label, liked, liking
from fuzzrec.similarity.attributes import AttributeSimilarity

DAMPING = 3
"""Each value counts as if this many more of its items had shown nothing unusual."""
_SCHEMA = {"attribute": pl.String, "value": pl.String, "degree": pl.Float64, "label": pl.String}


def profile(data: Dataset, similarity: AttributeSimilarity, ratings: Rows, n: int) -> pl.DataFrame:
    """For each attribute, the n values of the most marked degree, from the best liked down."""
    if not (described := list(_described(data, similarity))):
        raise FuzzrecError("A taste needs a catalog with attributes, such as genres. Give one with --items.")
    rows = []
    for name, sets, group, names in described:
        degrees = _degrees(data, sets, group, len(names), ratings)
        marked = np.argsort(-np.abs(degrees), kind="stable")[: min(n, int(np.count_nonzero(degrees)))]
        rows += [(name, names[at], degrees[at], label((degrees[at] + 1) / 2)) for at in marked.tolist()]
    return pl.DataFrame(rows, _SCHEMA, orient="row").sort("degree", descending=True, maintain_order=True)


def _described(data: Dataset, similarity: AttributeSimilarity) -> Iterator[tuple[str, Rows, Ints, pl.Series]]:
    """An attribute's name, its distinct sets, which is each item's, and the names of their members."""
    public = [
        attribute for attribute in data.catalog.attributes if attribute.weight and not attribute.private
    ]
    # Beside genres or tags, the words of titles are noise.
    for attribute in [a for a in public if a.listed] or [a for a in public if a.kind == "text"]:
        part, names = similarity.sets(attribute)
        yield attribute.name, part.sets, part.group, names
    if (years := data.catalog.years) is not None:
        decades, group = np.unique(years // 10 * 10, return_inverse=True)
        known = np.isfinite(decades)
        sets = Rows.of_sizes(known * 1, np.flatnonzero(known), np.ones(known.sum()))
        yield (
            "decade",
            sets,
            group,
            pl.Series([f"{decade:.0f}s" for decade in decades[known]], dtype=pl.String),
        )


def _degrees(data: Dataset, sets: Rows, group: Ints, size: int, ratings: Rows) -> Floats:
    """tanh(0.7 * choice + 4 * opinion), for each value.

    Choice is the logarithm of how many more of their likes have the value than everyone's likes do.
    Opinion is how much higher they rate its items than others do, less how much higher they rate anything.
    """

    def totals(weights: Floats, items: Ints | slice = ratings.column) -> Floats:
        by_set = np.bincount(group[items], weights, sets.height)
        return np.bincount(sets.column, by_set[sets.row] * sets.value, size).astype(float)

    likings = liking(ratings.value, data.scale)
    usual = totals(data.popularity, slice(None)) / (data.popularity.sum() or 1) * liked(likings).sum()
    choice = np.log((totals(liked(likings)) + DAMPING) / (usual + DAMPING))
    # Passing something over says less than choosing it.
    degrees, had = 0.7 * np.where(choice < 0, choice / 2, choice), totals(np.ones(len(likings)))
    if not data.implicit and len(likings):
        sums = data.by_items(likings_by_item)
        sums = sums + DAMPING * (sums.sum() / len(data) if len(data) else 0.5)
        above = likings - (sums / (data.item_counts + DAMPING))[ratings.column]
        degrees += 4 * totals(above - above.sum() / (len(above) + DAMPING)) / (had + DAMPING)
    # Whatever others do, a dislike takes ratings that are no better than middling, and a like no worse.
    leaning = totals(likings - 0.5) / np.maximum(had, 1e-9)
    borne_out = np.where(degrees < 0, (had > 0) & (leaning <= 0.125), leaning >= -0.125)
    return np.where((had > 0) | (usual >= 1), np.tanh(degrees) * np.where(borne_out, 1, 0.2), 0)
