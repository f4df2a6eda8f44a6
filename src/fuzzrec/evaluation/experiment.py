"""Systems on folds: what is fitted and judged, and where."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from fuzzrec import compute
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.disk import BYTES_IF_WHOLE
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.carts import carts_of
from fuzzrec.evaluation.evaluator import Evaluator
from fuzzrec.evaluation.folds import Folds
from fuzzrec.evaluation.metrics import METRICS, Totals
from fuzzrec.evaluation.splits import WHOLE_BASKETS
from fuzzrec.evaluation.systems import OtherProgram, Outcome, Variants, run_model, run_on_carts
from fuzzrec.models.base import Model
from fuzzrec.ranking.selection import ListOptions

TASKS = ("lists", "ratings", "carts")
RULED = " with business rules"
RATINGS = "predicted ratings"


def too_large(data: Dataset) -> bool:
    """Whether all its events at once would take more than the planned memory."""
    return data.on_disk and not compute.fits(BYTES_IF_WHOLE * len(data.held))


def needing_all(systems: Mapping[str, Model | OtherProgram]) -> list[str]:
    """The labels of the models that cannot go by partitions."""
    return [label for label, each in systems.items() if isinstance(each, Model) and not each.by_partitions]


def require_room(data: Dataset, systems: Mapping[str, Model | OtherProgram], ratings: bool) -> None:
    """Refuse, before any model is fitted, whatever would load more events than fit."""
    if data.on_disk and (asked := needing_all(systems) + [RATINGS] * (ratings and not data.implicit)):
        compute.require_memory(
            BYTES_IF_WHOLE * len(data.held),
            f"Evaluating {' and '.join(asked)} takes all {len(data.held):,} events at once, and so",
            "Use some of the users, or more --memory, or judge the lists of another model, such as hybrid.",
        )


@dataclass(frozen=True)
class Experiment:
    """Systems on folds. It holds all that a fold needs, so it can be sent to a cluster's workers."""

    folds: Folds
    systems: Mapping[str, Model | OtherProgram]
    n: int
    relevant: float | None
    only: str | None
    unrated: Collection[str] = ()
    """The labels of baselines whose predicted ratings would only repeat those of `Popular`."""
    rules: Mapping[str, ListOptions] = field(default_factory=dict)
    """By label, the business rules that a model is also judged with."""

    def __post_init__(self) -> None:
        if self.only not in (None, *TASKS):
            raise unknown("choice for only", self.only, TASKS)
        if self.only == "ratings" and self.folds.data.implicit:
            raise FuzzrecError("This data is implicit feedback, with no ratings to predict. Evaluate lists.")
        if self.only == "carts" and not self.folds.data.has_baskets:
            raise FuzzrecError("This data has no baskets, so there are no carts to judge. Evaluate lists.")
        if self.only == "carts" and self.folds.method not in ("files", *WHOLE_BASKETS):
            raise FuzzrecError("Carts need a split that keeps baskets whole: baskets, time or latest.")
        require_room(self.folds.data, self.systems, self.only in (None, "ratings"))

    @property
    def sends_folds(self) -> bool:
        """Whether a cluster's workers get whole folds. Large folds take turns, and send their partitions."""
        return compute.on_cluster() and len(self.folds) > 1 and self.folds.data.in_one_piece

    def __call__(self, number: int) -> list[tuple[str, Outcome]]:
        return list(self._outcomes(number))

    def _outcomes(self, number: int) -> Iterator[tuple[str, Outcome]]:
        fold = self.folds[number]
        if self.only == "carts":
            carts = carts_of(fold, self.relevant, self.folds.seed)
            for label, each in self.systems.items():
                if isinstance(each, Model):
                    yield from run_on_carts(each, fold, carts, self.n, self._variants(label)).items()
            return
        evaluator = Evaluator(fold, self.n, self.relevant, self.folds.method == "new-items")
        ratings, lists = self.only != "lists" and not self.folds.data.implicit, self.only != "ratings"
        for label, each in self.systems.items():
            if isinstance(each, Model):
                rated, variants = ratings and label not in self.unrated, self._variants(label)
                yield from run_model(each, evaluator, self.folds.goal, rated, lists, variants).items()
            else:
                yield label, (each.run(label, number, evaluator, ratings, lists), {})

    def _variants(self, label: str) -> Variants:
        return {label: ListOptions()} | ({label + RULED: self.rules[label]} if label in self.rules else {})

    def run(self) -> tuple[dict[str, Totals], dict[str, dict[str, list[float]]]]:
        """Each system's totals over all folds, and the settings that it chose for itself in each fold."""
        folds = range(len(self.folds))
        summed: dict[str, Totals] = {each: {} for label in self.systems for each in self._variants(label)}
        chosen: dict[str, dict[str, list[float]]] = {label: defaultdict(list) for label in summed}
        # On one machine folds take turns, so that a model's times are its own, with every thread.
        outcomes: Iterable[Iterable[tuple[str, Outcome]]] = (
            compute.run(self, folds, "Evaluating") if self.sends_folds else map(self._outcomes, folds)
        )
        for label, (totals, settings) in chain.from_iterable(outcomes):
            while totals:  # Each is let go as it is added, since it is as long as the users.
                name, part = totals.popitem()
                summed[label][name] = summed[label].get(name, 0) + part
            for name, value in settings.items():
                chosen[label][name].append(value)
        if not any(METRICS.keys() & totals.keys() for totals in summed.values()):
            raise FuzzrecError("No test rating is high enough to be relevant. Lower --relevant.")
        return summed, chosen
