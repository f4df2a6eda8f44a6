"""Signals' values in, the effects of fuzzy rules out."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fuzzrec.arrays import Floats, Ints
from fuzzrec.fuzzy.rules import SETS
from fuzzrec.kernels.jit import kernel

RUN = 256


@kernel
def _bends_at(bends: Floats, place: float, room: Floats) -> Any:
    """The bends for one history, which lies between two sets. As a tuple they stay in registers."""
    low = min(int(place), len(bends) - 2)
    share = np.float32(place - low)
    for k in range(SETS):
        room[k] = (np.float32(1) - share) * bends[low, k] + share * bends[low + 1, k]
    return to_fixed_tuple(room, SETS)


@kernel
def _effect(value: Any, peaks: Any, bends: Any) -> Any:
    total = np.float32(0)
    for k in range(SETS):
        total += bends[k] * min(value, peaks[k])
    return total


@kernel
def add_effects(
    values: Floats, rows: Ints, places: Floats, peaks: Floats, bends: Floats, scores: Floats
) -> None:
    """scores[rows] += the effect of one signal's values. It leaves the values 0, ready for the next."""
    corners, room = to_fixed_tuple(peaks, SETS), np.empty(SETS, np.float32)
    for row in range(len(rows)):
        own, out = values[row], scores[rows[row]]
        slopes, bits = _bends_at(bends, places[rows[row]], room), own.view(np.int32)
        for first in range(0, len(own), RUN):
            run, size, any_set = np.uint64(first), np.uint64(min(RUN, len(own) - first)), np.int32(0)
            for t in range(size):
                any_set |= bits[run + t]
            if any_set:  # In a large catalog, a signal has nothing to say of most items.
                for t in range(size):
                    out[run + t] += _effect(own[run + t], corners, slopes)
                    own[run + t] = 0
