"""A zero-order Takagi-Sugeno rule base: "if the history is short and this signal is high, add 0.7"."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints

SETS = 8
"""How many fuzzy sets a signal has, apart from "none" at 0, which adds nothing."""


@dataclass(frozen=True, eq=False)
class RuleBase:
    """A rule for every signal, fuzzy set of its value, and fuzzy set of the length of a person's history.

    Both partitions are triangular, and a rule fires by the product of the two memberships. So a signal's
    effect runs straight from peak to peak, and a score is the sum of the signals' effects.
    """

    signals: tuple[str, ...]
    peaks: Floats
    """By signal, where each of its sets is full. The first is below 0, and its slope carries on."""
    lengths: Floats
    """The number of ratings at which each set of histories is full."""
    effects: Floats
    """What each rule adds, by signal, set of histories and set of values."""

    @classmethod
    def linear(cls, weights: Mapping[str, tuple[float, ...]], lengths: tuple[float, ...]) -> "RuleBase":
        """Rules that multiply each signal by a weight, given one for each set of histories."""
        # Powers of two keep the slopes exact. No signal comes near the last.
        peaks = np.tile([-1, *np.exp2(np.arange(SETS - 1) * 3.0 - 3)], (len(weights), 1))
        effects = np.reshape(list(weights.values()), (-1, len(lengths), 1)) * peaks[:, None]
        return cls(tuple(weights), peaks.astype(np.float32), np.array(lengths, float), effects)

    def only(self, signals: Collection[str]) -> "RuleBase":
        """Without the rules of any other signal."""
        kept = np.isin(self.signals, list(signals))
        return RuleBase(
            tuple(compress(self.signals, kept)), self.peaks[kept], self.lengths, self.effects[kept]
        )

    @cached_property
    def corners(self) -> Floats:
        """By signal, the values at which its effect changes slope."""
        return np.maximum(self.peaks, 0)

    @cached_property
    def bends(self) -> Floats:
        """By how much the slope falls at each corner. An effect is then sum(bend * min(value, corner))."""
        runs = np.diff(np.insert(self.peaks.astype(float), 1, 0, axis=1))
        slopes = np.diff(np.insert(self.effects, 1, 0, axis=2)) / runs[:, None]
        return np.ascontiguousarray(-np.diff(slopes, append=0), np.float32)

    def places(self, lengths: Ints) -> Floats:
        """Where each history lies among the sets: 0.25 is 0.75 in the first and 0.25 in the next."""
        return np.interp(lengths, self.lengths, np.arange(len(self.lengths)))

    def fires(self, places: Floats) -> Bools:
        """By signal and history, whether any rule with an effect can fire."""
        fires: Bools = self._used.take((np.floor(places) + np.ceil(places)).astype(int), axis=1)
        return fires

    @cached_property
    def _used(self) -> Bools:
        """By signal, whether it has an effect at each set of histories, and between each and the next."""
        at = np.repeat(self.effects.any(axis=2), 2, axis=1)
        used: Bools = at[:, :-1] | at[:, 1:]
        return used
