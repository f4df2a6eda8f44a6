"""The ratings that a page offers a person to choose from."""

from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from fuzzrec.data import totals
from fuzzrec.data.dataset import Dataset

MOST_STEPS = 11


# The pages ask before everything that they show, and this may sort all the ratings.
@cached(WeakKeyDictionary(), key=lambda data: data)
def rating_steps(data: Dataset) -> list[float]:
    """The data's own steps up to its highest rating, or even steps over the scale if there are too many."""
    if data.implicit:
        return []
    low, high = data.scale.low, data.scale.high
    given = data.total(totals.rating_values).values.astype(np.float64).round(4)
    steps = np.linspace(low, high, MOST_STEPS)
    for size in (1, 0.5, 0.25, 0.2, 0.1):
        if not 1 <= (count := round((high - low) / size, 4)) < MOST_STEPS or count % 1:
            continue
        steps = np.linspace(low, high, int(count) + 1)
        if np.isin(given, steps.round(4)).all():
            # An inferred scale may reach further than the data's own, as 0.5 to 5 does for 0.5 to 4.
            steps = steps[steps.round(4) <= given[-1]] if len(given) > 2 else steps
            break
    return [float(step) for step in steps.round(4).clip(low, high)]
