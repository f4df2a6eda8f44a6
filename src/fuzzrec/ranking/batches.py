"""Many people's scores, cut so that they fit in memory and keep every thread or worker busy."""

from collections.abc import Iterator

import numpy as np

from fuzzrec.arrays import Ints
from fuzzrec.compute import blocks, parts_at_once
from fuzzrec.ranking.everyone import Everyone
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE

People = Query | Everyone


def batches(people: People, rows: Ints, width: int) -> list[Ints]:
    """Places among these rows. A batch is one task, whose histories are read at once."""
    costs = np.full(len(rows), width + 256)
    if isinstance(people, Everyone):
        costs += 8 * np.append(people.data.event_counts, 0)[rows]
    return blocks(
        costs, float(np.clip(costs.sum() / (4 * parts_at_once()), SCORES_AT_ONCE, 16 * SCORES_AT_ONCE))
    )


def scored_at_once(batch: Query, width: int) -> Iterator[Query]:
    return map(batch.take, blocks(np.full(batch.height, width + 256), SCORES_AT_ONCE))
