"""Popularity: the share of users who like an item."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from fuzzrec.arrays import Floats, Ints
from fuzzrec.explain.evidence import Evidence
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.signal import Impersonal
from fuzzrec.signals.training import Training


@dataclass(frozen=True, eq=False)
class Popularity(Impersonal):
    usual = (0.25, 0.0)
    plain = 0.3
    scope = ("new", "had")
    kind: ClassVar[str] = "popularity"

    def evidence(self, query: Query, targets: Ints) -> Evidence:
        shares = self.shares[targets]
        return Evidence(self.kind, shares[:, None], self.texts(shares))

    def texts(self, shares: Floats) -> list[str]:
        return ["widely liked" if share > 0.05 else "liked by others" for share in shares.tolist()]


def fit(training: Training) -> Iterator[Popularity]:
    yield Popularity("is widely liked", training.data.popularity)
