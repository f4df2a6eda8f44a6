"""Popularity: the share of users who like an item."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.explain.evidence import Evidence
from fuzzrec.kernels.scoring import spread
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals.training import Appeal, Training
from fuzzrec.similarity.attributes import AttributeSimilarity


@dataclass(frozen=True, eq=False)
class Popularity(Signal):
    usual = (0.25, 0.0)
    plain = 0.3
    scope = ("new", "had")
    kind: ClassVar[str] = "popularity"

    shares: Floats
    appeal: Appeal | None = None
    """With one, it is silent for people who like nothing, so that their list is openly the fallback."""

    def add_to(self, values: Floats, query: Query) -> None:
        spread(query.once(_Applies(self.appeal)), self.shares[None], values)

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        shares = self.shares[targets]
        return Evidence(
            self.kind, shares[:, None] * query.once(_Applies(self.appeal)).value, self.texts(shares)
        )

    def texts(self, shares: Floats) -> list[str]:
        return ["widely liked" if share > 0.05 else "liked by others" for share in shares.tolist()]

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> Self:
        return replace(self, shares=np.pad(self.shares, (0, len(data.items) - len(self.shares))))


@dataclass(frozen=True)
class _Applies:
    """1 for each person to whom popularity speaks, else 0, as the one entry of their row."""

    appeal: Appeal | None

    def __call__(self, query: Query) -> Rows:
        applies = query.once(self.appeal).peaks() > 0 if self.appeal else np.ones(query.height)
        return Rows(np.arange(query.height + 1), np.zeros(query.height, np.int32), applies.astype(np.float32))


def fit(training: Training) -> Iterator[Popularity]:
    yield Popularity("is widely liked", training.data.popularity, training.appeal)
