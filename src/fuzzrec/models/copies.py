"""Copies of a model with other settings, more events or more items. A model itself never changes."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from fuzzrec.arrays import Ints
from fuzzrec.compute import require_memory
from fuzzrec.data.catalog import Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.models.fitted import Fitted, Known
from fuzzrec.similarity.attributes import AttributeSimilarity

if TYPE_CHECKING:
    from fuzzrec.models.base import Model

Made = TypeVar("Made", bound="Model")


def changed(model: Made, name: str | None = None, fitted: Fitted | None = None, /, **settings: Any) -> Made:
    """A copy with these settings in place of its own. It is unfitted unless it is given its fit."""
    made = replace(model, **settings)
    vars(made).update({"_name": name or model.name} | ({"_fitted": fitted} if fitted else {}))
    return made


def assembled(
    model: Made, training: Dataset, data: Dataset, similarity: AttributeSimilarity, learned: Any
) -> Made:
    """A fitted copy, from what was learned on `training`, that answers for the users in `data`."""
    parts = model._assemble(training, similarity, learned)
    return changed(
        model, None, Fitted(model.name, training, learned, Known(data, similarity), *parts, data.withdrawn)
    )


def trained(model: Made, data: Dataset) -> Made:
    """A fitted copy, in which each goal's rules wait until a question needs them."""
    if data.on_disk and not model.by_partitions:
        data = replace(data, held=data.log)
    if not data.on_disk:
        require_memory(120 * len(data), f"Fitting {len(data):,} ratings")
    similarity = model._similarity(data.catalog)
    return assembled(model, data, data, similarity, model._learn(data, similarity))


def revised(model: Made, data: Dataset, described: Ints | None = None) -> Made:
    """A copy for data that has more events, users or items than the model's, or items `described` anew."""
    training, learned, similarity = model.fitted.training, model.fitted.learned, model.fitted.known.similarity
    items = np.arange(len(training.items), len(data.items))
    training = data if training.held is data.held else replace(data, held=training.held)
    if len(items := items if described is None else np.union1d(items, described)):
        similarity = model._similarity(data.catalog)
        learned = model._with_items(learned, training, similarity, items)
    return assembled(model, training, data, similarity, learned)


def with_items(model: Made, table: pl.DataFrame) -> Made:
    """A copy that also knows these catalog rows, with no refit."""
    data = model.data.with_items(table)
    return revised(model, data, data.items.find_all(table["item"]))


def with_catalog(model: Made, catalog: Catalog) -> Made:
    """A copy whose filters and business rules see another catalog of the same items. No score changes.

    It shares every table that the model has derived, so it costs next to nothing.
    """
    known = copy(model.fitted.known)
    vars(known)["data"] = data = copy(known.data)
    vars(data)["catalog"] = catalog
    return changed(model, None, replace(model.fitted, known=known))
