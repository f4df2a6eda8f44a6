"""Many small ridge regressions."""

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.kernels.jit import kernel

SWEEPS = 8


@kernel
def regress_locally(near: Rows, place: Ints, table: Floats, diagonal: Floats, rows: Ints) -> Floats:
    """For a run of `rows` of `near`, the weights that best predict each row's item from its near items.

    `near` holds entries of X'X. Those among the near items come from `table` where `place` is 0 or
    more, and else from row -1 - place of `near`; the rest count as 0. Such a matrix need not be
    positive definite, but coordinate descent on non-negative weights converges all the same.
    """
    offset = near.start[rows[0]]
    weights = np.zeros(near.start[rows[-1] + 1] - offset, np.float32)
    longest = 0
    for row in rows:
        longest = max(longest, near.start[row + 1] - near.start[row])
    local, missing = np.empty((longest, longest), np.float32), np.empty(longest, np.float32)
    slot, spot = np.full(len(place), -1, np.int32), np.empty(longest, np.int32)
    for row in rows:
        first, size = near.start[row], near.start[row + 1] - near.start[row]
        for a in range(size):
            slot[near.column[first + a]], spot[a] = a, place[near.column[first + a]]
            missing[a] = near.value[first + a]
            for b in range(a):
                both_dense = spot[a] >= 0 and spot[b] >= 0
                local[a, b] = local[b, a] = table[spot[a], spot[b]] if both_dense else 0
            local[a, a] = diagonal[near.column[first + a]]
        for a in range(size):
            if spot[a] < 0:
                for t in range(near.start[-1 - spot[a]], near.start[-spot[a]]):
                    b = slot[near.column[t]]
                    if b >= 0:
                        local[a, b] = local[b, a] = near.value[t]
        for _ in range(SWEEPS):
            for a in range(size):
                step = max(missing[a] / local[a, a], -weights[first - offset + a])
                if step != 0:
                    weights[first - offset + a] += step
                    for b in range(size):
                        missing[b] -= step * local[a, b]
        for a in range(size):
            slot[near.column[first + a]] = -1
    return weights
