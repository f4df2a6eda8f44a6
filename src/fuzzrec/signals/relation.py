"""How far liking one item predicts liking another: a ridge regression of each on all the rest.

This is Steck's EASE (2019) on graded memberships: with P = inverse(X'X + ridge), W = -P / diag(P).
In dense data it adds the broad directions of taste, which the ridge shrinks as if they were noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.data.partitions import Partitioned
from fuzzrec.data.totals import Tally, history_lengths
from fuzzrec.kernels import neighbors
from fuzzrec.kernels.inverse import inverse
from fuzzrec.kernels.pairs import product
from fuzzrec.kernels.regression import regress_locally
from fuzzrec.kernels.scoring import spread
from fuzzrec.kernels.singular import leading_eigenvectors
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Linked
from fuzzrec.signals.links import summed
from fuzzrec.signals.training import LONGEST, Appeal, Training, Unit, ages, most_rated, only
from fuzzrec.similarity.ratings import WORK_AT_ONCE

DENSE_ITEMS = 4096
"""The most-rated items are solved together. Each of the others is regressed on its nearest alone."""
NEAREST = 100
CORE_ITEMS = 1500
"""Settings are tried on this many of the most-rated items."""
SITTING = 16
"""Ratings given in a row, about this many, also count as a small profile of their own."""
DIRECTIONS, BROAD = 96, 0.35
"""The most directions of taste, and how much they add."""
STRONGEST = 50


@dataclass(frozen=True, eq=False)
class Relation(Linked):
    hears_dislikes = True

    appeal: Appeal

    def weights(self, query: Query) -> Rows:
        return query.once(self.appeal)


@dataclass(frozen=True, eq=False)
class OwnRelation(Relation):
    scope = ("new", "had")

    scaled: bool
    """Whether weights are divided by their length, so that learned sets mean the same for any history."""

    def weights(self, query: Query) -> Rows:
        return query.once(Unit(self.appeal) if self.scaled else self.appeal)


class Related(NamedTuple):
    """Two tables that come out of one pass over the co-ratings."""

    weights: Rows
    """W, with each row cut to its largest weights."""
    cosines: Rows
    """Each item's nearest by cosine, squared and relative to its very nearest."""


def fit(training: Training) -> Iterator[Relation]:
    if training.wants(name := "is liked along with their items"):
        yield OwnRelation(name, training.for_all_goals(relate).weights, training.appeal, not training.fixed)
    if training.fixed or training.goal == "cart" or not training.sparse:
        return
    if training.wants(name := "is closely tied to one of their items"):
        # Where most links rest on one or two people, one strong link says more than many weak ones.
        links = training.for_all_goals(relate).weights
        yield OwnRelation(
            name, hedged(neighbors.pruned(links, links.value, STRONGEST), 2), training.appeal, True
        )


def hedged(links: Rows, power: float) -> Rows:
    """Zadeh's hedges. Below 1, a sum favors what several items agree on; above, what one is sure of."""
    return links.with_values(np.sign(links.value) * np.abs(links.value) ** np.float32(power))


def typical_length(lengths: Tally) -> float:
    """How long the history is that a typical rating belongs to."""
    sizes = np.minimum(lengths.values, LONGEST)
    return float((lengths.counts @ sizes**2) / max(lengths.counts @ sizes, 1)) or 1


def training_rows(appeal: Appeal, raters: Ints, typical: float, people: Query) -> Rows:
    """X: a row of memberships per user, and with an order one more per sitting. `raters` is by item."""
    if people.ratings.sizes.max(initial=0) > LONGEST:  # Such a history keeps its most-rated items.
        people = only(people, neighbors.survivors(people.ratings, raters[people.ratings.column], LONGEST))
    likings, later, sizes = people.ratings, ages(people), people.ratings.sizes
    grades = appeal.memberships(people.likings).astype(np.float32)
    # Pairs grow with the square of a history, so heavy raters would otherwise drown the rest.
    tables = [likings.with_values(grades * np.repeat((np.maximum(sizes, 1) / typical) ** -0.15, sizes))]
    if later is not None:
        counts = sizes // SITTING + 1
        sitting = np.repeat(np.cumsum(counts) - counts, sizes) + (later // SITTING).astype(np.int32)
        tables.append(Rows.group(sitting, likings.column, grades, (counts.sum(), len(raters))))
    return Rows.stack([rows.where(rows.value > 0) for rows in tables])


def restricted(rows: Rows, columns: Ints, width: int) -> Rows:
    """Only these columns, which must rise, numbered from 0."""
    place = np.full(width, -1, np.int32)
    place[columns] = np.arange(len(columns))
    column = place[rows.column]
    return Rows(rows.start, column, rows.value).where(column >= 0)


def gram(items: Ints, width: int, rows: Rows) -> Floats:
    """X'X among these items."""
    table = np.empty((size := len(items), size), np.float32)
    columns = (own := restricted(rows, items, width)).transposed(size)
    parts = blocks(columns.sums(own.sizes[columns.column].astype(float)) + 16 * size, WORK_AT_ONCE)
    for part, block in zip(
        parts, run(partial(_gram_rows, columns, own), parts, "Relating items"), strict=True
    ):
        table[part[0] : part[-1] + 1] = block
    return table


def _gram_rows(columns: Rows, rows: Rows, part: Ints) -> Floats:
    spread(columns.take(part), rows, table := np.zeros((len(part), columns.height), np.float32))
    return table


def penalties(squares: Floats, ridge: float) -> Floats:
    """Each item's ridge. Growing with the root of its ratings, one setting fits data of most sizes."""
    penalties: Floats = ridge * np.sqrt(squares + 1)
    return penalties


def regressions(precision: Floats, rows: Ints) -> Floats:
    """Some rows of W, from P."""
    weights = (precision[rows] / -np.diag(precision)).astype(np.float32, copy=False)
    weights[np.arange(len(rows)), rows] = 0
    return weights


def broad_directions(table: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Two factors of the projection on the directions in which X varies by more than the penalty.

    Their edge is fuzzy: a direction counts not at all at 0.9 of the penalty, and fully from 1.3.
    """
    scale = (penalty**-0.5).astype(np.float32)[:, None]
    values, vectors = leading_eigenvectors(table, scale, DIRECTIONS)
    membership = np.clip((values - 0.9) / 0.4, 0, 1)
    membership[-1] = 0  # The largest is only popularity.
    return vectors * scale * (BROAD * membership), (vectors / scale).T


def lifts(counts: Ints, novelty: float) -> Floats:
    """A factor per item that favors the less known. Validation sees only the core, so it stops there."""
    core = counts[most_rated(counts, CORE_ITEMS)]
    relative = np.maximum(counts, core.min()) / core.mean() if len(core) else np.ones(len(counts))
    return (relative**-novelty).astype(np.float32)


def relate(training: Training) -> Related:
    data, recipe = training.data, training.recipe
    typical = typical_length(data.total(history_lengths))
    rows = training.people.through(partial(training_rows, training.appeal, data.item_counts, typical))
    rows = rows.kept("Weighing histories")
    return related(rows, data.item_counts, recipe.ridge, recipe.novelty, training.links, not training.sparse)


def related(
    rows: Partitioned[Rows], counts: Ints, ridge: float, novelty: float, links: int, broad: bool = False
) -> Related:
    """From the rows of X, and each item's number of ratings. `broad` adds the broad directions."""
    width = len(counts)
    squares = rows.sum(partial(_squares, width))
    head, lift = most_rated(counts * (squares > 0), DENSE_ITEMS), lifts(counts, novelty)
    if not len(head):
        return Related(Rows.empty(width), Rows.empty(width))
    table = rows.sum(partial(gram, head, width), "Relating items")
    precision = inverse(table, penalty := penalties(squares[head], ridge))
    left, right = broad_directions(table, penalty) if broad else (table[:, :0], table[:0])
    # Damped, so that sharing their only two raters does not make two items similar.
    inverse_norm = ((squares + 5) ** -0.5).astype(np.float32)

    def strongest(part: Ints) -> tuple[Rows, Rows]:
        with one_blas_thread():
            dense = regressions(precision, part) + (left[part] @ right).astype(np.float32)
        cosines = table[part] * inverse_norm[head]
        dense[np.arange(len(part)), part] = cosines[np.arange(len(part)), part] = 0
        weights = Rows.dense(dense * lift[head], head)
        nearest = neighbors.pruned(weights.with_values(cosines.ravel()), cosines.ravel(), NEAREST)
        return neighbors.pruned(weights, np.abs(weights.value), links), nearest

    tables = zip(*run(strongest, blocks(np.full(len(head), len(head)), 2**18), local=True), strict=True)
    found, nearest = (Rows.stack(part).placed(head, width) for part in tables)
    if len(tail := np.setdiff1d(np.flatnonzero(squares), head)):
        diagonal = (squares + penalties(squares, ridge)).astype(np.float32)
        near, regressed = _regress_tail(rows, diagonal, tail, head, table, np.diag(precision))
        found = found.plus(regressed.with_values(regressed.value * lift[regressed.column]), width)
        found = neighbors.pruned(found, np.abs(found.value), links)
        nearest = nearest.plus(near.with_values(near.value * inverse_norm[near.column]), width)
    return Related(found, nearest.with_values((nearest.value / nearest.peaks()[nearest.row]) ** 2))


def _squares(width: int, rows: Rows) -> Floats:
    return np.bincount(rows.column, rows.value**2, width).astype(float)


def _regress_tail(
    rows: Partitioned[Rows], diagonal: Floats, tail: Ints, head: Ints, table: Floats, head_precision: Floats
) -> tuple[Rows, Rows]:
    """For the items outside the dense solve: their largest entries of X'X, and the links to and from them."""
    width = len(diagonal)
    sides = rows.through(partial(_with_columns, np.isin(np.arange(width), tail))).kept()
    prune, pairs = partial(_nearest, (diagonal**-0.5).astype(np.float32)), sides.sum(_pairs)[tail]
    near = summed(sides, _co_rated, prune, tail, pairs, width, "Relating rare items")
    # One lookup for both: a head item's row in the table, or -1 less a tail item's row in `near`.
    place = np.zeros(width, np.int32)
    place[head], place[tail] = np.arange(len(head)), -1 - np.arange(len(tail))
    job = partial(regress_locally, near, place, table, diagonal)
    weight = np.concatenate(list(run(job, blocks(near.sizes**2 + 64, 2**23), "Weighing rare items")))
    unexplained = np.maximum(diagonal[tail] - near.sums(weight * near.value), diagonal[tail] / 2)
    by_target = near.with_values(weight).where(weight > 0)
    # P is symmetric, so a tail item's regression on a head item gives the link back as well.
    back = by_target.where(place[by_target.column] >= 0)
    back = back.with_values(back.value / (unexplained[back.row] * head_precision[place[back.column]]))
    links = by_target.placed(tail, width).transposed(width).plus(back.placed(tail, width), width)
    return near.placed(tail, width), links


def _with_columns(rare: Bools, rows: Rows) -> tuple[Rows, Rows]:
    """The rare items' columns of X, and the rows that have any of them."""
    rows = rows.take(np.flatnonzero(rows.where(rare[rows.column]).sizes))
    return rows.where(rare[rows.column]).transposed(len(rare)), rows


def _pairs(sides: tuple[Rows, Rows]) -> Floats:
    columns, rows = sides
    return columns.sums(rows.sizes[columns.column].astype(float))


def _co_rated(sides: tuple[Rows, Rows], items: Ints) -> Rows:
    columns, rows = sides
    return product(columns, items, rows, columns.height)


def _nearest(inverse_norm: Floats, counts: Rows, items: Ints) -> Rows:
    """For each item, its entries of X'X with the items nearest by cosine."""
    others = counts.column != items.astype(np.int32).repeat(counts.sizes)
    return neighbors.pruned(counts, counts.value * inverse_norm[counts.column] * others, NEAREST)
