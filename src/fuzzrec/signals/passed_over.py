"""Signs that a person has already met an item and passed it over. Their rules only subtract.

Every other signal favors the items that people like this one meet early. If they still have not had such an
item, they probably do not want it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.sequence import follows, nearby
from fuzzrec.signals.timeline import LATEST, NONE, FromRecent, Recent, timeline
from fuzzrec.signals.training import Training


@dataclass(frozen=True, eq=False)
class PassedOver(FromRecent):
    lengths = (0, 1, 1, 1)  # After a single item, nothing can have been passed over.
    plain = 0
    sign = -1
    kind = "passed over"
    text = "it usually comes around the time of {item}, which is behind you"


@dataclass(frozen=True, eq=False)
class WellKnown(Popularity):
    """It is worded as popularity is, so an explanation has one part for the two."""

    usual = (0.0, 0.0)
    plain = 0
    sign = -1


def fit(training: Training) -> Iterator[Signal]:
    yield WellKnown("is well known already", training.data.popularity)
    if training.goal == "next" and not training.fixed:
        line = training.once(timeline)
        yield PassedOver("would usually have come by now", training.once(follows), Recent.of(training, 10))
        if line.one_by_one and training.wants(name := "usually comes right before the last item"):
            yield PassedOver(name, line.links(np.ones(1), 0, NONE), Recent.of(training, LATEST))
        if training.wants(name := "usually comes before the last few items"):
            yield PassedOver(name, line.links(line.fading, 0.5, NONE), Recent.of(training, 2))
        if training.wants(name := "usually comes around their earlier items"):
            yield PassedOver(name, training.once(nearby), Recent.of(training, 40))
