"""Learns a partition's breakpoints from the data, by a pattern search."""

from collections.abc import Callable

from fuzzrec.fuzzy.partition import Partition

STEPS = (0.5, 0.25, 0.125)
"""In stars, on a scale of 1 to 5."""


def learned(start: Partition, score: Callable[[Partition], float], budget: int) -> Partition:
    """Moves one breakpoint at a time while the score rises, then tries a smaller step.

    It scores `start` and at most `budget` other partitions.

    >>> learned(Partition([1, 3, 5], "rating"), lambda p: -abs(p.cores[1] - 3.75), 50).cores
    (1, 3.75, 5)
    """
    scores, best = {start: score(start)}, start
    for step in STEPS:
        before = None
        while best != before:
            before, turn = best, 0
            # Going on from the same turn after a gain gives every breakpoint a share of a small budget.
            while turn < len(moves := list(best.moved(step))) and len(scores) <= budget:
                if moves[turn] not in scores:
                    scores[moves[turn]] = score(moves[turn])
                best = moves[turn] if scores[moves[turn]] > scores[best] else best
                turn += 1
    return best
