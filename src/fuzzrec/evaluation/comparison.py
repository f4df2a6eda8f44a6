"""Any number of models on the same folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from fuzzrec import compute
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.options import number
from fuzzrec.data.table import counted
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.charts import Chart
from fuzzrec.evaluation.entrants import Models, Outsider, labelled, run_model, settings_of
from fuzzrec.evaluation.metrics import METRICS, Judge, Totals, estimate, least_relevant, per_user
from fuzzrec.evaluation.report import Report, Section, figure, p_value, recorded, with_interval
from fuzzrec.evaluation.splits import Folds, folds_of, whole
from fuzzrec.evaluation.statistics import LEVEL, holm
from fuzzrec.models.base import Model
from fuzzrec.models.popular import Popular

LONGEST_LIST = 1000
_PER_FOLD = {
    "catalog_coverage": "Catalog coverage",
    "fit_seconds": "Fit (s)",
    "list_seconds": "Lists (s)",
    "predict_seconds": "Predict (s)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """`results` has a row per model: each metric, the times, and each metric's `_low` and `_high`."""

    differences: pl.DataFrame
    """For each metric and pair of models, the better first: `difference`, `low`, `high`, `p` and `real`."""
    per_user: pl.DataFrame
    """Each model's figures for each user."""


@dataclass(frozen=True)
class Contest:
    """Entrants on folds. It holds all that a fold needs, so it can be sent to a cluster's workers."""

    folds: Folds
    entrants: Mapping[str, Model | Outsider]
    n: int
    relevant: float | None
    only: str | None

    def __post_init__(self) -> None:
        if self.only not in (None, "lists", "ratings"):
            raise unknown("choice for only", self.only, ["lists", "ratings"])
        if self.only == "ratings" and self.folds.data.implicit:
            raise FuzzrecError(
                "This data is implicit feedback, with no ratings to predict. Judge lists instead."
            )

    def __call__(self, fold: int) -> dict[str, Totals]:
        judge = Judge(self.folds[fold], self.n, self.relevant, self.folds.method == "new-items")
        tasks = self.only != "lists" and not self.folds.data.implicit, self.only != "ratings"
        return {
            label: run_model(each, judge, *tasks)
            if isinstance(each, Model)
            else each.run(label, fold, judge, *tasks)
            for label, each in self.entrants.items()
        }

    def totals(self) -> dict[str, Totals]:
        """Each entrant's totals over all folds."""
        folds = range(len(self.folds))
        summed: dict[str, Totals] = {label: {} for label in self.entrants}
        # On one machine folds take turns, so that a model's times are its own, with every thread.
        for outcome in compute.run(self, folds, "Evaluating") if compute.on_cluster() else map(self, folds):
            for label, totals in outcome.items():
                summed[label] |= {name: summed[label].get(name, 0) + part for name, part in totals.items()}
        if not any("lists" in totals or "ratings" in totals for totals in summed.values()):
            raise FuzzrecError("No test rating is high enough to be relevant. Lower --relevant (relevant=).")
        return summed


def evaluate(
    data: Any = None,
    models: Models | None = None,
    *,
    split: str = "random",
    seed: int = 0,
    test: Any = None,
    n: int = 10,
    relevant: float | None = None,
    only: str | None = None,
    predictions: Mapping[str, Any] | None = None,
    lists: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compare models with each other and with the popularity baseline.

    Args:
        data: A Dataset, anything that `read` takes, or the folds that `split` returned.
        models: Names, models, or a dict of either by label. By default, one of each kind.
        split: How to hold ratings out; see `fuzzrec.split`, also for `seed` and `test`.
        n: The length of the lists.
        relevant: The lowest rating that makes an item relevant. By default, three quarters up the scale.
        only: "lists" or "ratings", to skip the other.
        predictions: Other programs' tables of user, item and prediction, by label.
        lists: Other programs' tables of user, item and rank or score, by label. With several folds, a
            table is a list of tables, or a path with `{fold}` in it.
    """
    ours = {} if models is None else labelled(models)
    if not all(isinstance(tables, Mapping | None) for tables in (predictions, lists)):
        raise FuzzrecError('Give each table a label, as in predictions={"theirs": table}.')
    folds, predictions, lists = folds_of(data, split, seed, test), predictions or {}, lists or {}
    if models is None and not (predictions or lists):
        described = any(attribute.weight for attribute in folds.data.catalog.attributes)
        ours = labelled(["hybrid", "item-neighbors", "user-neighbors", *["content"] * described])
    if predictions and (folds.data.implicit or only == "lists"):
        raise FuzzrecError("Predictions cannot be scored where only lists are judged. Give lists instead.")
    if lists and only == "ratings":
        raise FuzzrecError("Lists cannot be scored where only ratings are judged. Give predictions instead.")
    if not any(isinstance(model, Popular) for model in ours.values()):
        ours["popular baseline" if "popular" in {*ours, *predictions, *lists} else "popular"] = Popular()
    entrants: dict[str, Model | Outsider] = dict(ours)
    for label in {**predictions, **lists}:
        if label in ours:
            raise FuzzrecError(f"Two entrants are called {label!r}. Give the table another label.")
        entrants[label] = Outsider.read(
            label, predictions.get(label), lists.get(label), folds.data, len(folds)
        )
    contest = Contest(folds, entrants, *checked(n, relevant), only)
    totals = contest.totals()
    results, differences = _results(totals, len(folds)), _differences(totals)
    record = recorded(
        folds.data,
        folds.seed,
        split=folds.name,
        n=contest.n,
        relevant=least_relevant(folds[0].train) if relevant is None else contest.relevant,
        threads=1 if compute.on_cluster() and len(folds) > 1 else compute.thread_count(),
        cluster=compute.on_cluster(),
        models={label: settings_of(model) for label, model in ours.items()},
    )
    sections = _sections(folds, record, results, differences)
    return Comparison("Model comparison", results, record, sections, differences, _users(totals, folds.data))


def checked(n: int, relevant: float | None) -> tuple[int, float | None]:
    return whole("n", n, 1, LONGEST_LIST), None if relevant is None else number("--relevant", relevant)


def _results(totals: dict[str, Totals], folds: int) -> pl.DataFrame:
    rows = []
    for label, own in totals.items():
        estimates = {metric: estimate(own, metric) for metric in METRICS if metric in own}
        row = {"model": label} | {metric: each.value for metric, each in estimates.items()}
        row |= {name: float(own[name]) / folds for name in _PER_FOLD if name in own}
        for metric, each in estimates.items():
            row[f"{metric}_low"], row[f"{metric}_high"] = np.clip(
                each.interval(), 0, METRICS[metric].most
            ).tolist()
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def _differences(totals: dict[str, Totals]) -> pl.DataFrame:
    rows = []
    for metric, about in METRICS.items():
        estimates = {label: estimate(own, metric) for label, own in totals.items() if metric in own}
        ranked = sorted(
            (-about.better * e.value, at, label)
            for at, (label, e) in enumerate(estimates.items())
            if e.units.any()
        )
        pairs = []
        for (*_, better), (*_, worse) in combinations(ranked, 2):
            gap = estimates[better] - estimates[worse]
            pairs.append((metric, better, worse, gap.value, *gap.interval(), gap.p))
        adjusted = holm(np.array([pair[-1] for pair in pairs])).tolist()
        rows += [(*pair[:-1], p, p < LEVEL) for pair, p in zip(pairs, adjusted, strict=True)]
    schema = dict.fromkeys(["metric", "model", "against"], str) | dict.fromkeys(
        ["difference", "low", "high", "p"], float
    )
    return pl.DataFrame(rows, schema | {"real": bool}, orient="row").fill_nan(None)


def _users(totals: dict[str, Totals], data: Dataset) -> pl.DataFrame:
    tables = []
    for label, own in totals.items():
        figures = {metric: per_user(own, metric) for metric in METRICS if metric in own}
        table = pl.DataFrame({"user": data.users.values, **figures}, nan_to_null=True)
        tested = pl.any_horizontal(False, *(pl.col(metric).is_not_null() for metric in figures))
        tables.append(table.filter(tested).select(pl.lit(label).alias("model"), pl.all()))
    return pl.concat(tables, how="diagonal")


def _sections(
    folds: Folds, record: dict[str, Any], results: pl.DataFrame, differences: pl.DataFrame
) -> list[Section]:
    def table(names: list[str], headline: bool = True) -> list[list[str]]:
        names = [name for name in names if name in results]
        cells = [["Model", *(METRICS[name].label if name in METRICS else _PER_FOLD[name] for name in names)]]
        shown = results
        if headline:
            shown = results.drop_nulls(names[0])
            shown = shown.sort(names[0], descending=METRICS[names[0]].better > 0, maintain_order=True)
        for row in shown.iter_rows(named=True):
            cells.append([row["model"], *(figure(row[n], ".2f" if "seconds" in n else ".4f") for n in names)])
            if headline and row[f"{names[0]}_high"] is not None:
                # One end may have been cut off at the metric's bound.
                margin = max(abs(row[f"{names[0]}_{end}"] - row[names[0]]) for end in ("low", "high"))
                cells[-1][1] += f" ±{margin:.4f}"
        return cells

    data = folds.data
    cut = "your own test table" if folds.method == "files" else f"the split {folds.name}, seed {folds.seed}"
    about = f"{record['data']}; {(folds.fold >= 0).sum():,} tested by {cut}."
    about += f"\nA ± is a 95% interval over users. fuzzrec {record['version']}."
    sections = []
    if "ndcg" in results:
        heading = f"Lists of {record['n']}" + " among the new items" * (folds.method == "new-items")
        heading += f" (relevant: ratings of {record['relevant']:g} or more)" * (not data.implicit)
        names = [name for name, metric in METRICS.items() if metric.per == "lists"]
        sections.append(Section(heading, verdict(differences, "ndcg"), table(names), brief=True))
    if "rmse" in results:
        names = [name for name, metric in METRICS.items() if metric.per == "ratings"]
        sections.append(Section("Predicted ratings", verdict(differences, "rmse"), table(names), brief=True))
    where = f"on {counted(record['threads'], 'thread')}"
    if record["cluster"]:
        where = "on the cluster" if len(folds) == 1 else "each on one thread of a cluster's worker"
    times = f"Times are per fold, {where}."
    cells = table(["novelty", "diversity", *_PER_FOLD], headline=False)
    sections.append(Section("Variety and time" if "ndcg" in results else "Time", times, cells, brief=True))

    points = [
        results.select(
            panel=pl.lit(metric.label), series="model", y=name, low=f"{name}_low", high=f"{name}_high"
        )
        for name, metric in METRICS.items()
        if name in results
    ]
    pairs = [
        [METRICS[metric].label, model, against, with_interval(*gap), p_value(p), "yes" if real else "no"]
        for metric, model, against, *gap, p, real in differences.rows()
    ]
    header = ["Metric", "Ahead", "Behind", "Difference (95% interval)", "p", "Real"]
    return [
        Section("", about, brief=True),
        *sections,
        Section(
            "Every metric, with its 95% interval",
            "Lower is better for RMSE and MAE, and higher for the rest. Two intervals can overlap although "
            "the difference is real, since the models are tested on the same users: see the paired tests.",
            chart=Chart("metrics", pl.concat(points, how="vertical_relaxed")),
        ),
        Section(
            "Paired tests",
            "A difference is real where p, after Holm's correction for a metric's pairs, is below 0.05.",
            [header, *pairs] if pairs else (),
            folded=True,
        ),
    ]


def verdict(differences: pl.DataFrame, metric: str) -> str:
    """Whether the leader's lead is real."""
    pairs = differences.filter(metric=metric)
    if pairs.is_empty():
        return ""
    leader, second, *gap, p, _ = pairs.drop("metric").row(0)
    lead = f"{with_interval(*gap)} against {second}, p {'= ' * (p >= 0.001)}{p_value(p)}"
    close = pairs.filter(model=leader, real=False)["against"].to_list()
    label = METRICS[metric].label
    if close:
        return f"{leader} has the best {label}, but its lead over {', '.join(close)} could be chance: {lead}."
    return f"{leader} has the best {label}, and its lead is real: {lead}."
