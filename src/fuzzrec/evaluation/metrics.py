"""What predictions and lists are worth, as totals per user."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numba.core import event

from fuzzrec.arrays import Bools, Floats, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.evaluation.statistics import Estimate

Totals = dict[str, Floats]
"""For each metric a sum per user, and under the name in `Metric.per`, how many things it sums."""

MANY_USERS = 2**18
"""Beyond this, totals are held in single precision, since each model has over a dozen for every user."""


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


def by_user(height: int, parts: Iterable[tuple[Ints, Totals]]) -> Totals:
    """Add up figures that come in parts, each with the user of every entry. A single number is no user's."""
    totals: Totals = {}
    for user, figures in parts:
        first = int(user.min(initial=height))
        for name, values in figures.items():
            if not values.ndim:
                totals[name] = np.array(totals.get(name, 0) + values)
                continue
            if name not in totals:
                totals[name] = np.zeros(height, np.float32 if height > MANY_USERS else float)
            sums = np.bincount(user - first, values)
            totals[name][first : first + len(sums)] += sums
    return totals


@contextmanager
def timed(totals: Totals, name: str) -> Iterator[None]:
    """Wall time, less that of compiling or loading kernels, which would fall on whoever came first."""
    compiling: list[float] = []
    started = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    totals[name] = np.array(totals.get(name, 0) + max(time.perf_counter() - started - sum(compiling), 0))


def estimate(totals: Totals, metric: str) -> Estimate:
    mean = Estimate.ratio(*(np.asarray(totals[name], float) for name in (metric, METRICS[metric].per)))
    return mean.root() if metric == "rmse" else mean


def per_user(totals: Totals, metric: str) -> Floats:
    with np.errstate(invalid="ignore"):
        means: Floats = totals[metric] / totals[METRICS[metric].per]
    return np.sqrt(means) if metric == "rmse" else means


def least_relevant(data: Dataset) -> float:
    """The top quarter of the scale is relevant, and all of implicit feedback."""
    return 0.0 if data.implicit else data.scale.like


def is_relevant(ratings: Floats, train: Dataset, least: float | None = None) -> Bools:
    return ratings >= (least_relevant(train) if least is None else least) - 1e-9


def rating_step(data: Dataset) -> float:
    """The smallest gap between two ratings in use: a star, or half of one."""
    gaps = np.diff(np.unique(data.rating))
    return float(gaps.min()) if len(gaps) else data.scale.span / 4


def correct(errors: Floats, step: float) -> Bools:
    """Whether each prediction rounds to the true rating, halves going up."""
    return (-step / 2 <= errors) & (errors < step / 2)
