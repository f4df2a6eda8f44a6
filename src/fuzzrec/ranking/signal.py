"""What a signal is: one kind of evidence that a person wants an item."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import RATED, Evidence
from fuzzrec.kernels.scoring import contributions, spread
from fuzzrec.ranking.query import Query
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class Signal(ABC):
    """A fitted signal. Its fields are saved with a model, so they hold arrays, numbers and text."""

    usual: ClassVar[tuple[float, float]] = (1, 1)
    """Its weight under fixed rules, for someone with no ratings and for an established user."""
    plain: ClassVar[float] = 1
    """Its weight, once scaled, in the plain sum that finds the candidates from which rules are learned."""
    sign: ClassVar[int] = 1
    """-1 if its learned rules subtract."""
    lengths: ClassVar[tuple[int, ...]] = (1, 1, 1, 1)
    """1 for each set of histories, from the shortest, in which it has learned rules."""
    hears_dislikes: ClassVar[bool] = False
    """Whether a value below 0 can come of a dislike."""
    leads: ClassVar[tuple[float, ...]] = ()
    """For a signal that validation cannot teach, its weight by set of histories, in units of a top score."""
    essential: ClassVar[bool] = False
    """Whether learned rules keep it even if validation cannot show that it pays."""
    scope: ClassVar[tuple[str, ...]] = ("new",)
    """Whose rules may use it: those for items that are "new" to a person, those for items "had", or both."""

    name: str
    """What rules call it, as words that follow "the item": "is widely liked"."""

    @abstractmethod
    def add_to(self, values: Floats, query: Query) -> None:
        """Add its value for each person (a row) and item (a column). 0 means that it has nothing to say."""

    @abstractmethod
    def evidence(self, query: Query, targets: Ints) -> Evidence:
        """Which events its values for one person and these items came from."""

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        """A copy for a catalog in which these items are new, or are described anew."""
        return self

    def warm(self) -> None:  # noqa: B027 (most signals have nothing to do)
        """Make now the tables that only many questions would lead to, so that none of them waits."""


@dataclass(frozen=True, eq=False)
class Impersonal(Signal):
    """A value for each item, whoever asks. Its rules fire only for someone with a history."""

    shares: Floats

    def add_to(self, values: Floats, query: Query) -> None:
        values += self.shares.astype(np.float32, copy=False)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(self, shares=np.pad(self.shares, (0, len(data.items) - len(self.shares))))


@dataclass(frozen=True, eq=False)
class Linked(Signal):
    """sum(weight(k) * links(k, j)) over a history's items k: Zenebe and Norcio's eq. 8, for any relation."""

    kind: ClassVar[str] = "rating"
    text: ClassVar[str] = RATED

    links: Rows | Floats
    """A row per source item."""

    @abstractmethod
    def weights(self, query: Query) -> Rows:
        """For each person, how much each of the items that they have rated counts."""

    def add_to(self, values: Floats, query: Query) -> None:
        spread(self.weights(query), self.links, values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        assert isinstance(self.links, Rows)
        weights = self.weights(query)
        shares = contributions(weights, self.links, targets, self.links.height)
        return Evidence(self.kind, shares, [self.text] * len(targets), weights.column)

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        assert isinstance(self.links, Rows)
        return replace(self, links=self.links.padded(len(data.items)))
