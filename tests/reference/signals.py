"""The signals of order, by plain loops. A history is a list of moments, oldest first: {item: weight}."""

import numpy as np


def links(histories, width, by_gap, power=0.3):
    """`by_gap` says what a pair counts whose second item comes that many moments after the first."""
    counts, totals = np.zeros((width, width)), np.full(width, 5.0)
    for history in histories:
        events = [
            (at, item, weight * len(moment) ** -0.25)
            for at, moment in enumerate(history)
            for item, weight in moment.items()
        ]
        for at, source, weight in events:
            totals[source] += weight**2
            for later, target, other in events:
                counts[source, target] += weight * other * by_gap.get(later - at, 0) * (source != target)
    return counts / np.outer(totals ** (1 - power), totals**power)


def regression(histories, width, tau, ridge):
    """A row of the design per moment holds the faded items so far. The rows go on until all has faded."""
    fall, design, targets = np.exp(-1 / tau), [], []
    for history in histories:
        moments = np.zeros((len(history) + 20 * tau, width))
        for at, moment in enumerate(history):
            moments[at, list(moment)] = list(moment.values())
        for at in range(len(moments) - 1):
            design.append(fall ** np.arange(at, -1, -1) @ moments[: at + 1])
            targets.append(moments[at + 1])
    design, targets = np.array(design), np.array(targets)
    gram = design.T @ design
    weights = np.linalg.solve(gram + np.diag(ridge * np.sqrt(np.diag(gram) + 1)), design.T @ targets)
    return weights * (1 - np.eye(width)) / (1 - fall)


def recent(history, width, tau):
    """Each item's weight, times its share of the memberships in "recent"."""
    weights, total = np.zeros(width), 0
    for back, moment in enumerate(history[::-1][: int(4 * tau) + 1]):
        for item, weight in moment.items():
            weights[item] += weight * np.exp(-back / tau)
            total += np.exp(-back / tau)
    return weights / total


def habit(days, all_days, today):
    """From the days on which someone had an item, and those on which they had anything."""
    interval = np.diff(days).mean() if len(days) > 1 else 0
    waited = (today - days[-1]) / (interval + 1)
    return {
        "times": len(days),
        "share": len(days) / len(all_days),
        "fading": sum(0.8 ** sum(other > day for other in all_days) for day in days),
        "lately": sum(0.5 ** ((today - day) / 60) for day in days),
        "interval": interval,
        "due": 0 if interval < 1 else waited if waited < 1 else 1 if waited < 2 else 2 / waited,
    }


def trend(events, width, share):
    """From (item, liking, time)."""
    now = max(time for *_, time in events)
    half_life, totals = np.quantile([now - time for *_, time in events], share), np.zeros(width)
    for item, liking, time in events:
        totals[item] += liking * (liking > 0.5) * 0.5 ** ((now - time) / half_life)
    return totals / totals.sum()


def broad_taste(likes, rank):
    """The cosine of each person's (a row) sum of item vectors with each item's."""
    users, items = (likes > 0).sum(axis=1), (likes > 0).sum(axis=0)
    vectors = np.linalg.svd(likes / np.sqrt(np.outer(users + 3, items + 3)))[2][:rank].T
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return likes @ vectors @ vectors.T / np.linalg.norm(likes @ vectors, axis=1, keepdims=True)


def broad_directions(x, penalty):
    """What they add to each link."""
    values, vectors = np.linalg.eigh((x / np.sqrt(penalty)).T @ (x / np.sqrt(penalty)))
    links = sum(
        0.35 * np.interp(value, [0.9, 1.3], [0, 1]) * np.outer(vector / penalty**0.5, vector * penalty**0.5)
        for value, vector in zip(values[:-1], vectors.T, strict=False)
    )
    return links * (1 - np.eye(len(links)))


def softmax_loss(scores, wanted):
    return -(wanted * (scores - np.log(np.exp(scores).sum()))).sum()
