"""A model from its file, whichever release wrote it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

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
from fuzzrec.models import presets, version_1
from fuzzrec.models.base import Model
from fuzzrec.models.copies import assembled, changed
from fuzzrec.models.goals import GoalFit
from fuzzrec.models.hybrid import Hybrid, HybridFit
from fuzzrec.ranking.promotion import Promotion
from fuzzrec.ranking.signal import Signal
from fuzzrec.rating.blend import BlendFit
from fuzzrec.rating.factors import Factors
from fuzzrec.signals.repeat import HabitsAt
from fuzzrec.signals.timeline import Recent
from fuzzrec.signals.training import Appeal, Recipe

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
        stored = version_1.stored(header, arrays) if version == 1 else unpacked(header["model"])
        settings = _BEFORE_THE_SETTING.get(stored.kind, {}) | stored.settings
        model = changed(presets.model(stored.kind, **settings), stored.name)
        training = _training(stored)
        similarity = model._similarity(stored.data.catalog)
        if version == 1:
            learned = version_1.learned(model, training, similarity, arrays)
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
