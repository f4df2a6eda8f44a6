"""Broad tastes: a low-rank model of what biases leave unexplained, fitted by variational Bayes.

Users and items are Gaussian vectors whose prior mean depends on what was rated at all. Priors and
noise are estimated from the data, so there is nothing to tune.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.kernels.scoring import dense_product
from fuzzrec.kernels.singular import singular_vectors

RANK = 16
HABITS = 32
"""The dimensions in which "who rated what" is summed up."""
_LOWER = np.tril_indices(RANK)
_UNPACK = np.zeros((RANK, RANK), int)
_UNPACK[_LOWER] = _UNPACK.T[_LOWER] = np.arange(len(_LOWER[0]))


class Factors(NamedTuple):
    """Of the users or of the items. The first three fields have a row for each of them."""

    means: Floats
    moments: Floats
    """The lower triangle of E[x x']."""
    habits: Floats
    prior: Floats
    """From the other side's traits to their prior mean."""
    precision: Floats
    """Of the other side's prior, over that of the noise."""
    noise: Floats
    """The variance of a rating around its prediction."""

    def padded(self, height: int) -> "Factors":
        """With rows of 0 for members that came after the fit."""
        if height == len(self.means):
            return self
        means, moments, habits = (np.pad(rows, [(0, height - len(rows)), (0, 0)]) for rows in self[:3])
        return self._replace(means=means, moments=moments, habits=habits)

    def opposite(self, deviations: Rows) -> Floats:
        """The vectors of the other side's members, known or not, from their rows of deviations."""
        parts = _parts(deviations)
        return np.vstack([found[0] for found in run(partial(self.posterior, deviations), parts, local=True)])

    def posterior(self, deviations: Rows, part: Ints) -> tuple[Floats, Floats, float]:
        """Means, packed covariances, and the expected squared error of the ratings."""
        rows = deviations.take(part)
        moments = dense_product(rows.with_values(np.ones(len(rows.value))), self.moments)[:, _UNPACK]
        pull = dense_product(rows, self.means)
        spread = np.linalg.inv(moments + self.precision)
        mean = np.einsum("nab,nb->na", spread, pull + self.traits(rows) @ self.prior @ self.precision)
        spread *= self.noise
        fit = np.einsum("na,nab,nb->", mean, moments, mean, optimize=True) + np.vdot(moments, spread)
        return mean, spread[:, *_LOWER], float(rows.value @ rows.value - 2 * np.vdot(pull, mean) + fit)

    def traits(self, rows: Rows) -> Floats:
        habits = dense_product(rows.with_values(np.ones(len(rows.value))), self.habits)
        habits /= np.maximum(np.linalg.norm(habits, axis=1, keepdims=True), 1e-9)
        return np.column_stack([habits, np.log1p(rows.sizes) - 4, np.ones(rows.height)]).astype(np.float32)


def start(by_user: Rows, by_item: Rows) -> tuple[Factors, Factors]:
    """Users and items before any round: only the items' vectors matter yet."""
    noise = np.float32(np.mean(by_user.value**2) + 1e-6)
    ones = np.ones(len(by_user.value))
    user_habits, item_habits = _embedding(by_user.with_values(ones), by_item.with_values(ones), HABITS, 1)
    vectors = _embedding(by_user, by_item, RANK, 20)[1]
    size = np.sqrt(by_item.sizes @ vectors**2 / len(ones)) + 1e-9
    vectors = (vectors / size * 0.35 * np.sqrt(noise)).astype(np.float32)
    vectors[:, -1] = 0.5 * np.sqrt(noise)  # One direction starts as what is left of the users' biases.
    prior, eye = np.zeros((HABITS + 2, RANK), np.float32), np.eye(RANK, dtype=np.float32)
    users = Factors(vectors[:0], vectors[:0], user_habits, prior, 7 * eye, np.array(0.8 * noise))
    return users, Factors(
        vectors, _squares(vectors), item_habits, prior, 7 * noise * eye, np.array(0.8 * noise)
    )


def improved(
    users: Factors, items: Factors, by_user: Rows, by_item: Rows, rounds: int
) -> tuple[Factors, Factors]:
    with one_blas_thread():
        user_traits, item_traits = items.traits(by_user), users.traits(by_item)
        for _ in range(rounds):
            users, items = _updated(users, items, by_user, user_traits)
            items, users = _updated(items, users, by_item, item_traits)
    return users, items


def rehearsed(
    users: Factors, items: Factors, by_user: Rows, share: float, rounds: int
) -> tuple[Factors, Factors]:
    """`improved` on only a share of the users, which brings the items most of the way."""
    some = np.flatnonzero(np.random.default_rng(0).random(by_user.height) < share)
    rows, sample = by_user.take(some), users._replace(habits=users.habits[some])
    sample, items = improved(sample, items, rows, rows.transposed(len(items.habits)), rounds)
    return sample._replace(habits=users.habits), items


def _updated(side: Factors, other: Factors, deviations: Rows, traits: Floats) -> tuple[Factors, Factors]:
    """One side's vectors given the other's, then the prior and noise that fit them best."""
    means, spreads, errors = zip(
        *run(partial(other.posterior, deviations), _parts(deviations), local=True), strict=True
    )
    mean, spread = np.vstack(means), np.vstack(spreads)
    noise = np.array(max(sum(errors) / len(deviations.value), 1e-4), np.float32)
    # Members with few ratings mostly echo the prior, and would only slow its learning.
    weight = (np.minimum(deviations.sizes, 100) / 100).astype(np.float32)
    weighted = traits.T * weight
    prior = np.linalg.solve(weighted @ traits + np.eye(HABITS + 2, dtype=np.float32), weighted @ mean)
    rest = mean - traits @ prior
    covariance = ((rest.T * weight) @ rest + (weight @ spread)[_UNPACK]) / weight.sum()
    covariance += np.eye(RANK) * (1e-4 * np.trace(covariance) + 1e-12)
    precision = (np.linalg.inv(covariance) * noise).astype(np.float32)
    rescaled = side.precision * noise / side.noise
    return (
        side._replace(means=mean, moments=spread + _squares(mean), precision=rescaled, noise=noise),
        other._replace(prior=prior, precision=precision, noise=noise),
    )


def _squares(vectors: Floats) -> Floats:
    return np.ascontiguousarray(vectors[:, _LOWER[0]] * vectors[:, _LOWER[1]])


def _parts(rows: Rows) -> list[Ints]:
    return blocks(rows.sizes + 200, 2**18)


def _embedding(by_user: Rows, by_item: Rows, rank: int, damping: float) -> tuple[Floats, Floats]:
    """The leading singular vectors of a table scaled by its rows' and columns' sizes."""
    left, right = singular_vectors(by_user, by_item, rank, damping)
    user_scale, item_scale = ((rows.sizes[:, None] + damping) ** -0.5 for rows in (by_user, by_item))
    return (left * user_scale).astype(np.float32), (right * item_scale).astype(np.float32)
