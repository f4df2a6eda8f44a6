"""A rule base for people: the rules that matter in words, and every signal's effect as curves to draw."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Floats
from fuzzrec.fuzzy.rules import RuleBase

STRENGTHS = ("faint", "weak", "moderate", "strong", "very strong", "exceptional", "extreme")
"""The names of a signal's sets above 0. The set below 0 goes untold, since few signals can reach it."""
PER_UNIT = " per unit of evidence"
TOLERANCE = 0.15
"""How far a rule may be from the effect told for it, as a share of its signal's largest effect."""
NEGLIGIBLE = 0.1
"""A learned rule goes untold if its effect is less than this share of the rule base's largest."""


class Curves(NamedTuple):
    """Effects against evidence. Steps are drawn evenly, since they are quantiles of a skewed value."""

    learned: bool
    """Whether each step is the peak of a fuzzy set. Fixed rules only multiply, so two steps show them."""
    steps: tuple[str, ...]
    histories: list[str]
    effects: dict[str, Floats]
    """By signal, the largest first: a row for each of `histories`, with a column for each of `steps`."""


def curves(rules: RuleBase) -> Curves:
    """Of the learned rules, if there are any. Beside them, a weight per unit would be out of scale."""
    factors = {name: weights(rules, signal) for signal, name in enumerate(rules.signals)}
    fixed = {name: own[:, None] for name, own in factors.items() if own is not None}
    learned = {name: rules.effects[signal, :, 1:] for signal, name in enumerate(factors) if name not in fixed}
    effects = {name: np.insert(own, 0, 0, axis=1) for name, own in (learned or fixed).items()}
    return Curves(
        bool(learned),
        ("none", *STRENGTHS) if learned else ("none", "1"),
        [history(rules.lengths, slice(at, at + 1)) for at in range(len(rules.lengths))],
        dict(sorted(effects.items(), key=lambda each: -np.abs(each[1][:, : len(STRENGTHS)]).max())),
    )


def table(goals: Mapping[str, RuleBase]) -> pl.DataFrame:
    """`goal`, `rule` and `effect`, by goal: the largest effects first, and weights after them."""
    rows = [
        (goal, *rule)
        for goal, rules in goals.items()
        for rule in sorted(_told(rules), key=lambda rule: (rule[0].endswith(PER_UNIT), -abs(rule[1])))
    ]
    return pl.DataFrame(rows, {"goal": pl.String, "rule": pl.String, "effect": pl.Float64}, orient="row")


def weights(rules: RuleBase, signal: int) -> Floats | None:
    """If a signal's rules just multiply it, as fixed rules do, the factor for each set of histories."""
    slopes = rules.effects[signal] / rules.peaks[signal]
    return slopes[:, 0] if np.allclose(slopes, slopes[:, :1]) else None


def history(lengths: Floats, run: slice) -> str:
    """Some neighboring sets of histories, as words that follow "the history has".

    >>> history(np.array([1, 5, 20, 200]), slice(1, 3))
    '5 to 20 items'
    """
    shortest, longest = lengths[run][[0, -1]]
    if longest == lengths[-1]:
        return f"{shortest:g} items or more"
    if longest <= 1:
        return "1 item" if longest else "just begun"
    if shortest == lengths[0]:
        return f"up to {longest:g} items"
    return f"about {longest:g} items" if shortest == longest else f"{shortest:g} to {longest:g} items"


def _told(rules: RuleBase) -> Iterator[tuple[str, float]]:
    factors = [weights(rules, signal) for signal in range(len(rules.signals))]
    # The last set peaks beyond every value seen in learning, so it sets no standard for the others.
    largest = np.abs(rules.effects[:, :, 1:-1]).max(axis=(1, 2))
    least = NEGLIGIBLE * largest[np.array([each is None for each in factors], bool)].max(initial=0)
    for signal, name in enumerate(rules.signals):
        if (own := factors[signal]) is None:
            merged = _merged(rules.effects[signal, :, 1:], 2 * TOLERANCE * largest[signal])
            for histories, sets, effect in (rule for rule in merged if abs(rule[2]) >= least):
                evidence = f"there is {_strength(sets)} evidence that the item {name}"
                yield _sentence([evidence, *_condition(rules, histories)], effect)
        else:
            for histories in _runs(own[:, None], 0):
                if weight := own[histories.start]:
                    conditions = [f"the item {name}", *_condition(rules, histories)]
                    yield _sentence(conditions, weight, PER_UNIT)


def _merged(effects: Floats, spread: float) -> Iterator[tuple[slice, slice, float]]:
    """Blocks of histories by sets whose effects differ by no more than `spread`, and the middle of each."""
    for histories in _runs(effects[:, :-1], spread):
        for sets in _runs(effects[histories].T[:, :, None], spread):
            if sets.start < len(STRENGTHS) - 1:  # The last set is too rare for a rule of its own.
                block = effects[histories, sets]
                yield histories, sets, (block.min() + block.max()) / 2


def _runs(rows: Floats, spread: float) -> Iterator[slice]:
    """From the end, the longest runs of rows in which no column (the last axis) varies by over `spread`."""
    stop = len(rows)
    for start in reversed(range(len(rows))):
        if not start or np.ptp(rows[start - 1 : stop].reshape(-1, rows.shape[-1]), axis=0).max() > spread:
            yield slice(start, stop)
            stop = start


def _strength(sets: slice) -> str:
    first, last = STRENGTHS[sets.start], STRENGTHS[sets.stop - 1]
    if last == STRENGTHS[-1]:
        return first if first == STRENGTHS[-2] else f"at least {first}"
    return first if first == last else f"{first} to {last}"


def _condition(rules: RuleBase, histories: slice) -> list[str]:
    everyone = histories == slice(0, len(rules.lengths))
    return [] if everyone else [f"the history has {history(rules.lengths, histories)}"]


def _sentence(conditions: list[str], effect: float, unit: str = "") -> tuple[str, float]:
    effect = float(f"{effect:.2g}")
    verb = "add" if effect > 0 else "subtract"
    return f"if {', and '.join(conditions)}, {verb} {abs(effect):g}{unit}", effect
