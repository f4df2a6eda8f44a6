"""Signals' values in, the effects of fuzzy rules out."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.fuzzy.rules import SETS
from fuzzrec.kernels.jit import kernel, multiply_add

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
        total = multiply_add(bends[k], min(value, peaks[k]), total)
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


@kernel
def at_places(effects: Floats, places: Floats, sizes: Ints) -> Floats:
    """From a row of effects per set of histories, one for each history. An empty history gets zeros."""
    scores = np.empty((len(places), effects.shape[1]), np.float32)
    for row, place in enumerate(places):
        low, counts = min(int(place), len(effects) - 2), np.float32(sizes[row] > 0)
        upper = np.float32(place - low) * counts
        for item in range(effects.shape[1]):
            scores[row, item] = (counts - upper) * effects[low, item] + upper * effects[low + 1, item]
    return scores


@kernel
def share_effects(shares: Floats, place: float, peaks: Floats, bends: Floats) -> Floats:
    """Each row of shares, which adds up to a value, scaled so that it adds up to that value's effect."""
    corners, slopes = to_fixed_tuple(peaks, SETS), _bends_at(bends, place, np.empty(SETS, np.float32))
    effects = np.empty(shares.shape, np.float32)
    for row in range(len(shares)):
        value = np.float32(0)
        for share in shares[row]:
            value += share
        value = value or np.float32(1e-12)  # Shares that cancel out are scaled by the slope at 0.
        factor = _effect(value, corners, slopes) / value
        for column in range(shares.shape[1]):
            effects[row, column] = shares[row, column] * factor
    return effects


@kernel
def cross_entropy(
    start: Ints,
    sets: Ints,
    shares: Floats,
    offsets: Floats,
    targets: Floats,
    places: Floats,
    effects: Floats,
    scores: Floats,
) -> tuple[float, Floats]:
    """The softmax loss of some cases' targets among their candidates, and its gradient by `effects`.

    For each candidate and signal, the value lies `shares` of the way from entry `sets` of a history's
    effects to the next. `effects` has a row per set of histories. Leaves the candidates' `scores`.
    """
    loss, gradient = 0.0, np.zeros(effects.shape)
    own, slope = np.empty(effects.shape[1], np.float32), np.empty(effects.shape[1], np.float32)
    for case in range(len(places)):
        low = min(int(places[case]), len(effects) - 2)
        upper = np.float32(places[case] - low)
        for k in range(len(own)):
            own[k], slope[k] = (1 - upper) * effects[low, k] + upper * effects[low + 1, k], 0
        first, last, best, wanted = np.uint64(start[case]), np.uint64(start[case + 1]), np.float32(-1e30), 0.0
        for t in range(first, last):
            score = offsets[t]
            for signal in range(np.uint64(sets.shape[1])):
                at = np.uint64(sets[t, signal])
                score += own[at] + shares[t, signal] * (own[at + np.uint64(1)] - own[at])
            scores[t], best, wanted = score, max(best, score), wanted + targets[t]
        if wanted == 0:
            continue
        odds = np.exp(scores[first:last] - best)
        total = odds.sum()
        for t in range(first, last):
            loss += targets[t] * (np.log(total) + best - scores[t]) if targets[t] else 0
            miss = np.float32(wanted / total) * odds[t - first] - targets[t]
            for signal in range(np.uint64(sets.shape[1])):
                at = np.uint64(sets[t, signal])
                slope[at] += miss - miss * shares[t, signal]
                slope[at + np.uint64(1)] += miss * shares[t, signal]
        for k in range(len(own)):
            gradient[low, k] += (1 - upper) * slope[k]
            gradient[low + 1, k] += upper * slope[k]
    return loss, gradient


@kernel
def locate(values: Floats, columns: Ints, peaks: Floats, sets: Ints, shares: Floats) -> None:
    """Fill in `sets` and `shares` for `cross_entropy`, from the signals' columns and peaks, 0 among them."""
    for t in range(len(values)):
        for signal in range(len(columns)):
            value, below = min(values[t, columns[signal]], peaks[signal, SETS]), 0
            for k in range(1, SETS):
                below += value > peaks[signal, k]
            sets[t, signal] = signal * (SETS + 1) + below
            shares[t, signal] = (value - peaks[signal, below]) / (
                peaks[signal, below + 1] - peaks[signal, below]
            )


@kernel
def top_gains(wanted: Rows, scores: Floats, n: int) -> Floats:
    """For each case, sum(wanted / log2(rank + 1)) over its n best candidates. Ties count against it."""
    gains = np.zeros(len(wanted.start) - 1)
    for case in range(len(gains)):
        own = scores[wanted.start[case] : wanted.start[case + 1]]
        for t in range(len(own)):
            if wanted.value[wanted.start[case] + t]:
                rank = np.int32(0)
                for other in range(len(own)):
                    rank += np.int32(own[other] >= own[t])
                gains[case] += wanted.value[wanted.start[case] + t] / np.log2(rank + 1) * (rank <= n)
    return gains
