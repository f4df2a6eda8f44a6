"""Loops over events in order."""

import numpy as np

from fuzzrec.arrays import Rows
from fuzzrec.kernels.jit import kernel


@kernel
def recent(events: Rows, weights: Rows, tau: float) -> Rows:
    """Each person's latest items, with their weights times their shares of exp(-moments back / tau)."""
    found = Rows(np.zeros_like(events.start), np.empty_like(events.column), np.empty_like(events.value))
    size = 0
    for row in range(len(events.start) - 1):
        total = np.float32(0)
        for event in range(events.start[row], events.start[row + 1]):
            if events.value[event] > 4 * tau:
                break
            entry, membership = weights.start[row] + events.column[event], np.exp(-events.value[event] / tau)
            found.column[size], found.value[size] = weights.column[entry], weights.value[entry] * membership
            total += np.float32(membership)
            size += 1
        for entry in range(found.start[row], size):
            found.value[entry] /= total
        found.start[row + 1] = size
    return Rows(found.start, found.column[:size], found.value[:size])
