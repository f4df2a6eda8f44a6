"""Ways to hold events out of training. Each settles what depends on all users, then cuts each partition."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, places
from fuzzrec.data import totals
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.partitions import Partitioned
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.folds import Folds as Folds
from fuzzrec.io.reading import read, read_split

Random = np.random.Generator
Cut = Callable[[Dataset, Random], Bools | Ints]
"""Marks what is tested, or gives each one's fold: a partition's ratings, or for `WHOLE_BASKETS` events."""
MOST_FOLDS = 100
STRIDE = 256
"""A first look at all the times takes one in this many."""
WHOLE_BASKETS = ("time", "latest", "baskets")
"""The splits that cut the events, and never part a basket."""


def split(data: Any = None, method: str | None = None, *, seed: int = 0, test: Any = None) -> Folds:
    """Cut events into training and test parts.

    Args:
        data: A Dataset, or anything that `read` takes.
        method: "random", "k-fold", "latest", "time", "given", "new-items" or "baskets", each with an
            optional size after a colon: "random:0.1", "k-fold:10", "latest:1", "time:2024-01-31".
            By default "time:0.2" if the data has a clock, "latest:1" if it has only steps, else "random:0.2".
        seed: The same seed cuts the same file in the same way.
        test: Your own test table. `data` is then the training table.

    >>> [(train, test)] = split({"user": [1, 1, 1], "item": ["tea", "jam", "tea"], "step": [1, 2, 3]})
    >>> train.events()["item"].to_list(), test.events()["item"].to_list()
    (['tea', 'jam'], ['tea'])
    """
    random = generator(seed)
    if test is not None:
        if method not in (None, "random"):
            raise FuzzrecError("Give a test table or a way to split, not both.")
        return given_by_user(*read_split(data, test), seed)
    data = dataset(data)
    usual = "time" if data.has_clock else "latest:1" if data.ordered else "random"
    method = method or usual
    name, _, size = (part.strip() for part in str(method).partition(":"))
    name = name.lower().replace("_", "-").replace("kfold", "k-fold")
    if name not in METHODS:
        raise unknown("split", name, METHODS)
    if len(data) < 2:
        raise FuzzrecError("Evaluating needs ratings to split, and this data has fewer than two.")
    settle, default = METHODS[name]
    cut, parts = settle(data, size or default, random), data.partitions
    randoms = [random] if len(parts) == 1 else random.spawn(len(parts))
    numbers = parts.paired(partial(_numbers, cut, name in WHOLE_BASKETS), randoms)
    folds = Folds.of(data, numbers, name, size or default, seed)
    if len(folds.sizes.values) == 1:
        part = "train" if folds.tested else "test"
        raise FuzzrecError(f"The split {method!r} leaves no rating to {part} on. Choose another, or a size.")
    return folds


def given_by_user(data: Dataset, trained: Ints, seed: int) -> Folds:
    """Each user's first events, as many as `trained` says, are for training."""
    counts = [trained] if data.in_one_piece else [trained[users] for users in data.partitions.keys]
    return Folds.of(data, data.partitions.paired(_after, counts), "files", "", seed)


def _after(part: Dataset, trained: Ints) -> Ints:
    return (places(part.log.user) >= trained[part.log.user]).astype(np.int8) - 1


def folds_of(data: Any, method: str | None, seed: int, test: Any) -> Folds:
    """What `evaluate` and `tune` take: ready folds, or the arguments of `split`."""
    if not isinstance(data, Folds):
        return split(data, method, seed=seed, test=test)
    if method not in (None, "random") or test is not None or seed not in (0, data.seed):
        raise FuzzrecError("These folds are already cut. Give the method, seed or test table to split().")
    return data


def dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else read(data)


def generator(seed: int) -> Random:
    return np.random.default_rng(whole("The seed", seed, 0, 2**63))


def whole(name: str, value: Any, least: int, most: int) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 20 else value
    if not isinstance(number, Integral) or not least <= int(number) <= most:
        raise FuzzrecError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(number)


def _numbers(cut: Cut, of_events: bool, part: Dataset, random: Random) -> Ints:
    """For each event, the fold that tests it, or -1. A cut of the ratings keeps a pair's events together."""
    marks = cut(part, random)
    fold = marks.astype(np.int8) - (marks.dtype == bool)
    return fold if of_events else part.spread(fold, -1)


def _random(data: Dataset, size: str, random: Random) -> Cut:
    return partial(_by_chance, _share(size))


def _by_chance(share: float, part: Dataset, random: Random) -> Bools:
    return random.random(len(part)) < share


def _k_fold(data: Dataset, size: str, random: Random) -> Cut:
    return partial(_dealt, whole("The number of folds", size, 2, min(MOST_FOLDS, len(data))))


def _dealt(folds: int, part: Dataset, random: Random) -> Ints:
    return random.permutation(len(part)) % folds


def _latest(data: Dataset, size: str, random: Random) -> Cut:
    _require_order(data, data.ordered)
    amount = whole("The count", size, 1, 10**9) if size.isdecimal() else _share(size)
    return partial(_last_occasions, _grouped(data), amount)


def _last_occasions(grouped: bool, amount: float, part: Dataset, random: Random) -> Bools:
    """Each user's latest occasions, as a count or a share. Everyone keeps at least one for training."""
    occasion, user, last = _occasions(part, grouped, part.log.order)
    counts = np.bincount(user)
    held = amount if amount >= 1 else np.ceil(counts * amount - 1e-9)
    # Files are often sorted by item, so their order must not decide between equal times.
    latest: Bools = places(user, -last, random.random(len(user))) < np.minimum(held, counts - 1)[user]
    return latest[occasion]


def _time(data: Dataset, size: str, random: Random) -> Cut:
    """Everything from one moment on, given as a date or as the share of events that follow it."""
    _require_order(data, data.has_clock)
    ends = partial(_ends, _grouped(data))
    with suppress(ValueError):
        moment = datetime.fromisoformat(size)
        return partial(_since, ends, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    share = _share(size, ", or a date such as 2024-01-31")
    times = data.partitions.through(ends).through(np.sort).kept("Finding the time of the cut")
    first, cut = _smallest(times, 0), _smallest(times, math.ceil((len(data.held) - 1) * (1 - share)))
    return partial(_since, ends, max(cut, math.nextafter(first, math.inf)))


def _ends(grouped: bool, part: Dataset) -> Floats:
    """Each event's time. A basket counts from its end, so that training holds nothing from after the cut."""
    occasion, _, last = _occasions(part, grouped, part.log.time)
    return last[occasion]


def _since(ends: Callable[[Dataset], Floats], moment: float, part: Dataset, random: Random) -> Bools:
    return ends(part) >= moment


def _smallest(values: Partitioned[Floats], place: int) -> float:
    """The value at this place if the partitions, each of them sorted, were merged.

    A first look brackets it to within a stride per partition, so that few distinct values are left to count.
    """
    strides = np.sort(np.concatenate([*values.each(_strides), np.full(len(values), np.inf)]))
    tally = values.sum(partial(_tally, strides[place // STRIDE], strides[place // STRIDE + len(values)]))
    return float(tally.values[tally.counts.cumsum().searchsorted(place, "right")])


def _strides(values: Floats) -> Floats:
    return values[::STRIDE].copy()


def _tally(low: float, high: float, values: Floats) -> totals.Tally:
    return totals.Tally.of(values.clip(low, high))


def _given(data: Dataset, size: str, random: Random) -> Cut:
    return partial(_all_but, whole("The number of given ratings", size, 0, 10**9))


def _all_but(known: int, part: Dataset, random: Random) -> Bools:
    """A fifth of the users who have more than N ratings keep just N; the others keep all."""
    tested = _some(np.bincount(part.pairs.user) > known, 0.2, random)
    return tested[part.pairs.user] & (places(part.pairs.user, random.random(len(part))) >= known)


def _new_items(data: Dataset, size: str, random: Random) -> Cut:
    return partial(_of_items, _some(data.item_counts > 0, _share(size), random))


def _of_items(new: Bools, part: Dataset, random: Random) -> Bools:
    return new[part.pairs.item]


def _baskets(data: Dataset, size: str, random: Random) -> Cut:
    if not data.has_baskets:
        raise FuzzrecError("This data has no baskets to hold out. Use the random split.")
    return partial(_some_baskets, _share(size))


def _some_baskets(share: float, part: Dataset, random: Random) -> Bools:
    stands = slice(None) if part.implicit else part.log.latest
    return _some(np.bincount(part.log.baskets) > 0, share, random)[part.log.baskets[stands]]


def _some(eligible: Bools, share: float, random: Random) -> Bools:
    chosen = np.zeros(len(eligible), bool)
    chosen[random.permutation(np.flatnonzero(eligible))[: max(round(share * eligible.sum()), 1)]] = True
    return chosen


def _share(size: str, otherwise: str = "") -> float:
    with suppress(ValueError):
        if 0 < (share := float(size)) < 1:
            return share
    raise FuzzrecError(f"This split takes a share between 0 and 1, such as 0.2{otherwise}, not {size!r}.")


def _require_order(data: Dataset, ordered: bool) -> None:
    if not ordered:
        cause = "all have the same timestamp" if "time" in data.held.names else "have no timestamps"
        way = "latest" if data.total(totals.steps).varies else "random"
        raise FuzzrecError(f"These ratings {cause}, so there is no time order. Use the {way} split.")


def _grouped(data: Dataset) -> bool:
    return bool(data.held.names & {"basket", "step"}) or data.has_baskets


def _occasions(part: Dataset, grouped: bool, order: Floats | None) -> tuple[Ints, Ints, Floats]:
    """What a split by time never parts: a basket, a step, or a rating and those that it replaced.

    Returns each event's occasion, and each occasion's user and end. One partition may have no order.
    """
    stands = np.arange(len(part.log)) if part.implicit else part.log.latest
    numbers = part.log.baskets[stands] if grouped else stands
    _, firsts, occasion = np.unique(numbers, return_index=True, return_inverse=True)
    np.maximum.at(last := np.full(len(firsts), -np.inf), occasion, 0 if order is None else order[stands])
    return occasion, part.log.user[firsts], last


METHODS: dict[str, tuple[Callable[[Dataset, str, Random], Cut], str]] = {
    "random": (_random, "0.2"),
    "k-fold": (_k_fold, "5"),
    "latest": (_latest, "0.2"),
    "time": (_time, "0.2"),
    "given": (_given, "5"),
    "new-items": (_new_items, "0.2"),
    "baskets": (_baskets, "0.2"),
}
"""What settles each one's cut, and its default size."""
