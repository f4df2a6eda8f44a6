"""Any number of models on the same folds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from fuzzrec import compute
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.carts import GIVEN, Carts
from fuzzrec.evaluation.charts import Chart
from fuzzrec.evaluation.metrics import METRICS, Evaluator, Totals, estimate, least_relevant, per_user
from fuzzrec.evaluation.report import Report, Section, ends, figure, p_value, recorded, with_interval
from fuzzrec.evaluation.splits import WHOLE_BASKETS, Fold, Folds, folds_of, whole
from fuzzrec.evaluation.statistics import LEVEL, TIE, holm
from fuzzrec.evaluation.systems import (
    Models,
    OtherProgram,
    Outcome,
    Variants,
    labelled,
    run_model,
    run_on_carts,
    settings_of,
    written,
)
from fuzzrec.io.inference.options import number
from fuzzrec.models.base import Model
from fuzzrec.models.popular import Frequent, Popular, Trending
from fuzzrec.ranking.business import Factors, Limits
from fuzzrec.ranking.selection import Items, ListOptions, Selection, listed
from fuzzrec.text import counted

TASKS = ("lists", "ratings", "carts")
RULED = " with business rules"
LONGEST_LIST = 1000
FEW_USERS = 30
"""Below this, Student's intervals are a poor guide for figures as skewed as these."""
_COUNTS = {"lists": "list_users", "lists with repeats": "users_with_repeats", "ratings": "rating_users"}
_PER_FOLD = {
    "catalog_coverage": "Catalog coverage",
    "fit_seconds": "Fit (s)",
    "list_seconds": "Lists (s)",
    "predict_seconds": "Predict (s)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """`results` has a row per model: each metric and its `_low` and `_high`, the times and the users."""

    differences: pl.DataFrame
    """For each metric and pair of models, the better first: `difference`, `low`, `high`, `p` and `real`."""
    per_user: pl.DataFrame
    """Each model's figures for each user."""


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

    def __call__(self, number: int) -> dict[str, Outcome]:
        fold, outcomes = self.folds[number], dict[str, Outcome]()
        if self.only == "carts":
            carts = Carts.of(fold, self.relevant, self.folds.seed)
            for label, each in self.systems.items():
                if isinstance(each, Model):
                    outcomes |= run_on_carts(each, fold, carts, self.n, self._variants(label))
            return outcomes
        evaluator = Evaluator(fold, self.n, self.relevant, self.folds.method == "new-items")
        ratings, lists = self.only != "lists" and not self.folds.data.implicit, self.only != "ratings"
        for label, each in self.systems.items():
            if isinstance(each, Model):
                rated = ratings and label not in self.unrated
                outcomes |= run_model(each, evaluator, self.folds.goal, rated, lists, self._variants(label))
            else:
                outcomes[label] = each.run(label, number, evaluator, ratings, lists), {}
        return outcomes

    def _variants(self, label: str) -> Variants:
        return {label: ListOptions()} | ({label + RULED: self.rules[label]} if label in self.rules else {})

    def run(self) -> tuple[dict[str, Totals], dict[str, dict[str, list[float]]]]:
        """Each system's totals over all folds, and the settings that it chose for itself in each fold."""
        folds = range(len(self.folds))
        summed: dict[str, Totals] = {each: {} for label in self.systems for each in self._variants(label)}
        chosen: dict[str, dict[str, list[float]]] = {label: defaultdict(list) for label in summed}
        # On one machine folds take turns, so that a model's times are its own, with every thread.
        for outcome in compute.run(self, folds, "Evaluating") if compute.on_cluster() else map(self, folds):
            for label, (totals, settings) in outcome.items():
                summed[label] |= {name: summed[label].get(name, 0) + part for name, part in totals.items()}
                for name, value in settings.items():
                    chosen[label][name].append(value)
        if not any(_COUNTS.keys() & totals.keys() for totals in summed.values()):
            raise FuzzrecError("No test rating is high enough to be relevant. Lower --relevant.")
        return summed, chosen


def evaluate(
    data: Any = None,
    models: Models | None = None,
    *,
    split: str | None = None,
    seed: int = 0,
    test: Any = None,
    n: int = 10,
    relevant: float | None = None,
    only: str | None = None,
    predictions: Mapping[str, Any] | None = None,
    lists: Mapping[str, Any] | None = None,
    cap: Limits | None = None,
    boost: Factors | None = None,
    pin: Items | None = None,
) -> Comparison:
    """Compare models with each other and with the baselines that apply: popular, trending and frequent.

    Args:
        data: A Dataset, anything that `read` takes, or the folds that `split` returned. By default,
            the bundled sample.
        models: Names such as "fprs k=20", models, or a dict of either by label. By default, one of
            each kind. Each is fitted afresh on the training part.
        split: How to hold ratings out, such as "k-fold:5" or "latest:1". `fuzzrec.split` lists the ways.
        seed: The same seed holds out the same ratings.
        test: Your own test ratings, in place of a split. All of `data` is then for training.
        n: The length of the lists.
        relevant: The lowest rating that makes an item relevant. By default, three quarters up the scale.
        only: "lists" or "ratings", to skip the other. "carts" instead gives three items of each test
            basket, and judges lists by the rest.
        predictions: Other programs' tables of user, item and prediction, by label.
        lists: Other programs' tables of user, item and rank or score, by label. With several folds, a
            table is a list of tables, or a path with `{fold}` in it.
        cap, boost, pin: Business rules to price, as for `recommend`. Each of `models`, by default only
            the hybrid, is judged with them and without.

    Returns:
        A report to print or `save`, with the tables `results`, `differences` and `per_user`.

    >>> report = evaluate(models="item-neighbors", only="lists")
    >>> report.differences.filter(metric="ndcg").select("model", "against", "real").row(0)
    ('item-neighbors', 'popular', True)
    """
    ours = {} if models is None else labelled(models)
    if not all(isinstance(tables, Mapping | None) for tables in (predictions, lists)):
        raise FuzzrecError('Give each table a label, as in predictions={"theirs": table}.')
    folds, predictions, lists = folds_of(data, split, seed, test), predictions or {}, lists or {}
    rules = ListOptions(cap=cap, boost=boost, pin=None if pin is None else list(listed(pin)))
    if (priced := Selection.of(folds.data, 1, rules).rules) and only == "ratings":
        raise FuzzrecError(
            "Business rules change lists, so they cannot be priced where only ratings are tested."
        )
    if models is None and priced:
        ours = labelled("hybrid")
    elif models is None and not (predictions or lists):
        described = any(attribute.weight for attribute in folds.data.catalog.attributes)
        ours = labelled(["hybrid", "item-neighbors", "user-neighbors", *["content"] * described])
    if predictions and (folds.data.implicit or only == "lists"):
        raise FuzzrecError("Predictions cannot be scored where only lists are tested. Give lists instead.")
    if lists and only == "ratings":
        raise FuzzrecError("Lists cannot be scored where only ratings are tested. Give predictions instead.")
    if (predictions or lists) and only == "carts":
        raise FuzzrecError("Other programs' tables cannot be scored where only carts are tested.")
    first, taken = folds[0], {*ours, *predictions, *lists}
    baselines = {
        baseline.kind + " baseline" * (baseline.kind in taken): baseline
        for baseline in _baselines(folds, first, only)
        if not any(model.kind == baseline.kind for model in ours.values())
    }
    ruled = dict.fromkeys(ours, rules) if priced else {}
    ours |= baselines
    systems: dict[str, Model | OtherProgram] = dict(ours)
    for label in {**predictions, **lists}:
        if label in ours:
            raise FuzzrecError(f"Two systems are called {label!r}. Give the table another label.")
        systems[label] = OtherProgram.read(label, predictions.get(label), lists.get(label), folds)
    unrated = [label for label, baseline in baselines.items() if baseline.kind != Popular.kind]
    experiment = Experiment(folds, systems, *checked(n, relevant), only, unrated, ruled)
    totals, chosen = experiment.run()
    results, differences = _results(totals, len(folds)), _differences(totals)
    picked = {label: {k: f"{written(v)} (chosen)" for k, v in chosen[label].items()} for label in ours}
    record = recorded(
        folds.data,
        folds.seed,
        split=folds.name,
        goal={"carts": "cart", "ratings": None}.get(str(only), folds.goal),
        n=experiment.n,
        repeats=first.repeat_share,
        relevant=least_relevant(first.train) if relevant is None else experiment.relevant,
        threads=1 if compute.on_cluster() and len(folds) > 1 else compute.thread_count(),
        cluster=compute.on_cluster(),
        models={label: settings_of(model) | picked[label] for label, model in ours.items()},
        **({"business_rules": priced.described(folds.data)} if priced else {}),
    )
    sections = _sections(folds, record, results, differences)
    return Comparison("Model comparison", results, record, sections, differences, _users(totals, folds.data))


def _baselines(folds: Folds, first: Fold, only: str | None) -> list[Model]:
    at_one_date = folds.goal == "next" and folds.method != "latest" and first.train.has_clock
    trending = at_one_date and only != "ratings"
    frequent = folds.data.repeats and first.repeat_share > 0 and only != "carts"
    return [Popular(), *[Trending()] * trending, *[Frequent()] * frequent]


def checked(n: int, relevant: float | None) -> tuple[int, float | None]:
    return whole("n", n, 1, LONGEST_LIST), None if relevant is None else number("--relevant", relevant)


def _results(totals: dict[str, Totals], folds: int) -> pl.DataFrame:
    rows = []
    for label, own in totals.items():
        estimates = {metric: estimate(own, metric) for metric in METRICS if metric in own}
        row = {"model": label} | {metric: each.value for metric, each in estimates.items()}
        row |= {name: float(own[name]) / folds for name in _PER_FOLD if name in own}
        for metric, each in estimates.items():
            low, high = np.clip(each.interval(), 0, METRICS[metric].most).tolist()
            row |= {f"{metric}_low": low, f"{metric}_high": high}
        row |= {name: int(np.count_nonzero(own[per])) for per, name in _COUNTS.items() if per in own}
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def _differences(totals: dict[str, Totals]) -> pl.DataFrame:
    rows = []
    for metric, about in METRICS.items():
        estimates = {label: estimate(own, metric) for label, own in totals.items() if metric in own}
        tested = [label for label, each in estimates.items() if each.units.any()]
        ranked = sorted(tested, key=lambda label: -about.better * estimates[label].value)
        pairs = []
        for better, worse in combinations(ranked, 2):
            gap = estimates[better] - estimates[worse]
            low, high = np.clip(gap.interval(), -about.most, about.most).tolist()
            pairs.append((metric, better, worse, gap.value, low, high, gap.p))
        adjusted = holm(np.array([pair[-1] for pair in pairs])).tolist()
        rows += [(*pair[:-1], p, p < LEVEL) for pair, p in zip(pairs, adjusted, strict=True)]
    schema = {"metric": str, "model": str, "against": str, "difference": float, "low": float, "high": float}
    return pl.DataFrame(rows, schema | {"p": float, "real": bool}, orient="row").fill_nan(None)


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
    def table(names: list[str], rows: pl.DataFrame) -> list[list[str]]:
        forms = {name: ".2f" if "seconds" in name else ".4f" for name in names if name in results}
        header = ["Model", *(METRICS[name].label if name in METRICS else _PER_FOLD[name] for name in forms)]
        body = [[row["model"], *(figure(row[k], forms[k]) for k in forms)] for row in rows.to_dicts()]
        return [header, *body]

    def ranking(heading: str, metric: str) -> Section:
        """The models from the best down by `metric`, with the other metrics of its kind."""
        per, better = METRICS[metric].per, METRICS[metric].better
        rows = results.drop_nulls(metric).sort(metric, descending=better > 0, maintain_order=True)
        cells = table([name for name in METRICS if METRICS[name].per == per], rows)
        intervals = (ends(low, high, ".4f") for low, high in rows[f"{metric}_low", f"{metric}_high"].rows())
        for row, interval in zip(cells, ["95% interval", *intervals], strict=True):
            row.insert(2, interval)
        users = rows[_COUNTS[per]][0]
        text = f"Tested on only {counted(users, 'user')}: too little data to rely on.\n" * (users < FEW_USERS)
        text += verdict(differences, metric)
        return Section(f"{heading}, for {counted(users, 'user')}", text, cells, brief=True)

    cut = "your own test table" if folds.method == "files" else f"the split {folds.name}, seed {folds.seed}"
    about = f"{record['data']}; {(folds.fold >= 0).sum():,} events tested by {cut}."
    about += f' Lists have the goal "{record["goal"]}".' * (record["goal"] in ("next", "overall"))
    about += f"\nIntervals are over users. fuzzrec {record['version']}."
    sections = [Section("", about, brief=True)]
    if record["goal"] == "cart":
        sections.append(
            ranking(f"Lists of {record['n']} for the rest of a cart, given {GIVEN} items", "ndcg")
        )
    elif "ndcg" in results:
        heading = f"Lists of {record['n']}" + " among the new items" * (folds.method == "new-items")
        heading += f" (relevant: ratings of {record['relevant']:g} or more)" * (not folds.data.implicit)
        sections.append(ranking(heading + ", new to the user" * bool(record["repeats"]), "ndcg"))
    if "ndcg_with_repeats" in results:
        section = ranking(f"Lists of {record['n']} that allow repeats", "ndcg_with_repeats")
        share = f"{record['repeats']:.0%} of the test events repeat an item that the user had in training."
        sections.append(section._replace(text=f"{share}\n{section.text}"))
    if "business_rules" in record:
        text = "\n".join([f"{'; '.join(record['business_rules'])}.", *_prices(results, differences)])
        sections.append(Section("What the business rules cost", text, brief=True))
    if "rmse" in results:
        sections.append(ranking("Predicted ratings", "rmse"))
    where = f"on {counted(record['threads'], 'thread')}"
    if record["cluster"]:
        where = "on the cluster" if len(folds) == 1 else "each on one thread of a cluster's worker"
    times = f"Times are per fold, {where}."
    cells = table(["novelty", "diversity", *_PER_FOLD], results)
    sections.append(Section("Variety and time" if "novelty" in results else "Time", times, cells, brief=True))

    points = [_points(results, name) for name in METRICS if name in results]
    pairs = [
        [METRICS[metric].label, model, against, with_interval(*gap), p_value(p), "yes" if real else "no"]
        for metric, model, against, *gap, p, real in differences.rows()
    ]
    header = ["Metric", "Model", "Against", "Model minus against (95% interval)", "p", "Real"]
    overlap = (
        "Lower is better for RMSE and MAE, and higher for the rest. Two intervals can overlap although "
        "the difference is real, since the models are tested on the same users: see the paired tests."
    )
    rule = "A difference is real where p, after Holm's correction for a metric's pairs, is below 0.05."
    chart = Chart("metrics", pl.concat(points, how="vertical_relaxed"))
    sections.append(Section("Every metric, with its 95% interval", overlap, chart=chart))
    return [*sections, Section("Paired tests", rule, [header, *pairs] if pairs else (), folded=True)]


def _prices(results: pl.DataFrame, differences: pl.DataFrame) -> Iterator[str]:
    """A sentence for each model and kind of list, on how the business rules change its nDCG."""
    for metric, better, worse, *gap, _, real in differences.rows():
        if metric.startswith("ndcg") and (better == worse + RULED or worse == better + RULED):
            model, sign = (worse, 1) if better == worse + RULED else (better, -1)
            change, low, high = (None if each is None else sign * each + 0 for each in gap)
            plain = results.filter(model=model)[metric][0]
            share = f", or {change / plain:+.1%}" if plain else ""
            amount = with_interval(change, *(low, high)[::sign]) + share
            doubt = "" if real else ", which could be chance"
            yield f"They change the {METRICS[metric].label} of {model} by {amount}{doubt}."


def _points(results: pl.DataFrame, metric: str) -> pl.DataFrame:
    """One panel of the chart: each model's figure with its interval."""
    table = results.select(series="model", y=metric, low=f"{metric}_low", high=f"{metric}_high")
    return table.with_columns(panel=pl.lit(METRICS[metric].label))


def verdict(differences: pl.DataFrame, metric: str) -> str:
    """Which model is best, if one is. Only a real lead over every other makes it so."""
    pairs, label = differences.filter(metric=metric), METRICS[metric].label
    if pairs.is_empty():
        return ""
    leads = pairs.filter(model=(leader := pairs["model"][0]))
    if tied := leads.filter(pl.col("difference").abs() < TIE)["against"].to_list():
        return f"{', '.join([leader, *tied[:-1]])} and {tied[-1]} have the same {label}: they tie."
    if len(close := leads.filter(real=False)):
        doubt = f"The lead of {leader} over {', '.join(close['against'])} could be chance"
        return f"No clear winner on {label}. {doubt}: {lead(close)}."
    return f"{leader} has the best {label}, and its lead is real: {lead(leads)}."


def lead(differences: pl.DataFrame) -> str:
    """The first of these differences in words."""
    against, *gap, p = differences.select("against", "difference", "low", "high", "p").row(0)
    return f"{with_interval(*gap)} against {against}, Holm-corrected p {'= ' * (p >= 0.001)}{p_value(p)}"
