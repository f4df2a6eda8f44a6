"""Words, traits, groups and audiences, slowly and from the definitions."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np


def text_similarity(texts):
    """The cosine of sublinear TF-IDF over words, and over the pairs of neighbors that two texts have."""
    words = [text.lower().split() for text in texts]
    pairs = [list(pairwise(own)) for own in words]
    spread = Counter(term for own in words + pairs for term in set(own))
    counts = [
        Counter(own + [p for p in near if spread[p] > 1]) for own, near in zip(words, pairs, strict=True)
    ]
    table = np.array(
        [
            [
                (1 + math.log(own[term])) * math.log((len(texts) + 1) / n) if own[term] else 0
                for term, n in spread.items()
            ]
            for own in counts
        ]
    )
    return cosines(table)


def cosines(table):
    unit = table / np.linalg.norm(table, axis=1, keepdims=True)
    return unit @ unit.T


def trait_shares(traits, likes, person, ridge=30):
    """A ridge regression of each item's likes on memberships, with an intercept that is not shrunk."""
    center = traits.mean(axis=0)
    x = traits - center
    effects = np.linalg.solve(x.T @ x + ridge * np.eye(len(center)), x.T @ likes)
    return likes.mean(axis=0) + (person - center) @ effects


def group_degree(ranks, items, quantifier):
    """From the item's rank and score in each member's own list."""
    degrees = [(1 - math.log(rank) / math.log(items + 1)) / (10 if score < 0 else 1) for rank, score in ranks]
    degrees.sort(reverse=True)
    if quantifier == "all":
        return min(degrees)

    def most(count):
        return min(max((count / len(ranks) - 0.3) / 0.5, 0), 1)

    return min(sum((most(at + 1) - most(at)) * each for at, each in enumerate(degrees)), 2 * min(degrees))


def interest(likes, confidence, rank):
    return (likes + 1) ** 0.75 * confidence / math.sqrt(rank + 20)


def two_audiences(people=60):
    """Ratings, films and users. The young like horror (1 to 12) and pan romance (13 to 24).

    The old do the reverse. Everyone likes the dramas (25 to 30). Films 31 and 32 are new.
    """
    random = np.random.default_rng(0)
    ratings = [
        {"user": user, "item": item, "rating": 5 if item > 24 or (item <= 12) == (user % 2 == 0) else 1}
        for user in range(people)
        for item in range(1, 31)
        if random.random() < (0.5 if item > 24 or (item <= 12) == (user % 2 == 0) else 0.15)
    ]
    genres = ["Horror"] * 12 + ["Romance"] * 12 + ["Drama"] * 6 + ["Horror", "Romance"]
    users = {
        "user": range(people + 2),
        "age": [20, 70] * (people // 2 + 1),
        "plan": ["free", "free", "paid", "paid"] * 15 + ["free"] * 2,
    }
    return ratings, {"item": list(range(1, 33)), "genres": genres}, users
