"""The default model."""

from dataclasses import dataclass

from fuzzrec.models.neighbors import ItemNeighbors


@dataclass(kw_only=True, eq=False)
class Hybrid(ItemNeighbors):
    kind = "hybrid"
