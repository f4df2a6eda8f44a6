"""Whether new data is fit to take the place of a model's own. It is quick, and needs no fit."""

import numpy as np

from fuzzrec.arrays import Floats, Ints, Rows, places
from fuzzrec.data import partitions, totals
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.membership import liking
from fuzzrec.ranking.accuracy import among, cells

SMALLEST = 0.8
"""The share of the old size below which data has shrunk."""
FEW = 10
"""To lose no more than this many of anything means nothing."""
USERS, LIKES = 10_000, 30
"""The validation looks at this many users at most, and this many of each one's latest likes."""


def objections(old: Dataset, new: Dataset) -> list[str]:
    """What speaks against the new data, each with its figures. For a sound later export, nothing."""
    before, after = _sizes(old), _sizes(new)
    if old.export.rows or new.export.rows:  # A year of live views would hide the loss of most of the orders.
        before["the export's rows"], after["the export's rows"] = (
            d.export.rows or len(d.held) for d in (old, new)
        )
    if shrunk := [
        f"{name} from {size:,} to {after[name]:,} ({after[name] / size:.0%})"
        for name, size in before.items()
        if after[name] < min(SMALLEST * size, size - FEW)
    ]:
        return [f"the data has shrunk: {', '.join(shrunk)}"]
    found, some = [], old.sample()
    (was, was_error), (now, error) = validation(some), validation(new.sample())
    if now - 0.5 < (was - 0.5) / 2 and was - now > 3 * np.hypot(was_error, error):
        found.append(f"its validation has fallen from {was:.0%} to {now:.0%}, where guessing gets 50%")
    kept, expected = _agreement(some, new)
    if kept < min(expected / 2, expected - FEW):
        which = "old" if len(some.held) == len(old.held) else "sampled old"
        found.append(f"it agrees with only {kept:,} of the {expected:,} {which} ratings that it should hold")
    return found


def _sizes(data: Dataset) -> dict[str, int]:
    table, lengths = data.catalog.table, data.total(totals.history_lengths)
    valued = [
        table[each.name].is_not_null().to_numpy() for each in data.catalog.attributes if each.name != "title"
    ]
    return {
        "ratings": len(data),
        "users": int(lengths.counts[lengths.values > 0].sum()),
        "rated items": int(np.count_nonzero(data.item_counts)),
        "items with attributes": int(np.count_nonzero(sum(valued))),
    }


def _agreement(old: Dataset, new: Dataset) -> tuple[int, int]:
    """How many of the old ratings the new data has too, and how many fall in its period.

    Ids that were all mapped to other ids validate as well as ever, so only this finds them.
    """
    pairs = old.pairs
    if old.has_clock and new.has_clock:
        pairs = pairs.take(np.asarray(pairs.time) >= new.total(totals.times).ends[0])
    user, item = new.users.find_all(old.users.values)[pairs.user], new.items.find_all(old.items.values)
    asked, users, count = cells(user, item[pairs.item]), np.unique(user[user >= 0]), 0
    # The same users may have far more events in the new data.
    for part in partitions.cut(new.event_counts[users]):
        rows = new.of_users(users[part]).by_user
        kept = among(asked, held := cells(users[part][rows.row], rows.column))
        if not old.implicit:  # A degree of liking grows with each purchase, but stars seldom change.
            kept[kept] = np.isclose(
                rows.value[np.searchsorted(held, asked[kept])], np.asarray(pairs.rating)[kept]
            )
        count += int(kept.sum())
    return count, len(pairs)


def validation(data: Dataset) -> tuple[float, float]:
    """How often the data can tell which of two users' hidden latest likes is whose, and the standard error.

    Items are matched to users by the cosine with their other likes. Unlike nDCG, this figure does not fall
    as a catalog grows, and popularity alone earns nothing, so that data of different sizes can be compared.
    """
    from scipy.sparse import csr_array

    hidden, known = _latest_likes(data)
    counts = np.bincount(known.column, minlength=len(data.items))
    table = csr_array((counts[known.column] ** -0.5, known.column, known.start), (len(hidden), len(counts)))
    cosines = (table.T @ table).tocsr().sorted_indices()
    one = np.arange(len(hidden))
    other, had = np.roll(one, 1), np.sort(cells(known.row, known.column))
    fair = (
        (hidden != hidden[other]) & ~among(cells(one, hidden[other]), had) & ~among(cells(other, hidden), had)
    )
    if not fair.any():
        return 0.5, 0.5

    def fit(items: Ints) -> Floats:
        return known.sums(cosines[known.column, items[known.row]]) / known.sizes

    own = fit(hidden)
    lead = own + own[other] - fit(hidden[other]) - fit(np.roll(hidden, -1))[other]
    # Each user is in two pairs, so only half of the pairs count as independent.
    return float(0.5 + np.sign(lead[fair]).mean() / 2), float(0.5 / np.sqrt(fair.sum() / 2))


def _latest_likes(data: Dataset) -> tuple[Ints, Rows]:
    """For some users, in a random order: the latest item that they liked, and a row of those before it."""
    random, pairs = np.random.default_rng(0), data.pairs
    liked = liking(data.rating, data.scale) > 0.5
    users = random.permutation(np.flatnonzero(np.bincount(pairs.user[liked]) > 1))[:USERS]
    rows = np.full(len(data.users), -1, np.int32)
    rows[users] = np.arange(len(users))
    likes = pairs.take(liked & (rows >= 0)[pairs.user])
    row, chance = rows[likes.user], random.random(len(likes))
    age = places(row, chance) if likes.order is None else places(row, -likes.order, chance)
    earlier, shape = (age > 0) & (age <= LIKES), (len(users), len(data.items))
    hidden = likes.item[age == 0][np.argsort(row[age == 0])]
    return hidden, Rows.group(row[earlier], likes.item[earlier], np.ones(earlier.sum()), shape)
