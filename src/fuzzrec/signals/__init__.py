"""The kinds of evidence, a file each. `SIGNALS` lists those of the default model."""

from collections.abc import Callable, Iterable

from fuzzrec.ranking.signal import Signal
from fuzzrec.signals import attributes, audience, new_items, popularity, relation
from fuzzrec.signals.training import Training

SIGNALS: list[Callable[[Training], Iterable[Signal]]] = [
    relation.fit,
    new_items.fit,
    audience.fit,
    attributes.fit,
    popularity.fit,
]
"""Each fits the signals of its file that the training data supports."""
