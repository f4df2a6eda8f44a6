"""A search for a model's settings that never sees the test part."""

import math
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation import splits
from fuzzrec.evaluation.breakpoints import learned
from fuzzrec.evaluation.comparison import Comparison, Experiment, checked, evaluate, lead
from fuzzrec.evaluation.metrics import METRICS, estimate
from fuzzrec.evaluation.report import Report, Section, figure
from fuzzrec.evaluation.splits import Folds
from fuzzrec.evaluation.statistics import TIE
from fuzzrec.evaluation.systems import differing, unfitted, written
from fuzzrec.fuzzy.aggregation import AGGREGATIONS
from fuzzrec.fuzzy.distance import DISTANCES
from fuzzrec.fuzzy.partition import PARTITIONS, Partition
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed
from fuzzrec.models.popular import Popular
from fuzzrec.models.recipe import LADDERS
from fuzzrec.similarity.sets import SIMILARITIES

Grid = dict[str, list[Any]]
Changes = dict[str, Any]
"""The settings in which one trial differs from the model that the search starts from."""
Scored = list[tuple[Changes, float]]

WEIGHT = "attributes."
"""In a grid, "attributes.genres" stands for one attribute's weight."""
LEARNED = "learned"
"""Among a grid's partitions, this asks for the best one's breakpoints to be learned."""
MOST_TRIALS = 10_000

_NEIGHBORS: Grid = {
    "k": [10, 20, 40, 80, 160, 320],
    "partition": [None, *PARTITIONS],
    "shrinkage": [0, 25, 100, 400],
    "power": [1, 1.5, 2, 3],
    "distance": list(DISTANCES),
}


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Report):
    """`results` and `differences` are from the test part, as in a `Comparison`."""

    differences: pl.DataFrame
    trials: pl.DataFrame
    """The settings tried, with the metric on the `validation` data, from the best down."""
    model: Model
    """The winner, not yet fitted."""
    command: str | None
    """The command that fits it; None if a setting is a Python object."""


def tune(
    data: Any = None,
    model: str | Model = "hybrid",
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    metric: str = "ndcg",
    trials: int = 50,
    split: str | None = None,
    seed: int = 0,
    test: Any = None,
    n: int = 10,
    relevant: float | None = None,
    fixed: Iterable[str] = (),
    source: Sequence[str] = ("SOURCE",),
) -> Tuning:
    """Search settings on validation data cut from the training part, then test the winner once.

    A grid that fits within `trials` is tried whole. Otherwise one setting moves at a time, for as
    long as that helps.

    Args:
        data: A Dataset, anything that `read` takes, or the folds that `split` returned. By default,
            the bundled sample.
        model: Where the search starts: a name such as "fprs k=20", or a model.
        grid: The values to try, by setting. By default, the model's main settings, except those
            that it was given and those named in `fixed`. The partition "learned" keeps at least
            half of the trials for moving the breakpoints of the best partition, one at a time.
        metric: What to improve, such as "ndcg", "recall", "rmse" or "mae".
        trials: The most settings to try, counting the model's own.
        split: How to hold out the test part, and the validation data from the rest. `fuzzrec.split`
            lists the ways.
        seed: The same seed holds out the same ratings.
        test: Your own test ratings, in place of a split. Validation data is then each user's latest
            events if the test part is later, and else is cut at random.
        n: The length of the lists.
        relevant: The lowest rating that makes an item relevant. By default, three quarters up the scale.
        fixed: Settings that the default grid must leave alone.
        source: The words that name the data in the printed command.

    Returns:
        A report to print or `save`. Its `model` is the winner, not yet fitted, and `trials` has all
        that were tried.

    >>> tuned = tune(model="item-neighbors k=1", grid={"k": [40]})
    >>> tuned.model.k
    40
    """
    start, metric = unfitted(model), str(metric).lower().replace("-", "_")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    only = "ratings" if METRICS[metric].per == "ratings" else "lists"
    budget, (n, relevant) = splits.whole("trials", trials, 2, MOST_TRIALS), checked(n, relevant)
    outer, inner = _nested(splits.folds_of(data, split, seed, test))
    if grid is None:
        usual = _usual_grid(start, outer.data, only)
        held = {*differing(start), *fixed}
        grid = {name: values for name, values in usual.items() if name.partition(".")[0] not in held}
    if not isinstance(grid, Mapping):
        raise FuzzrecError('A grid gives the values to try by setting, as in {"k": [20, 40]}.')
    space = {name: _values(values) for name, values in grid.items()}
    if not space or not all(space.values()):
        advice = "Give values with --try KEY=A,B (grid=)."
        raise FuzzrecError(f"There is nothing to try for {start.name}. {advice}")

    def made(trial: Changes) -> Model:
        return _with(start, trial, inner.data)

    def score(candidate: Model) -> float:
        totals, _ = Experiment(inner, {"": candidate}, n, relevant, only).run()
        return estimate(totals[""], metric).value * METRICS[metric].better

    tried = _search(space, made, score, budget)
    winner = made(tried[0][0])
    systems = {f"{start.name} tuned": winner, f"{start.name} untuned": start}
    tested = evaluate(outer, systems, n=n, relevant=relevant, only=only)
    rows = [{k: written(v) for k, v in trial.items()} | {"validation": abs(value)} for trial, value in tried]
    table = pl.DataFrame(rows, dict.fromkeys(space, str) | {"validation": float})
    command = _command(winner, source)
    record = tested.record | {"metric": metric, "validation": inner.name, "trials": len(tried)}
    record["grid"] = {"grid": {name: " | ".join(map(written, values)) for name, values in space.items()}}
    sections = _sections(tested, tried, metric, inner.name, command)
    title = f"Tuning {start.name}"
    return Tuning(title, tested.results, record, sections, tested.differences, table, winner, command)


def _values(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _nested(folds: Folds) -> tuple[Folds, Folds]:
    """One test part, and validation folds cut from the rest in the same way."""
    method = folds.name
    if folds.method == "files":
        method = "latest" if folds.goal == "next" and folds[0].train.ordered else "random"
    elif folds.method == "k-fold":
        folds = replace(folds, fold=np.where(folds.fold == 0, 0, -1), method="first fold of k-fold")
    elif folds.method == "time":
        method = f"time:{(folds.fold == 0).mean():.2g}" if (folds.fold == 0).mean() < 0.5 else "time"
    return folds, splits.split(folds[0].train, method, seed=folds.seed ^ 1)


def _usual_grid(model: Model, data: Dataset, only: str) -> Grid:
    grid: Grid = {}
    if model.kind == "content":
        used = model._similarity(data.catalog).weights
        grid["similarity"] = list(SIMILARITIES)
        if only == "lists":
            grid["aggregation"] = list(AGGREGATIONS)
        if any(attribute.kind == "ranked" for attribute in used):
            grid |= {"alpha": [1.05, 1.2, 1.5, 2, 4], "membership": ["gaussian", "reciprocal", "crisp"]}
        if len(used) > 1:
            grid |= {WEIGHT + attribute.name: [0, 0.25, 1, 4] for attribute in used}
    elif model.kind == "hybrid":
        grid = {"content": [True, False]} if data.catalog.attributes else {}
        if only == "ratings":
            grid["fuzzy_weights"] = [True, False]
        else:
            grid |= {name: list(values) for name, values in LADDERS.items()} | {"links": [100, 300, 1000]}
        if data.pairs.order is None:
            grid.pop("half_life", None)
    elif not isinstance(model, Popular):
        grid = dict(_NEIGHBORS)
        if model.settings["similarity"] == "mean-weight":
            grid["partition"] = list(PARTITIONS)
    return grid


def _with(model: Model, trial: Changes, data: Dataset) -> Model:
    made = changed(model, **{name: value for name, value in trial.items() if not name.startswith(WEIGHT)})
    if weights := {name.removeprefix(WEIGHT): v for name, v in trial.items() if name.startswith(WEIGHT)}:
        similarity = made._similarity(data.catalog)
        current = made.settings.get("attributes")
        if not isinstance(current, dict):
            current = {attribute.name: attribute.weight for attribute in similarity.weights}
        pairs = (*current.items(), *weights.items())
        made = changed(made, attributes={data.catalog.attribute(name).name: weight for name, weight in pairs})
    return made


def _search(
    grid: Grid, made: Callable[[Changes], Model], score: Callable[[Model], float], budget: int
) -> Scored:
    """Trials with their scores, from the highest down. Among equals the earlier wins, and NaN is last."""
    learning = LEARNED in grid.get("partition", ())
    if learning:
        own = made({}).settings.get("partition") or "deviation-narrow"
        grid = grid | {"partition": [own if value == LEARNED else value for value in grid["partition"]]}
    for name, values in grid.items():  # Refuse a bad value before any long work.
        for value in values:
            made({name: value})
    tried: Scored = []
    known: list[tuple[dict[str, Any], float]] = []

    def attempt(trial: Changes, limit: int) -> float:
        model = made(trial)
        settings = _effective(model)
        weights, value = settings.get("attributes"), next((v for s, v in known if s == settings), None)
        blind = isinstance(weights, dict) and not any(weights.values())
        if value is None and len(tried) < limit and not blind:
            known.append((settings, value := score(model)))
            tried.append((trial, value))
            tried.sort(key=lambda pair: np.nan_to_num(-pair[1], nan=np.inf))
        return np.nan if value is None else value

    limit = max(budget // 2, 1) if learning else budget
    attempt({}, limit)
    if math.prod(map(len, grid.values())) < limit:
        for combination in product(*grid.values()):
            attempt(dict(zip(grid, combination, strict=True)), limit)
    else:
        before = None
        while before is not tried[0]:
            before = tried[0]
            for name, values in grid.items():
                for trial in [tried[0][0] | {name: value} for value in values]:
                    attempt(trial, limit)
    if learning:
        trials = [*(trial for trial, _ in tried), *({"partition": value} for value in grid["partition"])]
        best, start = next((t, found) for t in trials if (found := _effective(made(t))["partition"]))
        learned(start, lambda partition: attempt(best | {"partition": partition}, budget), budget)
    return tried


def _effective(model: Model) -> dict[str, Any]:
    """Its settings, written alike where they make the same model."""
    settings = model.settings
    if "partition" in settings:
        settings["partition"] = PARTITIONS.get(settings["partition"], settings["partition"])
        settings["distance"] = settings["partition"] and settings["distance"]
    return settings


def _command(model: Model, source: Sequence[str]) -> str | None:
    settings = differing(model)
    if not all(
        isinstance(value, str | int | float | dict | tuple | Partition | None) for value in settings.values()
    ):
        return None
    options = [word for name, value in settings.items() for word in ("--set", f"{name}={written(value)}")]
    return shlex.join(["fuzzrec", "fit", *source, "--model", model.name, *options, "-o", "tuned.fuzzrec"])


def _gain(tested: Comparison, metric: str) -> str:
    """How the tuned model fared against the untuned one, whatever the baseline did."""
    (tuned, untuned), label = tested.results["model"][:2], METRICS[metric].label
    both = pl.all_horizontal(pl.col("model", "against").is_in([tuned, untuned]))
    pair = tested.differences.filter(both, metric=metric)
    if pair.is_empty():
        return f"There is too little data to compare their {label}."
    if abs(pair["difference"][0]) < TIE:
        return f"No: tuned and untuned tie on {label}."
    if not pair["real"][0]:
        return f"Unclear: the lead of {pair['model'][0]} on {label} could be chance: {lead(pair)}."
    answer = "Yes: tuned beats untuned" if pair["model"][0] == tuned else "No: untuned beats tuned"
    return f"{answer} on {label}: {lead(pair)}."


def _sections(
    tested: Comparison, tried: Scored, metric: str, split: str, command: str | None
) -> list[Section]:
    table = [["Settings changed", METRICS[metric].label]] + [
        [", ".join(f"{name}={written(v)}" for name, v in trial.items()) or "nothing", figure(abs(value))]
        for trial, value in tried
    ]
    text = f"The best trial: {table[1][0]}." if tried[0][0] else "No trial beat the model's own settings."
    heading = f"The best of {len(tried)} trials, on validation data ({split} of the training part)"
    about, main, *rest = tested.sections
    return [
        about,
        Section(heading, table=table[:6], brief=True),
        main._replace(heading=f"On the untouched test part. {main.heading}"),
        Section("Did tuning help?", _gain(tested, metric), brief=True),
        Section("To fit it", text + (f"\n$ {command}" if command else ""), brief=True),
        *(section._replace(brief=False) for section in rest),
        Section("Every trial", table=table, folded=True),
    ]
