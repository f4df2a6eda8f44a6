"""The leading singular vectors of a sparse table, and eigenvectors of a dense one, by subspace iteration."""

from typing import Any

import numpy as np

from fuzzrec.arrays import Floats, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.kernels.scoring import dense_product


def singular_vectors(
    rows: Rows, columns: Rows, rank: int, damping: float, scaled: bool = True
) -> tuple[Floats, Floats]:
    """The left and right vectors, the leading one first, of a table given by row and by column.

    If `scaled`, its rows and columns are first divided by the roots of their sizes plus `damping`.
    """
    scales = [
        ((side.sizes[:, None] + damping) ** (-0.5 * scaled)).astype(np.float32) for side in (rows, columns)
    ]

    def step(side: Rows, vectors: Floats, scale: Floats) -> Floats:
        parts = blocks(side.sizes + 8, 2**16)
        images = list(
            run(lambda part: dense_product(side.take(part), vectors) * scale[part], parts, local=True)
        )
        turn = _whitening(sum(run(_gram, images, local=True))).astype(np.float32)
        return np.vstack(list(run(lambda image: image @ turn, images, local=True)))

    right: Floats = np.random.default_rng(0).standard_normal((columns.height, rank + 8)).astype(np.float32)
    with one_blas_thread():
        for _ in range(5):
            left = step(rows, right * scales[1], scales[0])
            right = step(columns, left * scales[0], scales[1])
    return np.ascontiguousarray(left[:, :rank]), np.ascontiguousarray(right[:, :rank])


def leading_eigenvectors(table: Floats, scale: Floats, rank: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of scale * table * scale', for a symmetric table, and a column for each."""

    def image(vectors: Any) -> Any:
        scaled, parts = vectors * scale, blocks(np.ones(len(table)), 512)
        rows = run(lambda part: table[part[0] : part[-1] + 1] @ scaled, parts, local=True)
        return np.vstack(list(rows)) * scale

    # As in `inverse`, double precision keeps identical items tied where it costs nothing.
    size, kind = min(rank + 32, len(table)), np.float64 if len(table) <= 512 else np.float32
    vectors = np.random.default_rng(0).standard_normal((len(table), size)).astype(kind)
    with one_blas_thread():
        for _ in range(4):
            vectors = (found := image(vectors)) @ _whitening(_gram(found.astype(float))).astype(kind)
        vectors = np.linalg.qr(image(vectors))[0]
        values, turn = np.linalg.eigh(vectors.T @ image(vectors))
        return values[-rank:], vectors @ turn[:, -rank:]


def _gram(vectors: Floats) -> Floats:
    return (vectors.T @ vectors).astype(float)


def _whitening(gram: Any) -> Floats:
    """What makes vectors with these inner products orthonormal, the longest first. It is quicker than QR."""
    values, directions = np.linalg.eigh(gram)
    turn: Floats = directions / np.sqrt(np.maximum(values, 1e-6 * values.max() + 1e-30))
    return turn[:, ::-1]
