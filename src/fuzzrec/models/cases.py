"""What the default model hides from its own training data to learn each goal's rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows, places, sorting
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.fuzzy.membership import liking
from fuzzrec.ranking.accuracy import top_quarter
from fuzzrec.ranking.candidates import Cases
from fuzzrec.ranking.query import Query
from fuzzrec.signals.trend import after_a_date

MOST_CASES = 12_000
MOST_SCORES = 3e8
"""Cases times items."""
HORIZON = 0.45
"""Each hidden moment counts this much of the one before it."""
SHORT = 0.15
"""The share of the cases for "next" that know only a session's worth of events."""
FEW = (1, 1, 1, 2, 2, 3, 5)
"""How many ratings the cases of new users know."""

Random = np.random.Generator
Hidden = tuple[Dataset, list[Cases]]
"""What signals may be fitted on, and the cases that they have not seen the answers to."""


def hide(data: Dataset, goal: str) -> Hidden:
    random, data = np.random.default_rng(0), data.sample()
    log = data.log if data.implicit else data.pairs
    # In a fixed order, so that the order of the file's rows changes nothing that is drawn at random.
    log = log.take(
        sorting(log.user, np.zeros(len(log)) if log.order is None else log.order, log.item, log.worth)
    )
    data = replace(data, held=log, declared_scale=data.scale)
    return _WAYS[goal](data, int(min(MOST_CASES, MOST_SCORES / len(data.items))), random)


def _at_random(data: Dataset, budget: int, random: Random) -> Hidden:
    """A share of some users' ratings. Further cases know only a few of the rest, as of a new user."""
    log, users = data.log, len(data.users)
    tested = _some(np.bincount(log.user, minlength=users) > 1, budget // 2, random)[log.user]
    hidden = tested & (random.random(len(log)) < 0.15)[log.latest]
    known, weights = tested & ~hidden, hidden * 1.0
    place = places(log.user, np.where(known, random.random(len(log)), 2))
    few = known & (place < random.choice(FEW, users)[log.user])
    return data.with_events(~hidden), [_cases(data, known, weights), _cases(data, few, weights, known)]


def _the_latest(data: Dataset, budget: int, random: Random) -> Hidden:
    """Each case knows a history up to some hidden moment, and wants what came from then on."""
    log, users = data.log, len(data.users)
    moment = _moments(log)
    hidden = _latest(data, moment, budget, random)
    first, count = np.full(users, len(log)), np.zeros(users, int)
    np.minimum.at(first, log.user[hidden], moment[hidden])
    np.maximum.at(count, log.user[hidden], moment[hidden] - first[log.user[hidden]] + 1)
    chosen = _some((count > 0) & (first > 0), budget, random)
    rounds = int(np.clip(budget / max(chosen.sum(), 1), 1, 5))
    cases = []
    for number in range(rounds):
        # The first round starts at the first hidden moment, and the others further on.
        skip = np.maximum(count * number // rounds, number)
        ahead, tested = moment - (first + skip)[log.user], (chosen & (skip < count))[log.user]
        known, weights = tested & (ahead < 0), tested * (ahead >= 0) * HORIZON ** np.clip(ahead, 0, 100)
        cases.append(_cases(data, known, weights * (weights > 0.02)))
        if number == 0:  # A visitor's session is short, whatever the users' histories are.
            reach = random.choice([1, 1, 2, 3, 5], users) * (random.random(users) < SHORT * rounds)
            cases.append(_cases(data, known & (ahead >= -reach[log.user]), weights * (weights > 0.02), known))
    return data.with_events(~hidden), cases


def _in_baskets(data: Dataset, budget: int, random: Random) -> Hidden:
    """Each case knows a few items of a hidden basket, and wants the rest. Half also know the buyer."""
    log, users = data.log, len(data.users)
    if log.order is None:
        hidden = (random.random(log.baskets.max() + 1) < 0.15)[log.baskets]
    else:
        ends = np.zeros(log.baskets.max() + 1, bool)
        ends[log.baskets[_latest(data, _moments(log), budget, random)]] = True
        hidden = ends[log.baskets]
    sizes = np.bincount(log.baskets, log.worth > 0)
    baskets = np.unique(log.baskets[hidden & (sizes > 1)[log.baskets]])
    turn = np.full(len(sizes), -1)
    turn[baskets] = places(
        log.user[np.unique(log.baskets, return_index=True)[1]][baskets], random.random(len(baskets))
    )
    # A cart is its buyer's latest moment.
    order, cases = log.unordered_steps if log.order is None else log.order, []
    time = None if log.time is None else np.where(hidden, log.time[~hidden].max(initial=0) + 1, log.time)
    carts = replace(data, held=replace(log, time=time, step=np.where(hidden, order.max() + 1, order)))
    for number in range(4):
        basket = (
            (turn == number // 2)[log.baskets]
            & (log.worth > 0)
            & _some(np.ones(users, bool), budget // 4, random)[log.user]
        )
        given = np.minimum(random.choice([1, 2, 3, 5], len(sizes)), sizes - 1)[log.baskets]
        cart = basket & (places(log.baskets, np.where(basket, random.random(len(log)), 2)) < given)
        buyer = ~hidden & np.isin(log.user, log.user[basket]) & bool(number % 2)
        cases.append(_cases(carts, cart | buyer, (basket & ~cart) * 1.0))
    return data.with_events(~hidden), cases


def _moments(log: Events) -> Ints:
    """For each of the sorted events, how many moments of its user came before."""
    assert log.order is not None
    count = np.cumsum((np.diff(log.user, prepend=-1) != 0) | (np.diff(log.order, prepend=0) != 0))
    moments: Ints = count - count[np.searchsorted(log.user, log.user)]
    return moments


def _latest(data: Dataset, moment: Ints, budget: int, random: Random) -> Bools:
    log = data.log
    if (later := after_a_date(data)) is not None:
        return later
    moments = np.zeros(len(data.users), int)
    np.maximum.at(moments, log.user, moment + 1)
    kept = moments - np.clip(np.ceil(moments / 10), 1, 5) * _some(moments > 1, budget, random)
    hidden: Bools = moment >= kept[log.user]
    return hidden


def _cases(data: Dataset, known: Bools, weights: Floats, seen: Bools | None = None) -> Cases:
    """A case for each user with known and wanted events. What else they have `seen` is no candidate."""
    log, height = data.log, len(data.users)
    liked = data.in_favor if data.implicit else top_quarter(liking(data.rating, data.scale))
    chosen = np.flatnonzero((weights > 0) & liked)
    wanted = Rows.group(log.user[chosen], log.item[chosen], weights[chosen], data.shape)
    # Someone who wanted many items counts for more than someone who wanted one, but not in proportion.
    value = np.minimum(wanted.value, 1)
    wanted = wanted.with_values(value / np.sqrt(np.maximum(wanted.sums(value), 1))[wanted.row])
    query = Query.everyone(data.with_events(known & (wanted.sizes > 0)[log.user]), data)
    if seen is not None:
        had = Rows.group(log.user[seen], log.item[seen], np.ones(seen.sum()), (height + 1, len(data.items)))
        query = replace(query, seen=had)
    users = np.flatnonzero(query.ratings.sizes)
    return Cases(query.take(users), wanted.take(users))


def _some(eligible: Bools, most: int, random: Random) -> Bools:
    chosen = np.zeros(len(eligible), bool)
    chosen[random.permutation(np.flatnonzero(eligible))[:most]] = True
    return chosen


_WAYS: dict[str, Callable[[Dataset, int, Random], Hidden]] = {
    "overall": _at_random,
    "next": _the_latest,
    "cart": _in_baskets,
}
