"""The usual similarities, a pair at a time, as their papers write them. Shares no code with the package."""

import math
from statistics import fmean, pstdev

from scipy.stats import rankdata


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def cosine(a, b, w):
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(p * q * r for p, q, r in zip(a, b, w, strict=True)) / lengths if lengths > 1e-9 else 0


def pip(a, b, average, low, high):
    middle = (low + high) / 2
    agree = not (a > middle > b or b > middle > a)
    proximity = (2 * (high - low) + 1 - abs(a - b) * (1 if agree else 2)) ** 2
    impact = ((abs(a - middle) + 1) * (abs(b - middle) + 1)) ** (1 if agree else -1)
    same_side = min(a, b) > average or max(a, b) < average
    return proximity * impact * (1 + ((a + b) / 2 - average) ** 2 if same_side else 1)


def pss(a, b, average, middle):
    significance = sigmoid(abs(a - middle) * abs(b - middle))
    return (1 - sigmoid(abs(a - b))) * significance * (1 - sigmoid(abs((a + b) / 2 - average)))


def similarity(name, x, y, people, weights, low, high):
    """Of two people's ratings by item. `weights` has the fuzzy weight of each common item."""
    common, w, middle = list(weights), list(weights.values()), (low + high) / 2
    a, b, n = [x[i] for i in common], [y[i] for i in common], len(common)
    given = {i: [each[i] for each in people.values() if i in each] for i in common}
    closeness = {i: weights[i] * (1 - ((x[i] - y[i]) / (high - low)) ** 2) for i in common}
    jaccard, msd = n / len(x.keys() | y.keys()), fmean(closeness.values())
    match name:
        case "jaccard":
            return jaccard * fmean(w)
        case "msd":
            return msd
        case "jmsd":
            return jaccard * msd
        case "cjmsd":
            return len(y.keys() - x.keys()) / len(set().union(*people.values())) * jaccard * msd
        case "constrained-pearson":
            return cosine([r - middle for r in a], [r - middle for r in b], w)
        case "adjusted-cosine":
            return cosine(*([each[i] - fmean(given[i]) for i in common] for each in (x, y)), w)
        case "spearman":
            return cosine(rankdata(a) - (n + 1) / 2, rankdata(b) - (n + 1) / 2, w)
        case "pip":
            return sum(weights[i] * pip(x[i], y[i], fmean(given[i]), low, high) for i in common)
        case "singularities":
            groups = {0: [], 1: [], 2: []}
            for i in common:
                sides = [x[i] > middle, y[i] > middle]
                rarity = [1 - sum((r > middle) == side for r in given[i]) / len(people) for side in sides]
                groups[sum(sides)].append(closeness[i] * rarity[0] * rarity[1])
            return sum(fmean(terms) for terms in groups.values() if terms) / 3
        case "nhsm":
            total = sum(weights[i] * pss(x[i], y[i], fmean(given[i]), middle) for i in common)
            means, spreads = (abs(f(x.values()) - f(y.values())) for f in (fmean, pstdev))
            return total * n / (len(x) * len(y)) * (1 - sigmoid(means * spreads))
