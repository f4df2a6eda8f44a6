"""Business rules, applied the obvious way to a whole ranking."""

from collections import Counter


def boosted(score, factor):
    return score * factor if score > 0 else score / factor


def ruled(ranking, values, limits, pins, n):
    """`values` gives each item's set of values by column, and `limits` the most of each by column."""
    chosen, counts = [], Counter()
    for item in [pin for pin in dict.fromkeys(pins) if pin in ranking] + [
        i for i in ranking if i not in pins
    ]:
        own = [(column, value) for column in limits for value in values[item][column]]
        if item in pins or all(counts[column, value] < limits[column] for column, value in own):
            chosen.append(item)
            counts.update(own)
    return chosen[:n]
