"""Each item's nearest, from ratings on disk: a measure's sums add up over the partitions of users."""

from collections.abc import Hashable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.compute import blocks, memory_per_thread, run
from fuzzrec.data.partitions import Partitioned
from fuzzrec.data.totals import Tally
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels import neighbors as kernels
from fuzzrec.kernels.tracing import Per
from fuzzrec.similarity.co_ratings import Rated, moments, of_moments
from fuzzrec.similarity.comparer import Active, Comparer
from fuzzrec.similarity.measures import Measure
from fuzzrec.similarity.ratings import longest_affordable, ordered, sampled

_OF_ITEMS = (Per.X, Per.Y)


class _Part(NamedTuple):
    """All that the formula reads of one partition."""

    by_item: Rows
    by_user: Rows
    inputs: dict[tuple[Hashable, Per], Floats]
    moments: Floats


def summable(measure: Measure, active: Active, scale: Scale) -> kernels.Formula | None:
    """The measure's formula, unless it is more than sums over the common raters, as ranks are."""
    nothing = Rated(Rows.empty(0), Rows.empty(0))
    comparer = Comparer(measure, nothing, nothing, 0, scale, active)
    return None if comparer.ranks else comparer.formula


def nearest_items(
    measure: Measure, users: Partitioned[Rated], counts: Ints, lengths: Tally, scale: Scale, k: int
) -> Rows:
    """As `Neighborhood.all_nearest`. `counts` are the items' numbers of ratings, and `lengths` the users'."""
    active, width = (
        Active(int(lengths.counts[lengths.values > 0].sum()), int((counts > 0).sum())),
        len(counts),
    )
    formula = summable(measure, active, scale)
    assert formula
    most = longest_affordable(lengths.values.repeat(lengths.counts), measure.comparisons)
    before = np.cumsum([0, *users.each(_size)] if most else [0] * (len(users) + 1)).tolist()
    prepare = partial(_prepared, measure, active, scale, width, most)
    parts = users.paired(prepare, before[:-1]).kept("Preparing ratings")
    whole = reduce(np.add, (part.moments for part in parts))
    of_items = {
        each: of_moments(str(each[0]), whole, scale) for each in formula.inputs if each[1] in _OF_ITEMS
    }
    rated = np.flatnonzero(counts)
    # Every block reads every partition, so blocks are as large as memory allows.
    items = [
        rated[at] for at in blocks(np.full(len(rated), 4 * formula.floats(width)), memory_per_thread() / 4)
    ]
    job = partial(_nearest, formula, parts, of_items, width, k)
    return Rows.stack(list(run(job, items, "Finding neighbors"))).placed(rated, width)


def _size(users: Rated) -> int:
    return len(users.ratings.column)


def _prepared(
    measure: Measure, active: Active, scale: Scale, width: int, most: int | None, users: Rated, before: int
) -> _Part:
    items = Rated(*(rows.transposed(width) for rows in users))
    comparer = Comparer(measure, users, sampled(users, most, before), width, scale, active)
    assert comparer.formula
    read = comparer.reader(items)
    inputs = {
        each: read(*each).astype(np.float32) for each in comparer.formula.inputs if each[1] not in _OF_ITEMS
    }
    own = moments(users.ratings.column, users.ratings.value, width, scale)
    return _Part(kernels.cells(items.ratings), kernels.cells(comparer.sample.ratings), inputs, own)


def _nearest(
    formula: kernels.Formula,
    parts: Partitioned[_Part],
    of_items: dict[tuple[Hashable, Per], Floats],
    width: int,
    k: int,
    items: Ints,
) -> Rows:
    sums = np.zeros((len(items), formula.floats(width)), np.float32)
    for part in parts:
        inputs = part.inputs | of_items
        on_part = partial(formula.run, read=partial(_input, inputs), query=part.by_item, index=part.by_user)
        on_part(kernels.add_rows, own=items, width=width, argument=sums)
    runs = blocks(np.full(len(items), width), 2**20)
    tables = (
        on_part(kernels.finish_rows, own=items[at], width=width, argument=sums[at[0] : at[-1] + 1])
        for at in runs
    )
    return Rows.stack([ordered(kernels.strongest(table, k)) for table in tables])


def _input(inputs: dict[tuple[Hashable, Per], Floats], name: Hashable, per: Per) -> Floats:
    return inputs[name, per]
