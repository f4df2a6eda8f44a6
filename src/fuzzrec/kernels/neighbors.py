"""Finding each row's most similar rows, and pooling their votes."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel, prefetch

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
NOISE = np.float32(1e-6)
"""A similarity this small is what rounding leaves of 0."""

UNWEIGHTED, FUZZY_INSIDE, FUZZY_OUTSIDE, DIFFERENCE_TABLE = range(4)


class Operand(NamedTuple):
    """Ratings as a measure sees them: the values to multiply, and the positions to weigh them by."""

    values: Rows
    position: Floats


class Formula(NamedTuple):
    """sum(w * a * b) / sqrt(sum(a ** 2) * sum(b ** 2)) * n / (n + shrinkage), over n common columns.

    Pearson has deviations for values, cosine has ratings, and with values of 1 this is mean(w).
    Under FUZZY_OUTSIDE, w leaves the sum and mean(w) ** 2 becomes a factor.
    """

    weighting: int
    table: Floats
    min_overlap: int
    shrinkage: float


Sums = tuple[Floats, Floats, Floats]
"""Four sums for each other row, its total of fuzzy weights, and room for the weights of one column."""
Norms = tuple[Floats, Floats]


@intrinsic  # type: ignore[untyped-decorator]
def _add_four(context: Any, sums: Any, row: Any, terms: Any) -> Any:
    """sums[row, :4] += terms, as one vector instruction, which Numba does not find by itself."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.FloatType(), 4)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        cell = builder.gep(builder.bitcast(data, four.as_pointer()), [arguments[1]])
        vector = ir.Constant(four, ir.Undefined)
        for lane in range(4):
            term = builder.extract_value(arguments[2], lane)
            vector = builder.insert_element(vector, term, ir.Constant(ir.IntType(32), lane))
        builder.store(builder.fadd(builder.load(cell, align=4), vector), cell, align=4)

    return types.void(sums, types.intp, types.UniTuple(types.float32, 4)), emit


@kernel
def fuzzy_weight(p: Any, q: Any) -> Any:
    """1 - distance / sqrt(2), between the membership vectors at two positions in a partition.

    Al-Shamri and Al-Ashwal (2014). A position lies in at most two adjacent sets, so the distance
    needs only p's two sets and whatever q has outside them.
    """
    first = np.floor(p)
    share, offset, own_share = p - first, q - first, q - np.floor(q)
    in_first = ONE - share - max(ONE - abs(offset), ZERO)
    in_second = share - max(ONE - abs(offset - ONE), ZERO)
    beyond = max(max(-offset, offset - ONE), ZERO)
    apart = own_share * own_share + (ONE - own_share) * (ONE - own_share)
    outside = beyond * beyond if beyond < ONE else apart
    return ONE - np.sqrt((in_first * in_first + in_second * in_second + outside) * HALF)


@kernel
def fuzzy_weights(p: Floats, q: Floats) -> Floats:
    weights = np.empty(len(p), np.float32)
    for t in range(len(p)):
        weights[t] = fuzzy_weight(p[t], q[t])
    return weights


@kernel
def _accumulate(query: Operand, row: int, index: Operand, begin: Ints, formula: Formula, into: Sums) -> None:
    """Add one row's co-ratings to other rows' n, sum(w * a * b), sum(a ** 2) and sum(b ** 2).

    Each column of `index` is read from its entry in `begin`.
    """
    start, other, value = index.values
    sums, agreement, w = into
    position, table = index.position, formula.table
    for entry in range(query.values.start[row], query.values.start[row + 1]):
        column, a = query.values.column[entry], query.values.value[entry]
        # Unsigned offsets spare each access a test for a negative index, which would block SIMD.
        first, size = np.uint64(begin[column]), np.uint64(start[column + 1] - begin[column])
        if formula.weighting == DIFFERENCE_TABLE:
            p = query.position[entry]
            for t in range(size):
                w[t] = table[0]
            for step in range(len(table) - 1):
                rise, foot = table[step + 1] - table[step], np.float32(step)
                for t in range(size):
                    w[t] += rise * min(max(abs(p - position[first + t]) - foot, ZERO), ONE)
        elif formula.weighting != UNWEIGHTED:
            p = query.position[entry]
            for t in range(size):
                w[t] = fuzzy_weight(p, position[first + t])
        # The next column lies anywhere in memory, so its start is fetched while this one is added.
        following = query.values.column[min(entry + 1, len(query.values.column) - 1)]
        for ahead in range(begin[following], min(start[following + 1], begin[following] + 64), 16):
            prefetch(other, ahead)
            prefetch(value, ahead)
            prefetch(position, ahead)
        if formula.weighting == FUZZY_OUTSIDE:
            for t in range(size):
                y, b = np.uint32(other[first + t]), value[first + t]
                _add_four(sums, y, (ONE, a * b, a * a, b * b))
                agreement[y] += w[t]
        elif formula.weighting == UNWEIGHTED:
            for t in range(size):
                b = value[first + t]
                _add_four(sums, np.uint32(other[first + t]), (ONE, a * b, a * a, b * b))
        else:
            for t in range(size):
                b = value[first + t]
                _add_four(sums, np.uint32(other[first + t]), (ONE, w[t] * a * b, a * a, b * b))


@kernel
def _similarity(n: Any, product: Any, squares: Any, agreement: Any, min_overlap: Any, shrinkage: Any) -> Any:
    plain = product / np.sqrt(max(squares, np.float32(1e-30)))
    n_or_one = max(n, ONE)
    factor = agreement / n_or_one
    shrunk = plain * (n_or_one / (n_or_one + shrinkage)) * (factor * factor)
    return shrunk if (n >= min_overlap) & (plain > NOISE) else ZERO


@kernel
def _finish_all(
    formula: Formula, norm: Any, norms: Floats, sums: Floats, agreement: Floats, out: Floats
) -> None:
    """Turn every row's sums into its similarity, and clear them."""
    least, shrinkage = np.float32(formula.min_overlap), np.float32(formula.shrinkage)
    outside, whole = formula.weighting == FUZZY_OUTSIDE, len(norms) > 0
    for y in range(len(out)):
        n, squares = sums[4 * y], norm * norms[y] if whole else sums[4 * y + 2] * sums[4 * y + 3]
        out[y] = _similarity(n, sums[4 * y + 1], squares, agreement[y] if outside else n, least, shrinkage)
    sums[:] = 0
    agreement[:] = 0


@kernel
def onward(query: Operand, first: int, index: Operand, width: int, formula: Formula, norms: Floats) -> Floats:
    """The similarities of a run of rows, which begins at row `first`, to every row from `first` on."""
    start, other = index.values.start, index.values.column
    begin = start[:-1].copy()
    for column in range(len(begin)):
        begin[column] += np.searchsorted(other[start[column] : start[column + 1]], first)
    table = np.empty((len(query.values.start) - 1, width - first), np.float32)
    sums, agreement = np.zeros(4 * width, np.float32), np.zeros(width, np.float32)
    w = np.ones(width, np.float32)
    for row in range(len(table)):
        _accumulate(query, row, index, begin, formula, (sums, agreement, w))
        norm = norms[first + row] if len(norms) else ZERO
        _finish_all(formula, norm, norms[first:], sums[4 * first :], agreement[first:], table[row])
        table[row, row] = 0
    return table


@kernel
def _at_least(bits: Ints, size: int, bound: Any) -> Any:
    # Kept to 32 bits throughout, for twice the lanes.
    count, narrow = np.int32(0), np.int32(bound)
    for t in range(size):
        count = np.int32(count + np.int32(bits[t] >= narrow))
    return np.int64(count)


@kernel
def _strongest(values: Floats, ids: Ints, size: int, k: int, chosen: Ints) -> Any:
    """Put the places of the k largest positive `values[:size]` in `chosen`; ties go to the lower id.

    Bisects on the floats' bits: some twenty branch-free SIMD counts beat a heap's mispredictions.
    """
    bits = values.view(np.int32)
    low, high, above_high = np.int64(1), np.int64(0x7F800000), 0
    count = _at_least(bits, size, low)
    while count > k and high - low > 1:
        middle = (low + high) // 2
        tally = _at_least(bits, size, middle)
        if tally >= k:
            low, count = middle, tally
        else:
            high, above_high = middle, tally
    last_id = 0x7FFFFFFF
    if count > k:
        too_low = -1
        while last_id - too_low > 1:
            id, tied = (too_low + last_id) // 2, np.int32(0)
            for t in range(size):
                tied = np.int32(tied + np.int32((bits[t] == np.int32(low)) & (ids[t] <= np.int32(id))))
            too_low, last_id = (too_low, id) if above_high + tied >= k else (id, last_id)
    found = np.uint64(0)
    for t in range(size):
        chosen[found] = t
        found += np.uint64(bits[t] >= low + (ids[t] > last_id))
    return np.int64(found)


@kernel
def nearest(
    query: Operand, own: Ints, index: Operand, width: int, formula: Formula, norms: Norms, k: int
) -> Rows:
    """For each query row, the k most similar of `width` rows that `index` lists by column, leaving out `own`.

    Where `norms` holds the query's and the other rows' sums of squares, they stand in for the
    sums over common columns.
    """
    start, other = index.values.start, index.values.column
    height, longest, room = len(own), 0, 0
    work = np.zeros(height, np.int64)
    for row in range(height):
        for entry in range(query.values.start[row], query.values.start[row + 1]):
            size = start[query.values.column[entry] + 1] - start[query.values.column[entry]]
            work[row] += size
            longest = max(longest, size)
        room += min(work[row], k, width)
    found = Rows(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    sums, agreement = np.zeros(4 * width, np.float32), np.zeros(width, np.float32)
    w, similarity = np.ones(longest, np.float32), np.empty(width, np.float32)
    touched, chosen = np.empty(width, np.int32), np.empty(width + 1, np.int32)
    everyone = np.empty(0, np.int32)
    least, shrinkage = np.float32(formula.min_overlap), np.float32(formula.shrinkage)
    outside, whole, other_norms = formula.weighting == FUZZY_OUTSIDE, len(norms[1]) > 0, norms[1]

    for row in range(height):
        _accumulate(query, row, index, start, formula, (sums, agreement, w))
        if own[row] >= 0:
            sums[4 * own[row] + 1] = 0
        norm = norms[0][row] if whole else ZERO
        if work[row] > width // 4:
            if len(everyone) == 0:
                everyone = np.arange(width).astype(np.int32)
            ids, size = everyone, width
            _finish_all(formula, norm, other_norms, sums, agreement, similarity)
        else:
            # Walking the few co-ratings again keeps the time from growing with rows squared.
            ids, size = touched, np.int64(0)
            for entry in range(query.values.start[row], query.values.start[row + 1]):
                column = query.values.column[entry]
                for t in range(start[column], start[column + 1]):
                    y = other[t]
                    n = sums[4 * y]
                    if n > 0:
                        squares = norm * other_norms[y] if whole else sums[4 * y + 2] * sums[4 * y + 3]
                        agreed = agreement[y] if outside else n
                        similarity[size] = _similarity(n, sums[4 * y + 1], squares, agreed, least, shrinkage)
                        touched[size] = y
                        size += 1
                        sums[4 * y] = sums[4 * y + 1] = sums[4 * y + 2] = sums[4 * y + 3] = agreement[y] = 0
        _append(found, row, similarity, ids, chosen, _strongest(similarity, ids, size, k, chosen))
    return Rows(found.start, found.column[: found.start[-1]], found.value[: found.start[-1]])


@kernel
def _append(found: Rows, row: int, values: Floats, ids: Ints, chosen: Ints, count: int) -> None:
    first = np.uint64(found.start[row])
    for t in range(np.uint64(count)):
        place = np.uint32(chosen[t])
        found.column[first + t], found.value[first + t] = ids[place], values[place]
    found.start[row + 1] = found.start[row] + count


@kernel
def pruned(rows: Rows, strength: Floats, k: int) -> Rows:
    """Each row cut to the k entries of largest positive `strength`."""
    height, room, longest = len(rows.start) - 1, 0, 0
    for row in range(height):
        room += min(k, rows.start[row + 1] - rows.start[row])
        longest = max(longest, rows.start[row + 1] - rows.start[row])
    found = Rows(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    chosen = np.empty(longest + 1, np.int32)
    for row in range(height):
        first, last = rows.start[row], rows.start[row + 1]
        count = _strongest(strength[first:last], rows.column[first:last], last - first, k, chosen)
        _append(found, row, rows.value[first:last], rows.column[first:last], chosen, count)
    return Rows(found.start, found.column[: found.start[-1]], found.value[: found.start[-1]])


@kernel
def vote(neighbors: Rows, width: int, asked: Rows, voters: Rows, k: int) -> tuple[Floats, Floats]:
    """sum(similarity * vote) and sum(similarity), for each entry of `asked`.

    Row r of `asked` names rows of `voters`; of each, the k most similar to r have a say.
    """
    totals, weights = np.zeros(len(asked.column)), np.zeros(len(asked.column))
    similarity, strengths = np.zeros(width, np.float32), np.empty(width, np.float32)
    chosen = np.empty(width + 1, np.int32)
    for row in range(len(asked.start) - 1):
        for t in range(np.uint64(neighbors.start[row]), np.uint64(neighbors.start[row + 1])):
            similarity[np.uint32(neighbors.column[t])] = neighbors.value[t]
        for entry in range(asked.start[row], asked.start[row + 1]):
            first, last = voters.start[asked.column[entry]], voters.start[asked.column[entry] + 1]
            ids = voters.column[first:last]
            for t in range(len(ids)):
                strengths[t] = similarity[np.uint32(ids[t])]
            total = weight = 0.0
            for t in range(_strongest(strengths, ids, len(ids), k, chosen)):
                total += float(strengths[chosen[t]]) * voters.value[first + chosen[t]]
                weight += strengths[chosen[t]]
            totals[entry], weights[entry] = total, weight
        for t in range(np.uint64(neighbors.start[row]), np.uint64(neighbors.start[row + 1])):
            similarity[np.uint32(neighbors.column[t])] = 0
    return totals, weights


def survivors(rows: Rows, strength: Floats | Ints, k: int) -> Bools:
    """Marks the entries that `pruned` keeps of rows that are sorted by column."""
    entries = Rows(rows.start, np.arange(len(strength), dtype=np.int32), strength.astype(np.float32))
    kept = np.zeros(len(strength), bool)
    kept[pruned(entries, entries.value, k).column] = True
    return kept


def nearest_by_cosine(rows: Rows, own: Ints, columns: Rows, squares: Floats, others: Floats, k: int) -> Rows:
    """`nearest` by the plain cosine, given the sums of squares of these rows and of all the others."""
    none = np.empty(0, np.float32)
    formula = Formula(UNWEIGHTED, none, 1, 0.0)
    return nearest(
        Operand(rows, none), own, Operand(columns, none), len(others), formula, (squares, others), k
    )
