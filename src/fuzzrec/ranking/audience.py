"""Whom to tell about an item."""

from functools import partial

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats, Ints
from fuzzrec.compute import run
from fuzzrec.fuzzy.membership import liked
from fuzzrec.ranking.batches import People, batches, scored_at_once
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import confidence

ACTIVITY = 0.75
"""How the chance of any new choice grows with the number of a person's likes."""
FIRST_PLACES = 20
"""Among about this many places at the top of a list, the rank matters little."""


def interest(ranker: Ranker, people: People, rows: Ints, item: int) -> Floats:
    """For these people, (likes + 1) ** 0.75 * confidence / sqrt(rank + 20); NaN if they have had the item.

    The item's confidence and rank in someone's own list say how much they want it beside other things.
    """
    parts = [rows[part] for part in batches(people, rows, len(ranker.popularity))]
    job = partial(_of_batch, ranker, people, item)
    return np.concatenate(list(run(job, parts, "Finding the audience"))) if len(rows) else np.empty(0)


def _of_batch(ranker: Ranker, people: People, item: int, rows: Ints) -> Floats:
    parts = scored_at_once(people.take(rows), len(ranker.popularity))
    return np.concatenate([_interest(ranker, part, item) for part in parts])


def _interest(ranker: Ranker, people: Query, item: int) -> Floats:
    scores = ranker.scores(people, had=False)
    scores[people.seen.row, people.seen.column] = -np.inf
    own, likes = scores[:, item], people.ratings.sums((liked(people.likings) > 0) * 1.0)
    ranks = 1 + np.count_nonzero(scores > own[:, None], axis=1)
    found = (likes + 1) ** ACTIVITY * confidence(own, scores.max(axis=1)) / np.sqrt(ranks + FIRST_PLACES)
    return np.where(np.isinf(own), np.nan, found)


def table(users: pl.Series, scores: Floats, n: int) -> pl.DataFrame:
    """`rank`, `user` and `score` of the n best. Equals keep their order."""
    best = np.argsort(-scores, kind="stable")[: min(n, int(np.isfinite(scores).sum()))]
    return pl.DataFrame(
        {"rank": np.arange(1, len(best) + 1), "user": users.gather(best), "score": scores[best]}
    )
