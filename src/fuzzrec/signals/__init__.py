"""The kinds of evidence, a file each. `SIGNALS` lists those of the default model."""

from collections.abc import Callable, Iterable

from fuzzrec.ranking.signal import Signal
from fuzzrec.signals import (
    attributes,
    audience,
    embedding,
    new_items,
    passed_over,
    peers,
    popularity,
    relation,
    repeat,
    sequence,
    taste,
    together,
    traits,
    trend,
)
from fuzzrec.signals.training import Training

SIGNALS: list[Callable[[Training], Iterable[Signal]]] = [
    relation.fit,
    new_items.fit,
    audience.fit,
    attributes.fit,
    taste.fit,
    peers.fit,
    sequence.fit,
    embedding.fit,
    together.fit,
    repeat.fit,
    trend.fit,
    popularity.fit,
    traits.fit,
    passed_over.fit,
]
"""Each fits the signals of its file that the training data supports."""
