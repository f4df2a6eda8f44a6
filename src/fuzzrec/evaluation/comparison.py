"""Any number of models on the same folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec import compute
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.carts import GIVEN
from fuzzrec.evaluation.charts import Chart
from fuzzrec.evaluation.experiment import RATINGS, RULED, needing_all, require_room, too_large
from fuzzrec.evaluation.experiment import Experiment as Experiment
from fuzzrec.evaluation.folds import Folds
from fuzzrec.evaluation.metrics import METRICS, Totals, estimate, least_relevant, per_user
from fuzzrec.evaluation.report import Report, Section, ends, figure, p_value, recorded, with_interval
from fuzzrec.evaluation.splits import dataset, folds_of, whole
from fuzzrec.evaluation.statistics import LEVEL, TIE, holm
from fuzzrec.evaluation.systems import Models, OtherProgram, labelled, settings_of, written
from fuzzrec.io.inference.options import number
from fuzzrec.models.base import Model
from fuzzrec.models.popular import Frequent, Popular, Trending
from fuzzrec.ranking.business import Factors, Limits
from fuzzrec.ranking.selection import Items, ListOptions, Selection, listed
from fuzzrec.text import counted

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
    predictions, lists = predictions or {}, lists or {}
    rated = only == "ratings" or bool(predictions)
    if test is None and not isinstance(data, Folds):
        require_room(data := dataset(data), ours, rated)  # Even the split of large data takes long.
    folds, left_out = folds_of(data, split, seed, test), []
    lean = too_large(folds.data) and not rated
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
        left_out = needing_all(ours) if lean else []
        ours = {label: model for label, model in ours.items() if label not in left_out}
    if lean and only is None and not folds.data.implicit:
        only, left_out = "lists", [*left_out, RATINGS]
    if predictions and (folds.data.implicit or only == "lists"):
        raise FuzzrecError("Predictions cannot be scored where only lists are tested. Give lists instead.")
    if lists and only == "ratings":
        raise FuzzrecError("Lists cannot be scored where only ratings are tested. Give predictions instead.")
    if (predictions or lists) and only == "carts":
        raise FuzzrecError("Other programs' tables cannot be scored where only carts are tested.")
    require_room(folds.data, ours, rated)
    first, taken = _First.of(folds), {*ours, *predictions, *lists}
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
        relevant=first.least_relevant if relevant is None else experiment.relevant,
        threads=1 if experiment.sends_folds else compute.thread_count(),
        cluster=compute.on_cluster(),
        models={label: settings_of(model) | picked[label] for label, model in ours.items()},
        **({"business_rules": priced.described(folds.data)} if priced else {}),
        **({"left_out": left_out} if left_out else {}),
    )
    sections = _sections(experiment, record, results, differences)
    return Comparison("Model comparison", results, record, sections, differences, _users(totals, folds.data))


class _First(NamedTuple):
    """What a report takes from the first fold, which is too large to hold while the others are judged."""

    has_clock: bool
    repeat_share: float
    least_relevant: float

    @classmethod
    def of(cls, folds: Folds) -> "_First":
        fold = folds[0]
        return cls(fold.train.has_clock, fold.repeat_share, least_relevant(fold.train))


def _baselines(folds: Folds, first: _First, only: str | None) -> list[Model]:
    at_one_date = folds.goal == "next" and folds.method != "latest" and first.has_clock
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
    """It empties `totals` as it goes, since there may be no room for both."""
    tables = []
    for label in list(totals):
        own = totals.pop(label)
        figures = {metric: per_user(own, metric) for metric in METRICS if metric in own}
        table = pl.DataFrame({"user": data.users.values, **figures}, nan_to_null=True)
        tested = pl.any_horizontal(False, *(pl.col(metric).is_not_null() for metric in figures))
        tables.append(table.filter(tested).select(pl.lit(label).alias("model"), pl.all()))
    return pl.concat(tables, how="diagonal")


def _sections(
    experiment: Experiment, record: dict[str, Any], results: pl.DataFrame, differences: pl.DataFrame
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

    folds = experiment.folds
    cut = "your own test table" if folds.method == "files" else f"the split {folds.name}, seed {folds.seed}"
    about = f"{record['data']}; {folds.tested:,} events tested by {cut}."
    about += f' Lists have the goal "{record["goal"]}".' * (record["goal"] in ("next", "overall"))
    about += f"\nIntervals are over users. fuzzrec {record['version']}."
    if "left_out" in record:
        about += f"\nLeft out, for lack of --memory to hold all the events: {', '.join(record['left_out'])}."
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
        where = "each on one thread of a cluster's worker" if experiment.sends_folds else "on the cluster"
    times = f"Times are per fold, {where}."
    times += " Those of lists are summed over partitions." * (not folds.data.in_one_piece)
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
