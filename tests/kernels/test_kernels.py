"""Each kernel against plain NumPy. The model tests hold the neighbor search and votes to the formulas."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from fuzzrec.arrays import Rows
from fuzzrec.kernels import neighbors, scoring, sets
from fuzzrec.kernels.regression import regress_locally

randoms = st.integers(0, 10_000).map(np.random.default_rng)


def table(random, height, width, low=-3, dtype=np.float32):
    """Few distinct values, so that ties and zeros are common."""
    return (random.integers(low, 4, (height, width)) * (random.random((height, width)) < 0.6) / 4).astype(
        dtype
    )


def sparse(dense):
    return Rows.dense(dense).where(dense.ravel() != 0)


@given(randoms, st.integers(1, 45))
def test_pruning_keeps_the_largest_and_breaks_ties_by_id(random, k):
    dense, ids = table(random, 4, 40), random.permutation(40)
    found = neighbors.pruned(Rows.dense(dense, ids), dense.ravel(), k)
    for row, values in enumerate(dense):
        expected = sorted((-value, id) for value, id in zip(values, ids, strict=True) if value > 0)[:k]
        assert (
            sorted(zip(-found.value[found.span(row)], found.column[found.span(row)], strict=True)) == expected
        )


@given(randoms, st.integers(1, 12))
def test_the_k_most_similar_voters_have_a_say(random, k):
    similarities, votes = table(random, 2, 200, 0), table(random, 3, 200)
    asked = Rows.dense(np.zeros((2, 3), np.float32))
    expected = []
    for own, given_votes in ((own, each) for own in similarities for each in votes):
        best = sorted(np.flatnonzero(given_votes), key=lambda voter: -own[voter])[:k]
        expected.append([own[best] @ given_votes[best], own[best].sum()])
    assert neighbors.vote_by_table(similarities, asked, sparse(votes), k).T.tolist() == expected
    assert neighbors.vote(sparse(similarities), 200, asked, sparse(votes), k).T.tolist() == expected


@given(randoms)
def test_spreading_and_its_terms(random):
    weights, relation = table(random, 3, 8), table(random, 8, 9)
    terms = np.where((weights[:, :, None] < 0) & (relation < 0), 0, weights[:, :, None] * relation)
    scoring.spread(sparse(weights), sparse(relation), scores := np.zeros((3, 9), np.float32))
    assert scores == pytest.approx(terms.sum(axis=1))
    assert scoring.dense_product(sparse(weights), relation) == pytest.approx(weights @ relation)
    targets = random.permutation(9)[:4].astype(np.int32)
    found = scoring.contributions(Rows.dense(weights[:1]), sparse(relation), targets, 9)
    assert found == pytest.approx(terms[0].T[targets])
    sums = np.ones((8, 4), np.float32)
    scoring.add_columns(relation, targets, sums)
    assert sums == pytest.approx(1 + relation[:, targets])
    block, rows, columns = np.zeros((8, 9), np.float32), np.array([5, 2]), targets.astype(int)
    scoring.add_block(sums[:2], rows, columns, relation[0], block)
    assert block[np.ix_(rows, columns)] == pytest.approx(sums[:2] * relation[0, columns])
    assert not np.delete(block, rows, axis=0).any()


@given(randoms, st.integers(1, 80), st.booleans(), st.booleans())
def test_best_lists(random, n, allow_seen, with_ties):
    scores, ties, seen = table(random, 3, 150), table(random, 3, 150, 0), table(random, 3, 150, 0, float)
    popularity, allowed = table(random, 1, 150, 0)[0], random.random(150) < 0.7
    given_ties = ties if with_ties else scoring.NO_TIES
    lists, peaks = scoring.best_lists(
        scores.copy(), given_ties, popularity, sparse(seen), allowed, allow_seen, n
    )
    for row, own in enumerate(scores):
        second = ties[row] * with_ties
        second = np.where((own == 0) & (second == 0), popularity - 2, second)
        open_items = np.flatnonzero(allowed & (allow_seen | (seen[row] == 0)))
        expected = sorted(open_items, key=lambda item: (-own[item], -second[item], item))[:n]
        assert lists.column[lists.span(row)].tolist() == expected
        assert lists.value[lists.span(row)].tolist() == own[expected].tolist()
        assert peaks[row] == own[seen[row] == 0].max(initial=0)


INTERRUPTED = """
import signal, numpy as np
from fuzzrec.arrays import Rows
from fuzzrec.kernels.neighbors import pruned
rows = Rows.dense(np.random.default_rng(0).random((1000, 1000), np.float32))
pruned(rows, rows.value, 5)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(5):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            pruned(rows, rows.value, 5)
    except KeyboardInterrupt:
        pass
"""


def test_ctrl_c_during_a_kernel_is_an_exception_and_no_crash():
    subprocess.run([sys.executable, "-c", INTERRUPTED], check=True)


def test_later_counts_in_short_rows_and_long():
    sizes = [6, 0, scoring.SHORT_ROW + 1, scoring.SHORT_ROW, 1]
    rows = [np.random.default_rng(size).integers(0, 5 + size // 3, size).astype(float) for size in sizes]
    expected = np.concatenate([(times > times[:, None]).sum(axis=1) for times in rows])
    assert scoring.later_counts(np.cumsum([0, *sizes]), np.concatenate(rows)).tolist() == expected.tolist()


@given(randoms, st.booleans())
def test_overlaps(random, dense):
    grades = table(random, 7, 5, 0, float)
    intersections, dots = np.minimum(grades[:, None], grades).sum(axis=2), grades @ grades.T
    common, dot = sets.overlaps(sparse(grades), sparse(grades.T), 7, 49, dense)
    cells = np.divmod(np.arange(49), 7) if dense else (common.row, common.column)
    assert len(dot) == (49 if dense else np.count_nonzero(dots))
    assert (common.value, dot) == (pytest.approx(intersections[cells]), pytest.approx(dots[cells]))
    pairs = sets.pair_overlaps(sparse(grades), *np.divmod(np.arange(49, dtype=np.int32), 7))
    assert pairs == (pytest.approx(intersections.ravel()), pytest.approx(dots.ravel()))


@given(randoms)
def test_local_regressions_are_non_negative_ridge(random):
    x, ridge = table(random, 30, 8, 0), 20
    gram = x.T @ x
    near = sparse((gram - np.diag(np.diag(gram)))[3:])
    place = np.array([0, 1, 2, -1, -2, -3, -4, -5], np.int32)
    weights = regress_locally(near, place, gram[:3, :3].copy(), np.diag(gram) + ridge, np.arange(5))
    for row in range(5):
        others = near.column[near.span(row)]
        design = np.vstack([x[:, others], ridge**0.5 * np.eye(len(others))])
        expected, _ = nnls(design, np.append(x[:, 3 + row], np.zeros(len(others))))
        assert weights[near.span(row)] == pytest.approx(expected, abs=1e-4)
