"""What a model file of version 1 holds, in today's forms."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Rows
from fuzzrec.data.catalog import Attribute, Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.model_file import Stored
from fuzzrec.lazy import Lazy
from fuzzrec.models.base import Model
from fuzzrec.models.goals import fit_goal
from fuzzrec.models.hybrid import Hybrid, HybridFit
from fuzzrec.rating.blend import BlendFit
from fuzzrec.rating.factors import Factors
from fuzzrec.signals import new_items, relation
from fuzzrec.signals.training import Recipe
from fuzzrec.similarity.attributes import AttributeSimilarity


def _rows(arrays: dict[str, Any], name: str) -> Rows:
    return Rows(*(arrays[f"{name}/{field}"] for field in Rows._fields))


def stored(header: dict[str, Any], arrays: dict[str, Any]) -> Stored:
    """Version 1 kept a rating for each pair, and the pairs that were only seen. Each becomes one event."""
    users, items, table = (pl.read_ipc(arrays[name].tobytes()) for name in ("users", "items", "catalog"))
    log = Events(arrays["user"], arrays["item"], arrays["rating"], time=arrays.get("time"))
    if header["implicit"]:
        # The inverse of `engagement`, so that later purchases add up. A rating from the service stays one.
        counted = (arrays["rating"] > 0.5) & (arrays["rating"] < 0.99)
        count = np.exp2(0.5 / (1 - np.where(counted, arrays["rating"], 0.75)) - 1) - 1
        stated = None if counted.all() else np.where(counted, np.nan, arrays["rating"])
        log = Events(log.user, log.item, stated, np.round(count, 9), time=log.time)
    if len((seen := _rows(arrays, "unrated")).column):
        oldest = np.full(len(seen.row), arrays.get("time", np.zeros(1)).min())
        log = log.then(Events(seen.row, seen.column, time=oldest))
    catalog = Catalog(table, tuple(Attribute(*each) for each in header["attributes"]), header["named"])
    scale = header["scale"] and Scale(*header["scale"])
    data = Dataset(Ids(users["id"]), Ids(items["id"]), log, catalog, scale, header["implicit"])
    data = replace(data, notes=tuple(header["notes"]), withdrawn=tuple(header["withdrawn"]))
    return Stored(header["kind"], header["name"], header["settings"], data, len(log))


def learned(model: Model, data: Dataset, similarity: AttributeSimilarity, arrays: dict[str, Any]) -> Any:
    """Version 1's tables, in today's signals."""
    if not isinstance(model, Hybrid):
        return _rows(arrays, "learned.nearest") if model.kind == "item-neighbors" else None
    training = model._training(data, similarity, recipe := Recipe(*arrays["learned.recipe"].tolist()))
    weights, cosines = _rows(arrays, "learned.relation"), _rows(arrays, "learned.kin")
    training.kept[relation.relate] = relation.Related(weights, cosines)
    training.kept[new_items.anchored] = _rows(arrays, "learned.young").transposed(len(data.items))
    goals = {goal: Lazy(fit_goal, training.but(goal=goal), False) for goal in ("overall", "similar")}
    names = "each_mean", "each_moment", "each_habit", "prior", "precision", "noise"
    factors = Factors(*(arrays[f"learned.{name}"] for name in names)) if "learned.noise" in arrays else None
    return HybridFit(recipe, goals, Lazy.of(BlendFit(arrays.get("learned.blend", np.empty(0)), factors)))
