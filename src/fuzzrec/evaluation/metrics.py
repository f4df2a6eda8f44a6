"""What predictions and lists are worth, as totals per user."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.evaluation.splits import Fold
from fuzzrec.evaluation.statistics import Estimate
from fuzzrec.models.popular import Popular

Totals = dict[str, Floats]
"""For each metric a sum per user, and under the name in `Metric.per`, how many things it sums."""

DIVERSITY_LISTS, DIVERSITY_DEPTH = 2000, 20
"""Diversity compares every two items of a list, so it looks at this many lists, this far down."""


class Metric(NamedTuple):
    label: str
    per: str
    better: int = 1
    """-1 where lower is better."""
    most: float = 1


METRICS = {
    "ndcg": Metric("nDCG", "lists"),
    "precision": Metric("Precision", "lists"),
    "recall": Metric("Recall", "lists"),
    "f1": Metric("F1", "lists"),
    "mrr": Metric("MRR", "lists"),
    "hit_rate": Metric("Hit rate", "lists"),
    "rmse": Metric("RMSE", "ratings", -1, np.inf),
    "mae": Metric("MAE", "ratings", -1, np.inf),
    "pcp": Metric("PCP", "ratings"),
    "coverage": Metric("Coverage", "ratings"),
    "novelty": Metric("Novelty", "listed items", most=np.inf),
    "diversity": Metric("Diversity", "listed pairs"),
}


def estimate(totals: Totals, metric: str) -> Estimate:
    mean = Estimate.ratio(totals[metric], totals[METRICS[metric].per])
    return mean.root() if metric == "rmse" else mean


def per_user(totals: Totals, metric: str) -> Floats:
    with np.errstate(invalid="ignore"):
        means: Floats = totals[metric] / totals[METRICS[metric].per]
    return np.sqrt(means) if metric == "rmse" else means


def least_relevant(data: Dataset) -> float:
    """The top quarter of the scale is relevant, and all of implicit feedback."""
    return 0.0 if data.implicit else data.scale.low + 0.75 * data.scale.span


def is_relevant(ratings: Floats, train: Dataset, least: float | None = None) -> Bools:
    return ratings >= (least_relevant(train) if least is None else least) - 1e-9


def rating_step(data: Dataset) -> float:
    """The smallest gap between two ratings in use: a star, or half of one."""
    gaps = np.diff(np.unique(data.rating))
    return float(gaps.min()) if len(gaps) else data.scale.span / 4


def correct(errors: Floats, step: float) -> Bools:
    """Whether each prediction rounds to the true rating, halves going up."""
    return (-step / 2 <= errors) & (errors < step / 2)


def f1(hits: Floats, length: Ints | int, relevant: Ints) -> Floats:
    """The harmonic mean of precision (hits / length) and recall (hits / relevant)."""
    return 2 * hits / (length + relevant)


def ranking(hits: Rows, relevant: Ints, n: int) -> dict[str, Floats]:
    """Each list's accuracy, from a 1 or 0 for each of its items and the number that were to be found."""
    rank = np.arange(len(hits.value)) - hits.start[hits.row]
    discount = 1 / np.log2(np.arange(n) + 2)
    found, first = hits.sums(), np.zeros(hits.height)
    np.maximum.at(first, hits.row, hits.value / (rank + 1))
    return {
        "ndcg": hits.sums(hits.value * discount[rank]) / np.cumsum(discount)[np.minimum(relevant, n) - 1],
        "precision": found / n,
        "recall": found / relevant,
        "f1": f1(found, n, relevant),
        "mrr": first,
        "hit_rate": np.minimum(found, 1),
    }


class Judge:
    """Scores anyone's predictions and lists against one fold's test part."""

    def __init__(self, fold: Fold, n: int, relevant: float | None, new_items: bool) -> None:
        self.train, self.test, self.n = fold.train, fold.test, n
        self.height, self.width = self.train.shape
        self.baseline = Popular().fit(self.train)
        wanted = is_relevant(self.test.rating, self.train, relevant)
        self._wanted = np.sort(self.cells(self.test.user[wanted], self.test.item[wanted]))
        self.users, self._relevant = np.unique(self.test.user[wanted], return_counts=True)
        """Who has a relevant test item, and so gets a list."""
        self.candidates = np.unique(self.test.item) if new_items else None

    def cells(self, user: Ints, item: Ints) -> Ints:
        """One number per pair. An unknown user or item, at -1, matches no known pair."""
        return user.astype(np.int64) * (self.width + 1) + item

    def ratings(self, predictions: Floats, covered: Bools) -> Totals:
        """From a prediction for every test rating, and which of them are no fallback."""
        errors = predictions - self.test.rating
        each = {
            "ratings": np.ones(len(errors)),
            "rmse": errors**2,
            "mae": np.abs(errors),
            "pcp": correct(errors, self._step),
            "coverage": covered,
        }
        return {name: self._by_user(self.test.user, values) for name, values in each.items()}

    def lists(self, user: Ints, item: Ints) -> Totals:
        """From the lists of `users` in that order, each from the best down. An unknown item is -1."""
        hit = among(self.cells(user, item), self._wanted)
        lists = Rows.of_sizes(np.bincount(user, minlength=self.height)[self.users], item, hit.astype(float))
        each = {"lists": np.ones(len(self.users)), **ranking(lists, self._relevant, self.n)}
        totals = {name: self._by_user(self.users, values) for name, values in each.items()}
        lists = lists.where(item >= 0)
        owner = self.users[lists.row]
        totals["listed items"] = self._by_user(owner, np.ones(len(owner)))
        totals["novelty"] = self._by_user(owner, self._novelty[lists.column])
        offered = self.width if self.candidates is None else len(self.candidates)
        totals["catalog_coverage"] = np.array(np.count_nonzero(np.bincount(lists.column)) / offered)
        return totals | self._diversity(lists)

    def _diversity(self, lists: Rows) -> Totals:
        rows = np.arange(0, lists.height, -(-lists.height // DIVERSITY_LISTS))
        upper, lower = np.triu_indices(min(self.n, DIVERSITY_DEPTH), 1)
        row, pair = np.nonzero(lower < lists.sizes[rows, None])
        first = lists.start[rows[row]]
        ends = np.sort([lists.column[first + upper[pair]], lists.column[first + lower[pair]]], axis=0)
        _, distinct, place = np.unique(self.cells(*ends), return_index=True, return_inverse=True)
        alike = self.baseline.alike(*ends[:, distinct])[place] if len(place) else np.empty(0)
        owner = self.users[rows[row]]
        return {
            "listed pairs": self._by_user(owner, np.ones(len(owner))),
            "diversity": self._by_user(owner, 1 - alike),
        }

    def _by_user(self, user: Ints, values: Floats | Bools) -> Floats:
        return np.bincount(user, values, self.height).astype(float)

    @cached_property
    def _step(self) -> float:
        return rating_step(self.train)

    @cached_property
    def _novelty(self) -> Floats:
        raters = np.bincount(self.train.item, minlength=self.width)
        return -np.log2((raters + 1) / (np.count_nonzero(self.train.by_user.sizes) + 1))


def among(cells: Ints, ordered: Ints) -> Bools:
    """Which cells are in a sorted array that is not empty."""
    found: Bools = ordered[np.minimum(np.searchsorted(ordered, cells), len(ordered) - 1)] == cells
    return found
