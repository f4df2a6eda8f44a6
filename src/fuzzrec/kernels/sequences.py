"""Loops over events in order."""

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel

FARTHEST = 1000
"""No event is paired with more than this many on either side, so that a bot's basket costs little."""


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


@kernel
def neighbors_in_time(
    occurrences: Rows, item: Ints, weight: Floats, moment: Ints, by_gap: Floats, width: int, room: int
) -> Rows:
    """For each row of events, the items around them, each summed as weight * weight * by_gap[gap].

    Events are sorted by `moment`. The middle of `by_gap` is for the same moment, and what follows it is
    for higher ones. An event is paired with itself too.
    """
    reach, height = len(by_gap) // 2, len(occurrences.start) - 1
    below, above = reach, reach
    while below and by_gap[reach - below] == 0:
        below -= 1
    while above and by_gap[reach + above] == 0:
        above -= 1
    found = Rows(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.zeros(room, np.float32))
    place, size = np.full(width, -1, np.int64), 0
    for row in range(height):
        for event in occurrences.column[occurrences.start[row] : occurrences.start[row + 1]]:
            other = event
            while other > max(event - FARTHEST, 0) and moment[event] - moment[other - 1] <= below:
                other -= 1
            while other < min(event + FARTHEST, len(item)) and moment[other] - moment[event] <= above:
                if place[item[other]] < found.start[row]:
                    place[item[other]], found.column[size] = size, item[other]
                    size += 1
                gap = moment[other] - moment[event]
                found.value[place[item[other]]] += weight[event] * weight[other] * by_gap[reach + gap]
                other += 1
        found.start[row + 1] = size
    return Rows(found.start, found.column[:size], found.value[:size])
