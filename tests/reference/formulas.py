"""The papers' formulas, as slowly and obviously as they can be written. Shares no code with the package."""

import math
from itertools import pairwise

import numpy as np


def rank_membership(rank, length, membership="gaussian", alpha=1.2):
    return {
        "gaussian": rank / 2 ** math.sqrt(alpha * length * (rank - 1)),
        "reciprocal": 1 / rank,
        "crisp": 1,
    }[membership]


def set_similarity(name, a, b):
    """Of two dense membership vectors over the whole vocabulary."""
    if not a.any() or not b.any():
        return 0.0
    distance = math.dist(a, b)
    return {
        "jaccard": lambda: np.minimum(a, b).sum() / np.maximum(a, b).sum(),
        "cosine": lambda: a @ b / math.hypot(*a) / math.hypot(*b),
        "proximity": lambda: 1 - distance / np.maximum(a, b).sum(),
        "proximity-printed": lambda: 1 - distance / np.maximum(a, b).max(),
        "correlation": lambda: 1 - 2 * distance**2 / (((2 * a - 1) ** 2).sum() + ((2 * b - 1) ** 2).sum()),
    }[name]()


def aggregate(name, rated):
    """`rated` holds (similarity, liking) for every rated item."""
    if name == "min-max":
        return min(max(1 - s, mu) for s, mu in rated)
    liked = [(s, mu) for s, mu in rated if mu > 0.5]
    if not liked:
        return 0.0
    if name == "weighted-sum":
        return sum(s * mu for s, mu in liked)
    if name == "max-product":
        return max(s * mu for s, mu in liked)
    support = sorted((min(s, mu) for s, mu in liked), reverse=True)
    if name == "max-min":
        return support[0]
    if name == "several":
        return sum(support[:3]) / len(support[:3])
    low, high = {"most": (0.3, 0.8), "at-least-half": (0, 0.5)}[name]

    def q(share):
        return min(max((share - low) / (high - low), 0), 1)

    return sum(value * (q((i + 1) / len(support)) - q(i / len(support))) for i, value in enumerate(support))


def partition_memberships(cores, value):
    cores = [core if isinstance(core, tuple) else (core, core) for core in cores]
    grades = [0.0] * len(cores)
    value = min(max(value, cores[0][0]), cores[-1][1])
    for place, (start, end) in enumerate(cores):
        if start <= value <= end:
            grades[place] = 1
    for place, ((_, end), (start, _)) in enumerate(pairwise(cores)):
        if end < value < start:
            grades[place + 1] = (value - end) / (start - end)
            grades[place] = 1 - grades[place + 1]
    return grades


def fuzzy_weight(cores, a, b, distance="euclidean"):
    a, b = np.array(partition_memberships(cores, a)), np.array(partition_memberships(cores, b))
    return {
        "euclidean": lambda: 1 - math.dist(a, b) / math.sqrt(2),
        "manhattan": lambda: 1 - abs(a - b).sum() / 2,
        "chebyshev": lambda: 1 - abs(a - b).max(),
    }.get(distance, lambda: set_similarity(distance, a, b))()


FIVE_TRAPEZOIDS = [(-4, -3.5), (-2.5, -1.5), (-0.5, 0.5), (1.5, 2.5), (3.5, 4)]
GOOD_AND_BAD = [1, 5]


def mean(ratings):
    return sum(ratings.values()) / len(ratings)


def user_similarity(preset, x, y, *, least=5, outside=False):
    """Of two users' ratings by item, on a scale of 1 to 5. None where there is no similarity."""
    common = sorted(x.keys() & y.keys())
    if len(common) < least:
        return None
    rx, ry = np.array([x[i] for i in common]), np.array([y[i] for i in common])
    dx, dy = rx - mean(x), ry - mean(y)
    if preset == "mdw":
        return np.mean(np.interp(abs(rx - ry), range(5), [0.8, 0.4, 0, -0.4, -0.8]))
    if preset in ("cbrs", "cvrs"):
        w = np.ones(len(common))
    elif preset.endswith("1"):
        w = np.array([fuzzy_weight(GOOD_AND_BAD, a, b) for a, b in zip(rx, ry, strict=True)])
    else:
        w = np.array([fuzzy_weight(FIVE_TRAPEZOIDS, a, b) for a, b in zip(dx, dy, strict=True)])
    if preset.startswith("fwrs"):
        return w.mean()
    a, b = (dx, dy) if preset == "cbrs" or preset.startswith("fprs") else (rx, ry)
    denominator = math.sqrt((a @ a) * (b @ b))
    if denominator < 1e-12:
        return None
    return (a @ b * w.mean() ** 2 if outside else (w * a) @ b) / denominator


def resnick(own, voters, item):
    """`voters` holds (similarity, ratings) per neighbor. None where none of them rated the item."""
    votes = [(s, ratings[item] - mean(ratings)) for s, ratings in voters if item in ratings]
    if not votes:
        return None
    return min(max(mean(own) + sum(s * d for s, d in votes) / sum(s for s, _ in votes), 1), 5)


def ridge_on_the_rest(x, penalties):
    """Column j holds the weights of a ridge regression of x[:, j] on every other column."""
    weights = np.zeros((x.shape[1],) * 2)
    for j in range(x.shape[1]):
        rest = np.delete(np.arange(x.shape[1]), j)
        weights[rest, j] = np.linalg.solve(
            x[:, rest].T @ x[:, rest] + np.diag(penalties[rest]), x[:, rest].T @ x[:, j]
        )
    return weights
