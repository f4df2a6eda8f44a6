"""Attribute similarity: how similar items are as fuzzy sets of their catalog values."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, run
from fuzzrec.data.catalog import Attribute, Catalog, parse_condition
from fuzzrec.fuzzy.membership import Membership, nearness, ranked
from fuzzrec.kernels.scoring import add_columns, spread
from fuzzrec.kernels.sets import overlaps, pair_overlaps
from fuzzrec.similarity.sets import ZERO_WHEN_DISJOINT, SetPairs, SetSimilarity, Sizes, jaccard

LARGEST_TABLE = 2**27
"""The most similarities that one attribute keeps; past it, rows are computed as they are needed."""
CELLS_AT_ONCE = 2**19


def fuzzy_sets(
    values: pl.Series, attribute: Attribute, membership: Membership, alpha: float
) -> tuple[Rows, pl.Series]:
    """A catalog column as a fuzzy set per item, in listed order, and the names of the sets' members."""
    if attribute.kind == "number":
        known = np.flatnonzero(values.is_not_null().to_numpy())
        return nearness(values.drop_nulls().to_numpy()).placed(known, len(values)), pl.Series(dtype=pl.String)
    sizes = values.list.len().fill_null(0).cast(pl.Int64).to_numpy()
    members = values.filter(sizes > 0).explode(empty_as_null=False)
    grades: Floats = np.ones(len(members))
    if attribute.kind == "graded":
        if membership != "crisp":
            grades = members.struct.field("grade").to_numpy()
        members = members.struct.field("value")
    elif attribute.kind == "ranked":
        rank = np.arange(len(members)) - np.repeat(np.cumsum(sizes) - sizes, sizes) + 1
        grades = ranked(rank, np.repeat(sizes, sizes), membership, alpha)
    return Rows.of_sizes(sizes, members.rank("dense").to_numpy() - 1, grades), members.unique().sort()


class SetSimilarities:
    """One attribute's similarities. Items with the same fuzzy set share a group, which is compared once."""

    def __init__(self, sets: Rows, similarity: SetSimilarity) -> None:
        self.similarity = similarity
        self.vocabulary = int(sets.column.max(initial=-1)) + 1
        marks = pl.DataFrame({"value": sets.column, "grade": sets.value}).hash_rows().to_numpy()
        running = np.append(np.uint64(0), np.cumsum(marks, dtype=np.uint64))
        _, first, group = np.unique(np.diff(running[sets.start]), return_index=True, return_inverse=True)
        self.group = group.astype(np.int32)
        self.sets = sets.take(first).transposed(self.vocabulary).transposed(len(first))  # Sorts each row.
        self.sizes = Sizes(self.sets.sums(), self.sets.sums(self.sets.value**2), self.sets.peaks())
        self._aim(self.group)

    def toward(self, items: Ints) -> "SetSimilarities":
        """A copy whose similarities run from any item to only these."""
        part = copy(self)
        part._aim(self.group[items])
        return part

    def _aim(self, groups: Ints) -> None:
        self.targets, column = np.unique(groups, return_inverse=True)
        self.column = column.astype(np.int32)
        """For each item aimed at, its column in `spread`."""
        height, width = self.sets.height, len(self.targets)
        self.by_value = self.sets.take(self.targets).transposed(self.vocabulary)
        reach = np.minimum(self.sets.sums(self.by_value.sizes[self.sets.column].astype(float)), width)
        self.dense = self.similarity not in ZERO_WHEN_DISJOINT or reach.sum() > height * width / 4
        self.cells = (np.full(height, width) if self.dense else reach).astype(np.int64)
        self._table: Rows | Floats | None = None
        # One visitor needs only a few rows. The whole table is made once rows have cost a share of it.
        self._until_table = self.cells.sum() / 20 if self.cells.sum() <= LARGEST_TABLE else np.inf

    def pairs(self, left: Ints, right: Ints) -> Floats:
        """The similarity of each pair of items."""
        a, b = self.group[left], self.group[right]
        return self._measure(*pair_overlaps(self.sets, a, b), a, b)

    def spread(self, weights: Rows) -> Floats:
        """weights @ similarities, with a column per group."""
        scores = np.zeros((weights.height, len(self.targets)), np.float32)
        groups = self.group[weights.column]
        if self._table is None:
            self.spend(self.cells[groups].sum())
        if self._table is not None:
            spread(Rows(weights.start, groups, weights.value), self._table, scores)
        elif len(groups):
            # In the same order as above, so that rounding is the same with or without a table.
            for entries in blocks(self.cells[groups], CELLS_AT_ONCE):
                needed, place = np.unique(groups[entries], return_inverse=True)
                start = np.clip(weights.start - entries[0], 0, len(entries))
                spread(
                    Rows(start, place.astype(np.int32), weights.value[entries]), self._rows(needed), scores
                )
        return scores

    def spend(self, cells: float) -> None:
        self._until_table -= cells
        if self._until_table <= 0:
            self._until_table = np.inf  # Other threads go on with rows meanwhile, not with copies.
            self._table = self._whole_table()

    def _whole_table(self) -> Rows | Floats:
        parts = blocks(self.cells, CELLS_AT_ONCE)
        if not self.dense:
            return Rows.stack([rows for rows in run(self._rows, parts, local=True) if isinstance(rows, Rows)])
        table = np.empty((self.sets.height, len(self.targets)), np.float32)
        for part, rows in zip(parts, run(self._rows, parts, local=True), strict=True):
            table[part] = rows
        return table

    def _rows(self, groups: Ints) -> Rows | Floats:
        width = len(self.targets)
        common, dot = overlaps(
            self.sets.take(groups), self.by_value, width, self.cells[groups].sum(), self.dense
        )
        if self.dense:
            shape = len(groups), width
            return self._measure(
                common.value.reshape(shape), dot.reshape(shape), groups[:, None], self.targets
            )
        return common.with_values(
            self._measure(common.value, dot, groups[common.row], self.targets[common.column])
        )

    def _measure(self, intersection: Floats, dot: Floats, a: Ints, b: Ints) -> Floats:
        left, right = (Sizes(*(size[groups] for size in self.sizes)) for groups in (a, b))
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.similarity(SetPairs(intersection, dot, left, right, self.vocabulary))
        # An item with no values is similar to nothing.
        return np.where((left.total > 0) & (right.total > 0) & np.isfinite(values), values, 0).astype(
            np.float32
        )


class AttributeSimilarity:
    """The weighted mean of one fuzzy similarity per attribute."""

    def __init__(
        self,
        catalog: Catalog,
        weights: Mapping[str, float] | None = None,
        similarity: SetSimilarity = jaccard,
        membership: Membership = "gaussian",
        alpha: float = 1.2,
    ) -> None:
        self.catalog, self.similarity, self.membership, self.alpha = catalog, similarity, membership, alpha
        if weights is None:
            weights = {attribute.name: attribute.weight for attribute in catalog.attributes}
        self.size = len(catalog.table)
        total = sum(weights.values())
        self.weights = {
            catalog.attribute(name): weight / total for name, weight in weights.items() if weight > 0
        }
        self._sets: dict[Attribute, tuple[Rows, pl.Series]] = {}

    def __bool__(self) -> bool:
        return bool(self.weights)

    @property
    def bytes_needed(self) -> float:
        """About how much memory its sets and tables take, once they are all in use."""
        return len(self.weights) * (100 * self.size + 2e6)

    def sets(self, attribute: Attribute) -> tuple[Rows, pl.Series]:
        if attribute not in self._sets:
            column = self.catalog.table[attribute.name]
            self._sets[attribute] = fuzzy_sets(column, attribute, self.membership, self.alpha)
        return self._sets[attribute]

    @cached_property
    def parts(self) -> list[tuple[SetSimilarities, float]]:
        return [
            (SetSimilarities(self.sets(attribute)[0], self.similarity), w)
            for attribute, w in self.weights.items()
        ]

    @cached_property
    def described(self) -> Bools:
        """Which items have any value."""
        described: Bools = np.any([self.sets(attribute)[0].sizes > 0 for attribute in self.weights], axis=0)
        return described

    @cached_property
    def kinds(self) -> tuple[Ints, Ints]:
        """One item for each distinct description, and which of those every item equals."""
        groups = np.column_stack([part.group for part, _ in self.parts])
        _, first, kind = np.unique(groups, axis=0, return_index=True, return_inverse=True)
        return first, kind

    @cached_property
    def commonplace(self) -> set[str]:
        """Values that most items have, such as a "to-read" tag. Sharing one says nothing."""
        found: set[str] = set()
        for sets, names in (self.sets(attribute) for attribute in self.weights if attribute.kind != "number"):
            found.update(
                names.filter(np.bincount(sets.column, minlength=len(names)) > max(0.6 * sets.height, 20))
            )
        return found

    def warm(self) -> None:
        for part, _ in self.parts:
            part.spend(LARGEST_TABLE)

    def toward(self, items: Ints) -> "AttributeSimilarity":
        """A copy whose similarities run from any item to only these, numbered from 0."""
        aimed = copy(self)
        aimed.size, aimed.parts = len(items), [(part.toward(items), weight) for part, weight in self.parts]
        return aimed

    def spread(self, weights: Rows, columns: Ints | None = None, into: Floats | None = None) -> Floats:
        """weights @ similarities: a row per row of weights, a column per item (or per one of `columns`)."""
        width = self.size if columns is None else len(columns)
        scores = np.zeros((weights.height, width), np.float32) if into is None else into
        for part, weight in self.parts:
            groups = part.column if columns is None else part.column[columns]
            add_columns(part.spread(weights.with_values(weights.value * weight)), groups, scores)
        return scores

    def spread_at(self, weights: Rows, row: Ints, item: Ints) -> Floats:
        """spread(weights)[row, item], without filling in the rest."""
        parts = (weight * part.spread(weights)[row, part.column[item]] for part, weight in self.parts)
        return sum(parts, np.zeros(row.shape))

    def between(self, rows: Ints, columns: Ints) -> Floats:
        """The similarity of each of these items to each of those."""
        table = np.empty((len(rows), len(columns)), np.float32)
        each = Rows.of_sizes(np.ones(len(rows), int), rows, np.ones(len(rows)))
        for block in blocks(np.full(len(rows), self.size), 8 * CELLS_AT_ONCE):
            table[block] = self.spread(each.take(block), columns)
        return table

    def pairs(self, left: Ints, right: Ints) -> Floats:
        """The similarity of each pair of items."""
        return sum((weight * part.pairs(left, right) for part, weight in self.parts), np.zeros(len(left)))

    def memberships(self, item: int) -> dict[str, dict[str, float]]:
        """By attribute, an item's values and their memberships. Numbers and private attributes have none."""
        found = {}
        for attribute in self.weights:
            sets, names = self.sets(attribute)
            if (
                attribute.kind != "number"
                and not attribute.private
                and (span := sets.span(item)).stop > span.start
            ):
                values = [names[member] for member in sets.column[span].tolist()]
                found[attribute.name] = dict(zip(values, sets.value[span].tolist(), strict=True))
        return found

    def belonging(self, condition: str) -> Floats:
        """How far each item meets a condition such as genres=Horror."""
        grades = self.catalog.matching(condition).astype(np.float32)
        name, relation, wanted = parse_condition(condition)
        if relation != "=" or (attribute := self.catalog.attribute(name)).kind == "number":
            return grades
        sets, names = self.sets(attribute)
        chosen = names.str.to_lowercase().is_in([value.strip().lower() for value in wanted]).to_numpy()
        graded = sets.with_values(sets.value * chosen[sets.column]).peaks()
        return np.where(graded > 0, graded, grades).astype(np.float32)
