"""Attribute similarity: how similar items are as fuzzy sets of their catalog values."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, fits, require_memory, run
from fuzzrec.data.catalog import Attribute, Catalog, parse_condition
from fuzzrec.data.words import terms
from fuzzrec.fuzzy.membership import Membership, nearness, ranked
from fuzzrec.kernels.scoring import add_columns, dense_product, spread, spread_at
from fuzzrec.kernels.sets import overlaps, pair_overlaps
from fuzzrec.similarity.sets import ZERO_WHEN_DISJOINT, SetPairs, SetSimilarity, Sizes, cosine, jaccard
from fuzzrec.similarity.vectors import VectorSimilarities

LARGEST_TABLE = 2**27
"""The most similarities that one attribute keeps; past it, rows are computed as they are needed."""
TABLES_IN_MEMORY = 5
"""Nor does it keep a table unless this many would fit in the planned memory."""
CELLS_AT_ONCE = 2**19
LONGEST = 5000
"""How many of a person's ratings are compared with other items by their attributes."""
FEW_SETS = 1024
"""An attribute with no more distinct sets keeps one table, where others cut theirs to the items needed."""


def fuzzy_sets(
    values: pl.Series, attribute: Attribute, membership: Membership, alpha: float
) -> tuple[Rows, pl.Series]:
    """A catalog column as a fuzzy set per item, in listed order, and the names of the sets' members."""
    if attribute.kind == "number":
        known = np.flatnonzero(values.is_not_null().to_numpy())
        return nearness(values.drop_nulls().to_numpy()).placed(known, len(values)), pl.Series(dtype=pl.String)
    if attribute.kind == "text":
        return word_sets(values, membership == "crisp")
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


def word_sets(texts: pl.Series, crisp: bool) -> tuple[Rows, pl.Series]:
    """A word's grade is (1 + log(count)) * log((texts + 1) / texts with it), over the text's highest."""
    rarity = ((texts.count() + 1) / pl.len().over("term")).log()
    long = terms(texts).with_columns(grade=1.0 if crisp else (1 + pl.col("count").log()) * rarity)
    sizes, names = np.bincount(long["row"].to_numpy(), minlength=len(texts)), long["term"].unique().sort()
    members = long["term"].replace_strict(names, np.arange(len(names)), return_dtype=pl.Int32)
    sets = Rows.of_sizes(sizes, members.to_numpy(), long["grade"].to_numpy())
    return sets._replace(value=sets.value / sets.peaks()[sets.row]), names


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
        self._aim(np.arange(len(first)))

    @property
    def column(self) -> Ints:
        """The members of all the sets; `span` says which are an item's."""
        return self.sets.column

    @property
    def described(self) -> Bools:
        """Which items have any value."""
        return (self.sets.sizes > 0)[self.group]

    def span(self, item: int) -> slice:
        return self.sets.span(self.group[item])

    @property
    def bytes_needed(self) -> float:
        """Its sets, and its table with the cuts of it that `toward` makes."""
        cells = self.cells.sum()
        tables = 0 if cells > LARGEST_TABLE else 1 if self.sets.height <= FEW_SETS else 2
        return float(20 * len(self.group) + 50 * len(self.column) + tables * cells * (4 if self.dense else 8))

    def toward(self, items: Ints) -> tuple["SetSimilarities", Ints]:
        """Similarities that run from any item to at least these, and each one's column in their `spread`."""
        if self.sets.height <= FEW_SETS:
            return self, self.group[items]
        targets, place = np.unique(self.group[items], return_inverse=True)
        part = copy(self)
        part._aim(targets)
        return part, place.astype(np.int32)

    def _aim(self, targets: Ints) -> None:
        self.targets = targets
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
                block = Rows(start, place.astype(np.int32), weights.value[entries])
                spread(block, self._rows(needed), scores)
        return scores

    def few_votes(self, weights: Rows, asked: Rows) -> Floats | None:
        """`AttributeSimilarity.votes` pair by pair, rounded as in `spread`. None if that is quicker."""
        groups, pairs = self.group[weights.column], weights.sizes[asked.row]
        if 4 * pairs.sum() >= self.cells[groups].sum() or isinstance(self._table, Rows):
            return None
        if self._table is None:
            self.spend(4 * pairs.sum())
        if isinstance(self._table, np.ndarray):
            wanted = asked._replace(column=self.group[asked.column])
            return spread_at(weights._replace(column=groups), self._table, wanted)
        votes, row = np.empty((2, len(pairs)), np.float32), asked.row
        for cells in blocks(pairs, CELLS_AT_ONCE):
            own = weights.take(row[cells])
            similarities = self.pairs(own.column, asked.column[cells][own.row])[:, None]
            for found, value in zip(votes, (own.value, np.ones_like(own.value)), strict=True):
                terms = Rows(own.start, np.arange(len(value), dtype=np.int32), value)
                found[cells] = dense_product(terms, similarities)[:, 0]
        return votes

    def spend(self, cells: float) -> None:
        self._until_table -= cells
        if self._until_table <= 0:
            self._until_table = np.inf  # Other threads go on with rows meanwhile, not with copies.
            if fits(TABLES_IN_MEMORY * self.cells.sum() * (4 if self.dense else 8)):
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
        sets, width = self.sets.take(groups), len(self.targets)
        common, dot = overlaps(sets, self.by_value, width, self.cells[groups].sum(), self.dense)
        if self.dense:
            intersection, dot = common.value.reshape(len(groups), width), dot.reshape(len(groups), width)
            return self._measure(intersection, dot, groups[:, None], self.targets)
        values = self._measure(common.value, dot, groups[common.row], self.targets[common.column])
        return common.with_values(values)

    def _measure(self, intersection: Floats, dot: Floats, a: Ints, b: Ints) -> Floats:
        left, right = (Sizes(*(size[groups] for size in self.sizes)) for groups in (a, b))
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.similarity(SetPairs(intersection, dot, left, right, self.vocabulary))
        # An item with no values is similar to nothing.
        defined = (left.total > 0) & (right.total > 0) & np.isfinite(values)
        return np.where(defined, values, 0).astype(np.float32)


Similarities = SetSimilarities | VectorSimilarities


class AttributeSimilarity:
    """The weighted mean of one fuzzy similarity per attribute. Texts and vectors always take the cosine."""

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
        self.weights = {catalog.attribute(name): w / total for name, w in weights.items() if w > 0}
        self._sets: dict[Attribute, tuple[SetSimilarities, pl.Series]] = {}
        self._vectors: dict[Attribute, VectorSimilarities] = {}

    def __bool__(self) -> bool:
        return bool(self.weights)

    @property
    def bytes_needed(self) -> float:
        """About how much memory its sets and tables take, once they are all in use. This makes no table."""
        return sum(self._part(attribute).bytes_needed for attribute in self.weights)

    def sets(self, attribute: Attribute) -> tuple[SetSimilarities, pl.Series]:
        """An attribute's distinct fuzzy sets, and the names of their members."""
        if attribute not in self._sets:
            column = self.catalog.table[attribute.name]
            sets, names = fuzzy_sets(column, attribute, self.membership, self.alpha)
            measure = cosine if attribute.kind == "text" else self.similarity
            self._sets[attribute] = SetSimilarities(sets, measure), names
        return self._sets[attribute]

    def _part(self, attribute: Attribute) -> Similarities:
        if attribute.kind != "vector":
            return self.sets(attribute)[0]
        if attribute not in self._vectors:
            self._vectors[attribute] = VectorSimilarities(self.catalog.table[attribute.name])
        return self._vectors[attribute]

    @cached_property
    def parts(self) -> list[tuple[Similarities, Ints, float]]:
        """For each attribute: its similarities, each item's column in their `spread`, and its weight."""
        require_memory(self.bytes_needed, f"Comparing {self.size:,} items by their attributes")
        parts = ((self._part(attribute), weight) for attribute, weight in self.weights.items())
        return [(part, part.group, weight) for part, weight in parts]

    @cached_property
    def described(self) -> Bools:
        """Which items have any value."""
        return np.asarray(np.any([part.described for part, _, _ in self.parts], axis=0))

    @cached_property
    def kinds(self) -> tuple[Ints, Ints]:
        """One item for each distinct description, and which of those every item equals."""
        groups = np.column_stack([part.group for part, _, _ in self.parts])
        _, first, kind = np.unique(groups, axis=0, return_index=True, return_inverse=True)
        return first, kind

    def kind_rows(self, items: Ints) -> tuple[Floats, Ints]:
        """A table of similarities with a column for each of `kinds`, and the row of each of these items.

        Rows are kept once they are computed, unless the whole table would be too large.
        """
        first, kind = self.kinds
        needed, place = np.unique(kind[items], return_inverse=True)
        if len(first) ** 2 > LARGEST_TABLE:
            return self.between(first[needed], first), place
        table, filled = self._kind_table
        if len(missing := needed[~filled[needed]]):
            table[missing] = self.between(first[missing], first)
            filled[missing] = True
        return table, kind[items]

    @cached_property
    def _kind_table(self) -> tuple[Floats, Bools]:
        size = len(self.kinds[0])
        return np.zeros((size, size), np.float32), np.zeros(size, bool)

    def warm(self) -> None:
        for part, _, _ in self.parts:
            part.spend(LARGEST_TABLE)

    def toward(self, items: Ints) -> "AttributeSimilarity":
        """A copy whose similarities run from any item to only these, numbered from 0."""
        aimed = copy(self)
        aimed.size = len(items)
        parts = ((part.toward(items), weight) for part, _, weight in self.parts)
        aimed.parts = [(part, place, weight) for (part, place), weight in parts]
        return aimed

    def spread(self, weights: Rows, columns: Ints | None = None, into: Floats | None = None) -> Floats:
        """weights @ similarities: a row per row of weights, a column per item (or per one of `columns`)."""
        width = self.size if columns is None else len(columns)
        scores = np.zeros((weights.height, width), np.float32) if into is None else into
        for part, place, weight in self.parts:
            groups = place if columns is None else place[columns]
            add_columns(part.spread(weights.with_values(weights.value * weight)), groups, scores)
        return scores

    def votes(self, weights: Rows, asked: Rows) -> Floats:
        """The cells of `asked` in spread(weights), and below them the same with weights of 1."""
        votes, ones = np.zeros((2, len(asked.column))), weights.with_values(np.ones(len(weights.value)))
        for part, place, weight in self.parts:
            found = part.few_votes(weights, asked) if isinstance(part, SetSimilarities) else None
            if found is None:
                found = np.stack([part.spread(w)[asked.row, place[asked.column]] for w in (weights, ones)])
            votes += weight * found
        return votes

    def between(self, rows: Ints, columns: Ints) -> Floats:
        """The similarity of each of these items to each of those."""
        table = np.empty((len(rows), len(columns)), np.float32)
        each = Rows.of_sizes(np.ones(len(rows), int), rows, np.ones(len(rows)))
        for block in blocks(np.full(len(rows), self.size), 8 * CELLS_AT_ONCE):
            table[block] = self.spread(each.take(block), columns)
        return table

    def pairs(self, left: Ints, right: Ints) -> Floats:
        """The similarity of each pair of items."""
        return sum((weight * part.pairs(left, right) for part, _, weight in self.parts), np.zeros(len(left)))

    def memberships(self, item: int) -> dict[str, dict[str, float]]:
        """By attribute, an item's values or words, the strongest first. Private attributes show none."""
        found = {}
        for attribute in (a for a in self.weights if a.kind not in ("number", "vector") and not a.private):
            part, names = self.sets(attribute)
            members, grades = part.column[span := part.span(item)].tolist(), part.sets.value[span].tolist()
            if strongest := sorted(zip(members, grades, strict=True), key=lambda pair: -pair[1]):
                found[attribute.name] = {names.item(member): grade for member, grade in strongest}
        return found

    def belonging(self, condition: str) -> Floats:
        """How far each item meets a condition such as genres=Horror."""
        grades = self.catalog.matching(condition).astype(np.float32)
        name, relation, wanted = parse_condition(condition)
        if relation != "=" or not (attribute := self.catalog.column(name)).listed:
            return grades
        part, names = self.sets(attribute)
        chosen = names.str.to_lowercase().is_in([value.strip().lower() for value in wanted]).to_numpy()
        graded = part.sets.with_values(part.sets.value * chosen[part.column]).peaks()[part.group]
        return np.where(graded > 0, graded, grades).astype(np.float32)
