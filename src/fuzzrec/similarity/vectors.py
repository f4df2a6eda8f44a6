"""The cosine between items' embeddings, with the methods of `SetSimilarities`."""

from copy import copy
from functools import cached_property

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread
from fuzzrec.kernels.scoring import add_product, dense_product

WIDEST = 256
"""Longer vectors are compared along this many of their principal axes."""
SAMPLE = 8192
"""How many vectors those axes are found from."""


class VectorSimilarities:
    """No table is kept: a history's vectors are added up first, and then compared with each item once."""

    def __init__(self, column: pl.Series) -> None:
        self.described: Bools = column.is_not_null().to_numpy()
        self.group = np.arange(len(column), dtype=np.int32)
        self.targets: Ints | slice = slice(None)
        known, rows = column.drop_nulls(), np.flatnonzero(self.described)
        width = len(known[0]) if len(known) else 1
        # The kernel takes its numbers eight at a time.
        self.vectors = np.zeros((len(column), min(-(-width // 8) * 8, WIDEST)), np.float32)

        def table(cells: pl.Series) -> Floats:
            return _unit(cells.list.to_array(width).to_numpy().astype(np.float32))

        with one_blas_thread():
            axes = np.eye(width, self.vectors.shape[1], dtype=np.float32)
            if width > WIDEST:
                sample = table(known.gather_every(len(known) // SAMPLE + 1))
                axes = np.linalg.eigh(sample.T @ sample)[1][:, -WIDEST:]
            for block in blocks(np.ones(len(rows), int), SAMPLE) if len(rows) else ():
                self.vectors[rows[block]] = _unit(table(known.slice(block[0], len(block))) @ axes)

    @property
    def bytes_needed(self) -> float:
        return 2.0 * self.vectors.nbytes

    @cached_property
    def _across(self) -> Floats:
        return np.ascontiguousarray(self.vectors[self.targets].T)

    def toward(self, items: Ints) -> tuple["VectorSimilarities", Ints]:
        part = copy(self)
        part.targets = items
        vars(part).pop("_across", None)
        return part, np.arange(len(items), dtype=np.int32)

    def pairs(self, left: Ints, right: Ints) -> Floats:
        parts = blocks(np.ones(len(left), int), SAMPLE)
        return np.concatenate([(self.vectors[left[p]] * self.vectors[right[p]]).sum(axis=1) for p in parts])

    def spread(self, weights: Rows) -> Floats:
        scores = np.zeros((weights.height, self._across.shape[1]), np.float32)
        add_product(dense_product(weights, self.vectors), self._across, scores)
        return scores

    def spend(self, cells: float) -> None:
        """There is no table to make."""


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
