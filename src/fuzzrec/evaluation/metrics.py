"""What predictions and lists are worth, as totals per user."""

from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.evaluation.splits import Fold
from fuzzrec.evaluation.statistics import Estimate
from fuzzrec.models.popular import Popular
from fuzzrec.ranking.accuracy import accuracy, among, cells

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
    "ndcg_with_repeats": Metric("nDCG with repeats", "lists with repeats"),
    "precision_with_repeats": Metric("Precision with repeats", "lists with repeats"),
    "recall_with_repeats": Metric("Recall with repeats", "lists with repeats"),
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


class Evaluator:
    """Scores anyone's predictions and lists against one fold's test part."""

    def __init__(self, fold: Fold, n: int, relevant: float | None, new_items: bool) -> None:
        self.train, self.test, self.n = fold.train, fold.test, n
        self.height, self.width = self.train.shape
        self.baseline = Popular().fit(self.train)
        self.seen, pairs = fold.seen, self.test.pairs
        self.candidates = np.unique(pairs.item) if new_items else None
        wanted = is_relevant(self.test.rating, self.train, relevant)
        again = among(cells(pairs.user, pairs.item), self.seen)
        tested = {False: pairs.take(wanted & ~again), True: pairs.take(wanted & again.any())}
        self._wanted = {
            repeats: Rows.group(events.user, events.item, np.ones(len(events)), self.train.shape)
            for repeats, events in tested.items()
            if len(events)
        }
        self.listed_users = {repeats: np.flatnonzero(rows.sizes) for repeats, rows in self._wanted.items()}
        """Who has a relevant test item, by whether lists allow repeats, as they do if people repeat."""

    def ratings(self, predictions: Floats, covered: Bools) -> Totals:
        """From a prediction for every test rating, and which of them are no fallback."""
        errors = predictions - self.test.rating
        each: dict[str, Floats | Bools | None] = {"ratings": None, "rmse": errors**2, "mae": np.abs(errors)}
        each |= {"pcp": correct(errors, rating_step(self.train)), "coverage": covered}
        return {name: self._by_user(self.test.pairs.user, values) for name, values in each.items()}

    def lists(self, user: Ints, item: Ints, repeats: bool = False) -> Totals:
        """From the lists of `listed_users` in that order, each from the best down. An unknown item is -1."""
        users, suffix = self.listed_users[repeats], "_with_repeats" * repeats
        lists = Rows.of_sizes(np.bincount(user, minlength=self.height)[users], item, np.ones(len(item)))
        figures = accuracy(lists, self._wanted[repeats].take(users), self.n)
        totals = {name + suffix: self._by_user(users, values) for name, values in figures.items()}
        totals["lists" + suffix.replace("_", " ")] = self._by_user(users)
        if repeats:
            return totals
        lists = lists.where(item >= 0)
        owner = users[lists.row]
        totals["listed items"] = self._by_user(owner)
        shares = (self.train.item_counts + 1) / (np.count_nonzero(self.train.by_user.sizes) + 1)
        totals["novelty"] = self._by_user(owner, -np.log2(shares)[lists.column])
        offered = self.width if self.candidates is None else len(self.candidates)
        totals["catalog_coverage"] = np.array(np.count_nonzero(np.bincount(lists.column)) / offered)
        return totals | self._diversity(lists)

    def _diversity(self, lists: Rows) -> Totals:
        rows = np.arange(0, lists.height, -(-lists.height // DIVERSITY_LISTS))
        upper, lower = np.triu_indices(min(self.n, DIVERSITY_DEPTH), 1)
        row, pair = np.nonzero(lower < lists.sizes[rows, None])
        first = lists.start[rows[row]]
        ends = np.sort([lists.column[first + upper[pair]], lists.column[first + lower[pair]]], axis=0)
        _, distinct, place = np.unique(cells(*ends), return_index=True, return_inverse=True)
        known = self.baseline.fitted.known
        similarity = known.similarities(*ends[:, distinct])[place] if len(place) else np.empty(0)
        owner = self.listed_users[False][rows[row]]
        return {"listed pairs": self._by_user(owner), "diversity": self._by_user(owner, 1 - similarity)}

    def _by_user(self, user: Ints, values: Floats | Bools | None = None) -> Floats:
        """Each user's sum of the values, or with no values, their number of entries."""
        return np.bincount(user, values, self.height).astype(float)
