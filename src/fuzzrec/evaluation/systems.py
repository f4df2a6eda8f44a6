"""The systems in a comparison: fuzzrec's models, which are fitted here, and other programs' saved results."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows, places
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import Partitioned
from fuzzrec.errors import FuzzrecError, by_key
from fuzzrec.evaluation.carts import Carts
from fuzzrec.evaluation.evaluator import Evaluator
from fuzzrec.evaluation.folds import Fold, Folds, seen
from fuzzrec.evaluation.metrics import Totals, by_user, timed
from fuzzrec.fuzzy.partition import Partition
from fuzzrec.io.reading import read_lists, read_predictions
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed, trained
from fuzzrec.models.fitted import Fitted
from fuzzrec.ranking.batches import People
from fuzzrec.ranking.query import Person, Query
from fuzzrec.ranking.selection import ListOptions, Selection

Models = str | Model | Iterable[str | Model] | Mapping[str, str | Model]
"""Names, perhaps with settings as in "fprs k=20"; models; or either under labels of your own."""
Outcome = tuple[Totals, dict[str, float]]
"""A system's totals on one fold, and the settings that it chose for itself."""
Variants = Mapping[str, ListOptions]
"""By label, the business rules of each set of lists that one fitted model is to make."""


def unfitted(model: str | Model) -> Model:
    if isinstance(model, Model):
        return changed(model)
    if not isinstance(model, str):
        raise FuzzrecError(
            f"A model is a name or an object such as Hybrid(), not {model!r}. To score another library, "
            "run it on fuzzrec.split(data), and give evaluate its predictions= or lists=."
        )
    name, *settings = model.split() or [""]
    if not all("=" in setting for setting in settings):
        raise FuzzrecError(f'Write a model as its name and any settings, like "fprs k=20", not {model!r}.')
    return presets.model(name, **by_key(repr(model), (setting.partition("=")[::2] for setting in settings)))


def differing(model: Model) -> dict[str, Any]:
    """The settings that the model's name does not imply."""
    usual = presets.model(model.name if model.name in presets.PRESETS else model.kind).settings
    return {name: value for name, value in model.settings.items() if value != usual.get(name)}


def written(value: Any) -> str:
    """A setting as it is typed on the command line, or in short if it cannot be typed.

    >>> written({"genres": 2.0, "cast": 0.5}), written(None), written((1.0, -0.25))
    ('genres:2,cast:0.5', 'none', '1,-0.25')
    >>> written(Partition([(-4, -1), 0, (1, 4)], over="deviation"))
    'deviation(-4..-1,0,1..4)'
    """
    if isinstance(value, Partition):
        return f"{value.over}({','.join(written(core).replace(',', '..') for core in value.cores)})"
    if isinstance(value, Mapping):
        return ",".join(f"{name}:{written(weight)}" for name, weight in value.items())
    if isinstance(value, tuple | list):
        return ",".join(map(written, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool | None) else str(getattr(value, "__name__", value))


def settings_of(model: Model) -> dict[str, str]:
    return {"model": model.name} | {name: written(value) for name, value in model.settings.items()}


def labelled(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return {str(label): unfitted(model) for label, model in models.items()}
    found: dict[str, Model] = {}
    several = [models] if isinstance(models, str) or not isinstance(models, Iterable) else models
    for model in map(unfitted, several):
        label = " ".join([model.name, *(f"{name}={written(v)}" for name, v in differing(model).items())])
        if label in found and found[label].settings != model.settings:  # Two functions of one name.
            label += f" ({len(found) + 1})"
        found[label] = model
    return found


def run_model(
    model: Model, evaluator: Evaluator, goal: str, ratings: bool, lists: bool, variants: Variants
) -> dict[str, Outcome]:
    """Fit a copy of the model on the training part, once, and judge each variant of its lists."""
    fitting: Totals = {}
    train, test = evaluator.train, evaluator.test
    model = _fitted(model, train, goal if lists else None, fitting)
    offered = None if evaluator.candidates is None else train.items.take(evaluator.candidates)
    outcomes = {}
    for label, rules in variants.items():
        totals = dict(fitting)
        for repeats, users in evaluator.listed_users.items() if lists else ():
            options = rules | ListOptions(among=offered, allow_seen=repeats)
            with timed(totals, "list_seconds"):
                lister = Recommender.of(model, goal, evaluator.n, options).for_users
                lister(users[:32])
            judged = evaluator.lists(lister, repeats)
            totals |= judged | {"list_seconds": totals["list_seconds"] + judged["list_seconds"]}
        if ratings and not rules:
            with timed(totals, "predict_seconds"):
                predictions = _predictions(model, test)
            totals |= evaluator.ratings(*predictions)
        outcomes[label] = totals, model.chosen
    return outcomes


def run_on_carts(
    model: Model, fold: Fold, carts: Partitioned[Carts], n: int, variants: Variants
) -> dict[str, Outcome]:
    fitting: Totals = {}
    model, outcomes = _fitted(model, fold.train, "cart", fitting), {}
    for label, rules in variants.items():
        with timed(totals := dict(fitting), "list_seconds"):
            lister = Recommender.of(model, "cart", n, rules).for_carts
            lister(np.zeros((1, 1), int))
        judged = by_user(
            len(fold.train.users), carts.each(partial(Carts.judged, lister=lister, n=n), "Judging")
        )
        totals |= judged | {"list_seconds": totals["list_seconds"] + judged["list_seconds"]}
        outcomes[label] = totals, model.chosen
    return outcomes


@dataclass(frozen=True, eq=False)
class Recommender:
    """A model's lists for one goal, by position.

    Ask for a few before any threads or workers do, or each of them would derive what the signals put off.
    """

    fitted: Fitted
    goal: str
    selection: Selection

    @classmethod
    def of(cls, model: Model, goal: str, n: int, options: ListOptions) -> "Recommender":
        fitted = replace(model.fitted, learned=None, rankers={goal: model.fitted.ranker(goal)})
        return cls(fitted, goal, fitted.selection(n, options))

    def for_users(self, users: Ints) -> Rows:
        """What `recommend_all` gives."""
        return self._rows(self.fitted.known.everyone, users)

    def for_carts(self, carts: Ints) -> Rows:
        """What `recommend(cart=...)` gives for each row of items."""
        query = Query.of_people(self.fitted.known.data, [Person(cart=cart) for cart in carts.tolist()])
        return self._rows(query, np.arange(query.height))

    def _rows(self, people: People, rows: Ints) -> Rows:
        numbers = pl.Series("row", np.arange(len(rows)))
        tables = self.fitted.tables(self.goal, people, rows, numbers, self.selection, False)
        row, item = pl.concat(table.select("row", "item") for table in tables)
        sizes = np.bincount(row.to_numpy(), minlength=len(rows))
        return Rows.of_sizes(sizes, self.fitted.known.data.items.find_all(item), np.ones(len(item)))


def _fitted(model: Model, train: Dataset, goal: str | None, totals: Totals) -> Model:
    """A fitted copy. A goal's rules wait until they are asked for, but their time is that of the fit."""
    # A copy of the data has none of the indexes that an earlier model paid for.
    train = replace(train) if train.on_disk else train.with_events(slice(None))
    with timed(totals, "fit_seconds"):
        model = trained(model, train)
        if goal:
            model.fitted.ranker(goal)
    return model


def _predictions(model: Model, test: Dataset) -> tuple[Floats, Bools]:
    users, row = np.unique(test.pairs.user, return_inverse=True)
    table = model.fitted.predictions(model.fitted.known.everyone.take(users), row, test.pairs.item)
    return table["prediction"].to_numpy(), (table["source"] == model.name).to_numpy()


@dataclass(frozen=True)
class OtherProgram:
    """Another program's predictions, lists or both: a table per fold, by position."""

    predictions: list[pl.DataFrame]
    lists: list[pl.DataFrame]

    @classmethod
    def read(cls, label: str, predictions: Any, lists: Any, folds: Folds) -> "OtherProgram":
        def tables(given: Any, reader: Any, shareable: bool) -> list[pl.DataFrame]:
            if isinstance(given, str | os.PathLike) and "{fold}" in str(given):
                given = [str(given).replace("{fold}", str(fold + 1)) for fold in range(len(folds))]
            sources = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
            if len(sources) not in (0, len(folds), int(shareable)):
                raise FuzzrecError(
                    f"{label!r} needs a table for each of the {len(folds)} folds. "
                    "Put {fold} in the file's name, or give a list."
                )
            found = [_by_position(label, reader(source), folds.data) for source in sources]
            return found * len(folds) if len(found) == 1 else found

        # A pair is tested in one fold only, so one table can hold every fold's predictions.
        return cls(tables(predictions, read_predictions, True), tables(lists, read_lists, False))

    def run(self, label: str, fold: int, evaluator: Evaluator, ratings: bool, lists: bool) -> Totals:
        totals: Totals = {}
        if ratings and self.predictions:
            asked = pl.DataFrame({"user": evaluator.test.pairs.user, "item": evaluator.test.pairs.item}).cast(
                pl.Int32
            )
            made = self.predictions[fold].unique(["user", "item"], keep="last")
            given = asked.join(made, ["user", "item"], "left", maintain_order="left")["prediction"].to_numpy()
            if not (covered := ~np.isnan(given)).any():
                raise FuzzrecError(f"{label!r} predicts no test rating. Was it run on this split and seed?")
            fallback, _ = _predictions(evaluator.baseline, evaluator.test)
            totals |= evaluator.ratings(np.where(covered, given, fallback), covered)
        for repeats in evaluator.listed_users if lists and self.lists else ():
            table = self.lists[fold]
            # Our models may not list what was seen or is not on offer, so these cost no place either.
            if evaluator.candidates is not None:
                table = table.filter(np.isin(table["item"], evaluator.candidates))
            lister = partial(_top, table, None if repeats else evaluator.train, evaluator.n)
            totals |= evaluator.lists(lister, repeats)
            del totals["list_seconds"]
        return totals


def _top(lists: pl.DataFrame, train: Dataset | None, n: int, users: Ints) -> Rows:
    """These users' first n items, less any that they had in `train`."""
    own = lists.filter(pl.col("user").is_in(pl.Series(users, dtype=pl.Int32).implode())).sort("user", "rank")
    row, item = np.searchsorted(users, own["user"].to_numpy()), own["item"].to_numpy()
    if train is not None:
        new = ~seen(train.log_of(users), row, item)
        row, item = row[new], item[new]
    top = places(row) < n
    return Rows.of_sizes(np.bincount(row[top], minlength=len(users)), item[top], np.ones(top.sum()))


def _by_position(label: str, table: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    user, item = data.users.find_all(table["user"]), data.items.find_all(table["item"])
    for name, found in (("user", user), ("item", item)):
        if not (found >= 0).any():
            raise FuzzrecError(
                f"No {name} id in the table of {label!r} is in the data. Keep the original ids."
            )
    return table.with_columns(user=user, item=item)
