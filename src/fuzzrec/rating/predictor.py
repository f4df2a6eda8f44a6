"""A predicted rating is a center plus named adjustments."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints
from fuzzrec.compute import require_memory
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.disk import BYTES_IF_WHOLE
from fuzzrec.errors import FuzzrecError
from fuzzrec.ranking.query import Query
from fuzzrec.rating.center import Residuals

BYTES_TO_LEARN = 200
"""What learning to predict needs for each rating, once the events are in memory."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """By itself it predicts the center. Subclasses add what they know of taste."""

    residuals: Residuals

    def adjustments(self, query: Query, row: Ints, item: Ints) -> dict[str, Floats]:
        """Named shares of the scale's span, for each pair of a query's row and an item. NaN: no evidence."""
        return {"taste": np.where(self.residuals.data.item_counts[item] > 0, 0, np.nan)}

    def predictions(self, query: Query, row: Ints, item: Ints, source: str) -> pl.DataFrame:
        """`prediction`, `source` and the parts, for each pair of a query's row and an item (or -1)."""
        if self.residuals.data.implicit:
            raise FuzzrecError(
                "This data is implicit feedback, with no ratings to predict. Ask for lists instead."
            )
        center, scale, rated = self.residuals.center(), query.scale, query.ratings.sizes[row] > 0
        parts = {center.name: center.expected(query.ratings, row, item)}
        known, covered = np.flatnonzero((item >= 0) & rated), np.zeros(len(row), bool)
        for name, shares in self.adjustments(query, row[known], item[known]).items() if len(known) else ():
            parts[name] = np.zeros(len(row))
            parts[name][known] = np.nan_to_num(shares) * scale.span
            covered[known] |= ~np.isnan(shares)
        prediction = np.clip(sum(parts.values()), scale.low, scale.high)
        sources = pl.Series([source, center.name, "overall mean" if center.damping == 0 else center.name])
        chosen = sources.gather(np.where(covered, 0, np.where(rated, 1, 2)))
        return pl.DataFrame({"prediction": prediction, "source": chosen, **parts})


def require_memory_to_predict(data: Dataset, advice: str) -> None:
    """Refuse before any event is loaded from disk, rather than halfway."""
    needed = BYTES_TO_LEARN * len(data) + BYTES_IF_WHOLE * len(data.held) * data.on_disk
    require_memory(needed, f"Predicting ratings takes all {len(data):,} of them at once, and so", advice)


def damped_mean(total: Floats, weight: Floats, damping: float) -> Floats:
    """Resnick's sum(similarity * deviation) / (sum(similarity) + damping), or NaN where nobody has a say."""
    mean: Floats = np.divide(total, weight + damping, out=np.full(len(total), np.nan), where=weight > 0)
    return mean
