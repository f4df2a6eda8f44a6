"""Item vectors under which a history points at the item that came next, by a sampled softmax."""

from typing import Any

import numpy as np

from fuzzrec.arrays import Floats, Ints
from fuzzrec.compute import one_blas_thread

BATCH, RIVALS = 1024, 256
"""Each batch of examples is set against the same few items, drawn at random."""
TEMPERATURE, RATE, DROPOUT = 0.1, 0.4, 0.3


def unit(vectors: Floats) -> Floats:
    """Each row scaled to a length of 1. One that is only rounding noise stays near 0."""
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))
    return scaled


class _Vectors:
    """Rows of length 1 that AdaGrad moves."""

    def __init__(self, start: Floats) -> None:
        self.rows, self._squares = unit(start), np.full((len(start), 1), 1e-3, np.float32)

    def descend(self, uses: Any, gradients: Floats) -> None:
        """`uses` is a sparse table with a row for each gradient: how much each item is in that vector."""
        by_item = uses.T.tocsr()
        items = np.flatnonzero(np.diff(by_item.indptr))
        gradients = by_item[items] @ gradients
        self._squares[items] += (gradients**2).sum(axis=1, keepdims=True)
        self.rows[items] = unit(self.rows[items] - RATE * gradients / np.sqrt(self._squares[items]))


def predicting_vectors(histories: Any, wanted: Ints, start: Floats, examples: int) -> tuple[Floats, Floats]:
    """A vector for each item as part of a history, and one as the item wanted, from `start` on.

    `histories` is a SciPy table with a row of item weights for each of `wanted`. A history scores an item by
    the cosine of its weighted sum with that item's vector.
    """
    from scipy.sparse import csr_array, eye_array

    random, sources, targets = np.random.default_rng(0), _Vectors(start), _Vectors(start)
    chance = np.sqrt(np.bincount(wanted, minlength=len(start)) + 1)
    # A rival that is drawn more often must count for less, or popular items would be pushed away.
    bias, items = -np.log(chance).astype(np.float32), csr_array(eye_array(len(start), dtype=np.float32))
    order = np.concatenate([random.permutation(len(wanted)) for _ in range(-(-examples // len(wanted)))])
    drawn = random.choice(len(start), (examples // BATCH, RIVALS), p=chance / chance.sum())
    with one_blas_thread():
        for batch, rivals in zip(order[: len(drawn) * BATCH].reshape(-1, BATCH), drawn, strict=True):
            own, right = histories[batch], wanted[batch]
            own.data *= random.random(len(own.data)) > DROPOUT
            length = np.linalg.norm(total := own @ sources.rows, axis=1, keepdims=True) + np.float32(1e-6)
            vector, hits, others = total / length, targets.rows[right], targets.rows[rivals]
            odds = np.exp(vector @ others.T / TEMPERATURE + bias[rivals])
            own_odds = np.exp((vector * hits).sum(axis=1) / TEMPERATURE + bias[right])
            odds *= ((length[:, 0] > 1e-3) / (odds.sum(axis=1) + own_odds))[:, None]
            missed = odds.sum(axis=1, keepdims=True)
            pull = odds @ others - missed * hits
            targets.descend(items[np.append(rivals, right)], np.vstack([odds.T @ vector, -missed * vector]))
            sources.descend(own, (pull - vector * (pull * vector).sum(axis=1, keepdims=True)) / length)
    return sources.rows, targets.rows
