"""What comes next where the counts are too sparse to say: item vectors that are trained to predict it."""

from collections.abc import Iterator

import numpy as np

from fuzzrec.kernels.softmax import predicting_vectors
from fuzzrec.ranking.query import Query
from fuzzrec.signals.taste import BroadTaste, affordable_rank, vectors_in_time
from fuzzrec.signals.timeline import LATEST, Line, Recent, timeline
from fuzzrec.signals.training import Training, sample

RANK, TAU, REACH = 96, 3, 8
PASSES, MOST_EXAMPLES = 6, 1_000_000
"""Longer training learns the examples by heart."""


def fit(training: Training) -> Iterator[BroadTaste]:
    name = "continues their recent items"
    if training.goal != "next" or training.fixed or not training.sparse or not training.wants(name):
        return
    if not training.once(timeline).one_by_one or not affordable_rank(training):
        return
    from scipy.sparse import csr_array

    people = Query.everyone(training.once(sample))
    line = Line.of_people(Recent.of(training, LATEST).appeal, len(training.data.items), people)
    # The line runs from the latest back, so the events before one are those that follow it there.
    events = np.arange(0, len(line.item), len(line.item) // MOST_EXAMPLES + 1)[:, None]
    earlier = np.minimum(events + 1 + np.arange(REACH), len(line.item) - 1)
    gap = line.moment[earlier] - line.moment[events]
    row, place = np.nonzero((gap > 0) & (gap <= REACH) & (events + 1 + np.arange(REACH) == earlier))
    if not len(row):
        return
    examples, row = np.unique(row, return_inverse=True)
    weights = np.exp(-gap[examples[row], place] / TAU).astype(np.float32)
    shape = len(examples), len(training.data.items)
    histories = csr_array((weights, (row, line.item[earlier[examples[row], place]])), shape)
    start, count = training.once(vectors_in_time)[:, :RANK], min(PASSES * len(examples), MOST_EXAMPLES)
    vectors = predicting_vectors(histories, line.item[events[examples, 0]], start, count)
    yield BroadTaste.of(name, *vectors, Recent.of(training, TAU))
