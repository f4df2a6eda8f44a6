"""The inverse of a ridged similarity matrix."""

from functools import partial

import numpy as np

from fuzzrec.arrays import Floats
from fuzzrec.compute import one_blas_thread, run

TILE = 256


def inverse(matrix: Floats, ridge: Floats | float) -> Floats:
    """inverse(matrix + diag(ridge)) for a symmetric matrix, by sweeping out one tile of rows at a time.

    LAPACK would do, but its rounding changes with the number of threads, which reorders near-tied
    items, and it cannot be interrupted. This is as little arithmetic, all of it matrix products.
    """
    size = len(matrix)
    # Where it costs nothing, double precision keeps identical items exactly tied.
    swept: Floats = matrix.astype(np.float64 if size <= 2 * TILE else np.float32)
    swept[np.diag_indices(size)] += ridge
    tiles = [slice(first, min(first + TILE, size)) for first in range(0, size, TILE)]
    with one_blas_thread():
        for pivot in tiles:
            # Only the lower triangle is kept up to date.
            column = np.vstack([swept[pivot, : pivot.start].T, swept[pivot.start :, pivot]])
            corner = np.linalg.inv(column[pivot].astype(float)).astype(swept.dtype)
            list(run(partial(_sweep, swept, column, corner, pivot), tiles[::-1], local=True))
    for tile in tiles:
        swept[: tile.start, tile] = swept[tile, : tile.start].T
    np.negative(swept, out=swept)
    return swept


def _sweep(swept: Floats, column: Floats, corner: Floats, pivot: slice, rows: slice) -> None:
    if rows == pivot:
        swept[rows, : rows.start] = corner @ column[: rows.start].T
        swept[rows, rows] = -corner
        return
    scaled = column[rows] @ corner
    swept[rows, : rows.stop] -= scaled @ column[: rows.stop].T
    if rows.start > pivot.start:
        swept[rows, pivot] = scaled
