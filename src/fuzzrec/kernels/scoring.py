"""Spreading weights through a relation, and picking the best of the scores."""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel, multiply_add, prefetch

LANES = 64
STRIP = 768
SHORT_ROW = 1000
"""Up to this length, comparing all pairs is quicker than sorting."""
BARRED = np.float32(-np.inf)
NO_TIES = np.empty((0, 0), np.float32)


@kernel
def _spread_sparse(weights: Rows, relation: Rows, scores: Floats) -> None:
    """scores += weights @ relation, except that two negatives do not make a positive.

    That an item is unlike one that the user disliked is no reason to recommend it.
    """
    start, column, value = relation
    for row in range(len(scores)):
        out = scores[row]
        for entry in range(weights.start[row], weights.start[row + 1]):
            source, weight = weights.column[entry], weights.value[entry]
            # Rows are too short and scattered for the processor to fetch the next one unasked.
            following = weights.column[min(entry + 1, len(weights.column) - 1)]
            for ahead in range(start[following], min(start[following + 1], start[following] + 256), 16):
                prefetch(column, ahead)
                prefetch(value, ahead)
            # Unsigned offsets spare each access a test for a negative index.
            first, last = np.uint64(start[source]), np.uint64(start[source + 1])
            if weight > 0:
                for t in range(first, last):
                    out[np.uint32(column[t])] += weight * value[t]
            elif weight < 0:
                for t in range(first, last):
                    out[np.uint32(column[t])] += weight * max(value[t], np.float32(0))


@kernel
def _spread_dense(weights: Rows, relation: Floats, scores: Floats) -> None:
    """scores += weights @ relation."""
    for row in range(len(scores)):
        out, first, last = scores[row], weights.start[row], weights.start[row + 1]
        # Four rows at a time spare most of the writing. They are added in order, so rounding is the same.
        rest = last - (last - first) % 4
        for entry in range(first, rest, 4):
            source, weight = (
                to_fixed_tuple(weights.column[entry:], 4),
                to_fixed_tuple(weights.value[entry:], 4),
            )
            for following in weights.column[entry + 8 : entry + 12]:
                for ahead in range(0, min(len(out), 160), 16):
                    prefetch(relation, following * len(out) + ahead)
            a, b, c, d = relation[source[0]], relation[source[1]], relation[source[2]], relation[source[3]]
            for t in range(len(out)):
                out[t] = out[t] + weight[0] * a[t] + weight[1] * b[t] + weight[2] * c[t] + weight[3] * d[t]
        for entry in range(rest, last):
            factor, a = weights.value[entry], relation[weights.column[entry]]
            for t in range(len(out)):
                out[t] += factor * a[t]


@kernel
def spread_at(weights: Rows, relation: Floats, asked: Rows) -> Floats:
    """The cells of `asked` in weights @ relation, and below them the same with weights of 1."""
    sums = np.zeros((2, len(asked.column)), np.float32)
    for row in range(len(asked.start) - 1):
        for entry in range(weights.start[row], weights.start[row + 1]):
            weight, source = weights.value[entry], relation[weights.column[entry]]
            for t in range(np.uint64(asked.start[row]), np.uint64(asked.start[row + 1])):
                value = source[np.uint32(asked.column[t])]
                sums[0, t] += weight * value
                sums[1, t] += value
    return sums


def spread(weights: Rows, relation: Rows | Floats, scores: Floats) -> None:
    """scores += weights @ relation, for a sparse or a dense relation."""
    if isinstance(relation, Rows):
        _spread_sparse(weights, relation, scores)
    else:
        _spread_dense(weights, relation, scores)


def dense_product(weights: Rows, relation: Floats) -> Floats:
    """`spread` into a new table."""
    spread(weights, relation, scores := np.zeros((weights.height, relation.shape[1]), np.float32))
    return scores


@kernel
def add_product(left: Floats, right: Floats, scores: Floats) -> None:
    """scores += left @ right, for an inner size that 8 divides.

    BLAS would round one row differently from a batch. This goes by strips that stay in the cache.
    """
    for first in range(0, scores.shape[1], STRIP):
        strip, size = np.uint64(first), np.uint64(min(STRIP, scores.shape[1] - first))
        for k in range(0, len(right), 8):
            for row in range(len(left)):
                out, factors = scores[row], to_fixed_tuple(left[row, k : k + 8], 8)
                for t in range(size):
                    total = out[strip + t]
                    for step in range(8):
                        total = multiply_add(factors[step], right[k + step, strip + t], total)
                    out[strip + t] = total


@kernel
def add_by_source(shares: Floats, sources: Ints, items: Ints, table: Floats) -> None:
    """Add each column of shares to the table's column for its source, among the sorted `items`."""
    for column, source in enumerate(sources):
        place = column if column < len(items) and items[column] == source else np.searchsorted(items, source)
        for row in range(len(shares)):
            table[row, place] += shares[row, column]


@kernel
def add_columns(table: Floats, columns: Ints, scores: Floats) -> None:
    """scores += table[:, columns]."""
    for row in range(len(scores)):
        for t in range(len(columns)):
            scores[row, t] += table[row, np.uint32(columns[t])]


@kernel
def add_block(table: Floats, rows: Ints, columns: Ints, factors: Floats, scores: Floats) -> None:
    """scores[rows][:, columns] += table * factors[columns]."""
    for row in range(len(rows)):
        out = scores[rows[row]]
        for t in range(len(columns)):
            out[np.uint32(columns[t])] += table[row, t] * factors[np.uint32(columns[t])]


@kernel
def contributions(weights: Rows, relation: Rows, targets: Ints, width: int) -> Floats:
    """The terms that `spread` adds up for one row of weights: a row per target, a column per weight."""
    terms = np.zeros((len(targets) + 1, len(weights.column)), np.float32)
    place = np.zeros(width, np.uint32)
    for t in range(len(targets)):
        place[targets[t]] = t + 1
    for entry in range(len(weights.column)):
        source, weight = weights.column[entry], weights.value[entry]
        for t in range(np.uint64(relation.start[source]), np.uint64(relation.start[source + 1])):
            target = place[np.uint32(relation.column[t])]
            if target and (weight > 0 or relation.value[t] > 0):
                terms[target, entry] += weight * relation.value[t]
    return terms[1:]


@kernel
def bend_below_half(weights: Floats, likings: Floats, ends: tuple[float, float, float, float]) -> None:
    """Where a liking is below 0.5, take its weight from the line through `ends` at 0, 0.25, 0.375 and 0.5."""
    for t, liking in enumerate(likings):
        if liking < 0.5:
            piece = 0 if liking < 0.25 else 1 if liking < 0.375 else 2
            share = max(liking, 0) * 4 if piece == 0 else liking * 8 - 1 - piece
            weights[t] = ends[piece] + share * (ends[piece + 1] - ends[piece])


@kernel
def unit_rows(rows: Rows) -> Floats:
    """The values, each divided by the length of its row."""
    scaled = np.empty(len(rows.value), np.float32)
    for row in range(len(rows.start) - 1):
        squares = 1e-12
        for t in range(rows.start[row], rows.start[row + 1]):
            squares += rows.value[t] ** 2
        factor = np.float32(squares**-0.5)
        for t in range(rows.start[row], rows.start[row + 1]):
            scaled[t] = rows.value[t] * factor
    return scaled


def later_counts(start: Ints, times: Floats) -> Floats:
    """For each entry, how many in its row have a later time."""
    counts = _later_in_short_rows(start, times)
    if len(times) > SHORT_ROW:  # NumPy sorts, since Numba would take seconds to compile its own sort.
        for row in np.flatnonzero(np.diff(start) > SHORT_ROW):
            own = times[span := slice(start[row], start[row + 1])]
            counts[span] = len(own) - np.searchsorted(np.sort(own), own, "right")
    return counts


@kernel
def _later_in_short_rows(start: Ints, times: Floats) -> Floats:
    counts = np.empty(len(times), np.float32)
    for row in range(len(start) - 1):
        own = times[start[row] : start[row + 1]]
        for entry in range(len(own) if len(own) <= SHORT_ROW else 0):
            later = 0
            for t in range(len(own)):
                later += own[t] > own[entry]
            counts[start[row] + entry] = later
    return counts


@kernel
def _sink(heap: Ints, size: int, item: int, scores: Floats, ties: Floats) -> None:
    """Put `item` at the top of a heap that keeps its worst item there, and let it sink to its place."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _worse(heap[child + 1], heap[child], scores, ties):
            child += 1
        if not _worse(heap[child], item, scores, ties):
            break
        heap[place], place = heap[child], child
    heap[place] = item


@kernel
def _worse(a: int, b: int, scores: Floats, ties: Floats) -> bool:
    if a < 0 or b < 0:  # -1 is an empty place
        return a < b
    if scores[a] != scores[b]:
        return bool(scores[a] < scores[b])
    return bool(ties[a] < ties[b]) if ties[a] != ties[b] else a > b


@kernel
def _floor(scores: Floats, n: Any, lanes: Ints) -> Any:
    """The bits of a score that at least n reach (for n = 1, the best), or 0 if no positive one is found.

    It is the nth largest of the maxima of every 64th score. Positive floats sort as their bits do.
    """
    bits = scores.view(np.int32)
    lanes[:] = 0
    for first in range(0, len(bits), LANES):
        for lane in range(np.uint64(min(LANES, len(bits) - first))):
            lanes[lane] = max(lanes[lane], bits[np.uint64(first) + lane])
    best = np.int32(0)
    for _ in range(min(n, LANES + 1)):
        best = np.int32(0)
        for lane in range(LANES):
            best = max(best, lanes[lane])
        for lane in range(LANES):
            lanes[lane] = 0 if lanes[lane] == best else lanes[lane]
    return best


@kernel
def _any_reach(scores: Floats, first: int, floor: Any) -> bool:
    count = np.int32(0)
    for t in range(np.uint64(min(LANES, len(scores) - first))):
        count = np.int32(count + np.int32(scores[np.uint64(first) + t] >= floor))
    return bool(count > 0)


@kernel
def best_lists(
    scores: Floats, ties: Floats, popularity: Floats, seen: Rows, allowed: Bools, allow_seen: bool, n: int
) -> tuple[Rows, Floats]:
    """Each row's n best allowed items, in order, and its best score among all unseen items.

    Equal scores go by `ties` if it has rows, and then by position; where both are 0 there is no
    evidence, and popularity decides. An empty `allowed` allows all. Overwrites `scores`.
    """
    height, width = scores.shape
    lists = Rows(
        np.zeros(height + 1, np.int64), np.empty(height * n, np.int32), np.empty(height * n, np.float32)
    )
    peaks, heap = np.zeros(height, np.float32), np.empty(n, np.int64)
    lanes = np.empty(LANES, np.int32)
    filtered = allow_seen or len(allowed) > 0
    kept, key = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(height):
        own = scores[row]
        for entry in range(seen.start[row], seen.start[row + 1]):
            kept[seen.column[entry]], own[seen.column[entry]] = own[seen.column[entry]], BARRED
        if filtered:
            peaks.view(np.int32)[row] = _floor(own, np.int64(1), lanes)
        if allow_seen:
            for entry in range(seen.start[row], seen.start[row + 1]):
                own[seen.column[entry]] = kept[seen.column[entry]]
        for item in range(len(allowed)):
            own[item] = own[item] if allowed[item] else BARRED

        heap[:] = -1
        lanes[0] = _floor(own, n, lanes)
        floor = lanes.view(np.float32)[0] if lanes[0] > 0 else np.float32(-3e38)
        for run in range(0, width, LANES):
            if not _any_reach(own, run, floor):
                continue
            for item in range(run, min(run + LANES, width)):
                if own[item] >= floor:
                    key[item] = ties[row, item] if len(ties) else 0
                    if own[item] == 0 and key[item] == 0:
                        key[item] = -1 / (
                            popularity[item] + np.float32(1e-12)
                        )  # Below any positive tie-break.
                    if _worse(heap[0], item, own, key):
                        _sink(heap, n, item, own, key)
                        if heap[0] >= 0:
                            floor = own[heap[0]]

        first = lists.start[row]
        lists.start[row + 1] = first
        for size in range(n - 1, -1, -1):
            if heap[0] >= 0:
                lists.column[first + size], lists.value[first + size] = heap[0], own[heap[0]]
                lists.start[row + 1] += 1
            _sink(heap, size, heap[size], own, key)
        if not filtered and lists.start[row + 1] > first:
            peaks[row] = max(lists.value[first], np.float32(0))
    return Rows(lists.start, lists.column[: lists.start[-1]], lists.value[: lists.start[-1]]), peaks


@kernel
def ruled_lists(
    scores: Floats,
    ties: Floats,
    popularity: Floats,
    pins: Ints,
    groups: Rows,
    members: Rows,
    most: Ints,
    n: int,
) -> Rows:
    """Each row's pins, then its best items in order, less those in a group that already has its `most`.

    `groups` has a row per item, and `members` a row per group. What a list may not hold must be barred
    in `scores`, as `best_lists` leaves it. Barring a group once it is full spares sorting all the items.
    """
    height = len(scores)
    lists = Rows(
        np.zeros(height + 1, np.int64), np.empty(height * n, np.int32), np.empty(height * n, np.float32)
    )
    nothing, everything = (
        Rows(np.zeros(2, np.int64), lists.column[:0], lists.value[:0]),
        np.empty(0, np.bool_),
    )
    no = height < 0  # A literal False would make Numba compile `best_lists` a second time.
    for row in range(height):
        own, room, end = scores[row : row + 1], most.copy(), lists.start[row]
        waiting, values, pinned = pins, own[0][pins], True
        while end < lists.start[row] + n and (pinned or len(waiting)):
            for at, item in enumerate(waiting):
                if end < lists.start[row] + n and (values[at] if pinned else own[0, item]) > BARRED:
                    lists.column[end], lists.value[end], own[0, item] = item, values[at], BARRED
                    end += 1
                    for group in groups.column[groups.start[item] : groups.start[item + 1]]:
                        room[group] -= 1
                        if room[group] == 0:
                            for member in members.column[members.start[group] : members.start[group + 1]]:
                                own[0, member] = BARRED
            if end < lists.start[row] + n:
                best = best_lists(own, ties[row : row + 1], popularity, nothing, everything, no, n)[0]
                waiting, values, pinned = best.column, best.value, False
        lists.start[row + 1] = end
    return Rows(lists.start, lists.column[: lists.start[-1]], lists.value[: lists.start[-1]])
