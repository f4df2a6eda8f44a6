"""A simulated shop with planted patterns, just large enough for rules to be learned."""

import numpy as np
import polars as pl

DAY, OPENING, WEEKS, ITEMS = 86_400, 1_700_000_000, 16, 100
VOLUMES = range(1, 31)
"""Bought one an order, in a circle, so that each sells steadily."""
PAIRED = range(31, 51)
"""Each odd one is bought with the next."""
COFFEE, MILK, OLD_HIT, NEW_HIT = 51, 52, 53, 54
"""A third of the users buy coffee every 3 weeks, and a quarter milk every week. The rest seldom do."""


def orders(users=320, seed=0):
    """Weekly orders, some of whose items come back a day later."""
    random, rows = np.random.default_rng(seed), []
    for user in range(1, users + 1):
        volume, hour = int(random.choice(VOLUMES)), int(random.integers(DAY // 4))
        for week in range(random.integers(5), WEEKS):
            pair, other = 31 + 2 * int(random.integers(10)), 55 + user % 3 * 15 + int(random.integers(15))
            chances = {
                (volume,): 0.9,
                (pair, pair + 1): 0.3,
                (COFFEE,): week % 3 == user // 3 % 3 if user % 3 == 0 else 0.04,
                (MILK,): 1 if user % 4 == 0 else 0.04,
                (OLD_HIT,): 0.6 * (week < 8),
                (NEW_HIT,): 0.45 * (week >= WEEKS - 2),
                (other,): 0.6,
            }
            bought = [item for items, chance in chances.items() if random.random() < chance for item in items]
            volume = volume % len(VOLUMES) + 1 if volume in bought else volume
            time, basket = OPENING + 7 * DAY * week + hour, 100 * user + week
            rows += [(user, item, 1, time, basket) for item in bought]
            if other in bought and random.random() < 0.1:
                rows.append((user, other, -1, time + DAY, basket + 50))
    return pl.DataFrame(rows, ["user", "item", "quantity", "time", "basket"], orient="row")


def reviews(users=320):
    """Each user's first purchase of each item, with stars. A fifth are dislikes."""
    first = orders(users).filter(quantity=1).unique(["user", "item"], keep="first", maintain_order=True)
    stars = np.random.default_rng(0).choice([1, 2, 3, 4, 5], len(first), p=[0.1, 0.1, 0.1, 0.3, 0.4])
    return first.drop("quantity").with_columns(rating=stars)
