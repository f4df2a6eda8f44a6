"""A model from its file, whichever release wrote it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from fuzzrec.arrays import Rows
from fuzzrec.data.catalog import Attribute, Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.disk import DiskEvents, Segment
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.data.origin import Export
from fuzzrec.data.totals import Span, Tally
from fuzzrec.errors import FuzzrecError
from fuzzrec.forks import refuse_if_forked
from fuzzrec.fuzzy.partition import Partition
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io import model_file
from fuzzrec.io.model_file import Stored
from fuzzrec.lazy import Lazy
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.copies import assembled, changed
from fuzzrec.models.goals import GoalFit, fit_goal
from fuzzrec.models.hybrid import Hybrid, HybridFit
from fuzzrec.ranking.promotion import Promotion
from fuzzrec.ranking.signal import Signal
from fuzzrec.rating.blend import BlendFit
from fuzzrec.rating.factors import Factors
from fuzzrec.signals import new_items, relation
from fuzzrec.signals.repeat import HabitsAt
from fuzzrec.signals.timeline import Recent
from fuzzrec.signals.training import Appeal, Recipe
from fuzzrec.similarity.attributes import AttributeSimilarity

_DATA: tuple[type, ...] = Stored, Dataset, Export, Events, Ids, Catalog, Attribute, Scale, Partition
_DATA += DiskEvents, Segment, Span, Tally
_LEARNED: tuple[type, ...] = (
    Rows,
    HybridFit,
    GoalFit,
    RuleBase,
    Promotion,
    Recent,
    HabitsAt,
    Recipe,
    Appeal,
    BlendFit,
    Factors,
)
_BEFORE_THE_SETTING = {
    "user-neighbors": {"comparisons": None},
    "item-neighbors": {"comparisons": None},
    "content": {"longest": None},
}
"""What a model did whose file is older than a setting."""


def load(path: str | PathLike[str]) -> Model:
    """A fitted model that `save` wrote, in this release or an earlier one.

    Args:
        path: The model file. A damaged or foreign one is refused.

    >>> import fuzzrec, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fuzzrec.Popular().fit(fuzzrec.read()).save(f"{folder}/films.fuzzrec")
    ...     fuzzrec.load(f"{folder}/films.fuzzrec").name
    'popular'
    """
    refuse_if_forked()
    types: dict[str, Any] = {each.__name__: each for each in _DATA + _LEARNED + tuple(_subclasses(Signal))}
    try:
        version, arrays, _ = contents = model_file.read(path)
        types |= {"Dataset": _dataset_2} if version == 2 else {}
        header = json.loads(arrays["header"].tobytes())
        unpacked = partial(model_file.unpacked, contents=contents, types=types)
        stored = _stored_1(header, arrays) if version == 1 else unpacked(header["model"])
        settings = _BEFORE_THE_SETTING.get(stored.kind, {}) | stored.settings
        model = changed(presets.model(stored.kind, **settings), stored.name)
        training = _training(stored)
        similarity = model._similarity(stored.data.catalog)
        if version == 1:
            learned = _learned_1(model, training, similarity, arrays)
        else:
            learned = unpacked(header["learned"], similarity=similarity)
        if isinstance(model, Hybrid) and learned.blend is None:
            learned = learned._replace(blend=Lazy(model._learn_blend_late, training, similarity))
    except FuzzrecError:
        raise
    except (KeyError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise FuzzrecError(f"{path} is not a model that fuzzrec wrote: {error!r}.") from error
    return assembled(model, training, stored.data, similarity, learned)


def _training(stored: Stored) -> Dataset:
    """The data as it was before any update."""
    data = stored.data
    if stored.trained_on == len(data.held):
        return data
    return replace(data, held=stored.training or data.log.take(slice(stored.trained_on)))


def _dataset_2(log: Events, **others: Any) -> Dataset:
    return Dataset(held=log, **others)


def _subclasses(cls: type) -> Iterator[type]:
    yield cls
    subclasses: list[type] = cls.__subclasses__()
    for each in subclasses:
        yield from _subclasses(each)


def _rows(arrays: dict[str, Any], name: str) -> Rows:
    return Rows(*(arrays[f"{name}/{field}"] for field in Rows._fields))


def _stored_1(header: dict[str, Any], arrays: dict[str, Any]) -> Stored:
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


def _learned_1(model: Model, data: Dataset, similarity: AttributeSimilarity, arrays: dict[str, Any]) -> Any:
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
