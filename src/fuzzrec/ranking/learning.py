"""Learning a rule base: the effects under which hidden items most often come first among their candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.compute import blocks, one_blas_thread, run
from fuzzrec.fuzzy.rules import SETS, RuleBase
from fuzzrec.kernels.rules import cross_entropy, locate, top_gains
from fuzzrec.ranking.candidates import Candidates, Gathered
from fuzzrec.ranking.signal import Signal

QUANTILES = (0.2, 0.45, 0.7, 0.88, 0.97, 0.997)
"""Where a signal's sets peak among the candidates' positive values. The last set peaks beyond them all."""
LENGTHS = np.array([1.0, 5, 20, 200])
"""Where the sets of histories peak."""
RIDGE, SMOOTHING = 1.0, 4.0
LEAST_STEP = 0.01
"""Each set's effect is at least this far beyond the one below, so a signal's rules all point one way."""
LEAST_AGAINST = 0.5
"""What speaks against an item for a dislike takes off at least this. They are too rare to teach it."""
LEAST_GAIN = 0.001
"""A signal must lower the loss of each wanted item by this, for users whom the fit has not seen."""
REST = 0.01
"""How much the order of the rest of the catalog counts, beside that of the best candidates."""
ITERATIONS = 30
NOISE = 1e-6
_UNITS = np.array([0.05, 1, 1, 0.6, 0.4, 0.2, 0.1, 0.05]) ** -0.5
"""Few values reach the outer sets, so the search moves their steps in larger units."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Candidates, with each value as a place between two of its signal's sets."""

    candidates: Candidates
    sets: Ints
    shares: Floats

    @classmethod
    def of(cls, candidates: Candidates, columns: Ints, peaks: Floats, cases: Ints | None = None) -> "Problem":
        """For all the cases, or some. The values are large, so they are never copied whole, nor kept."""
        cases = np.arange(candidates.wanted.height) if cases is None else cases
        own = candidates._replace(values=candidates.values[:, :0]).take(cases)
        shape, start = (len(own.offsets), len(columns)), own.wanted.start
        sets, shares = np.empty(shape, np.uint16), np.empty(shape, np.float32)
        for rows in blocks(own.wanted.sizes, 2**16) if len(cases) else ():
            values, span = (
                candidates.values[candidates.wanted.entries(cases[rows])],
                slice(start[rows[0]], start[rows[-1] + 1]),
            )
            locate(values, columns, np.insert(peaks, 1, 0, axis=1), sets[span], shares[span])
        return cls(own, sets, shares)

    def loss(self, effects: Floats) -> tuple[float, Floats, Floats]:
        """The softmax loss, its gradient by the effects, and the candidates' scores."""
        wanted, offsets = self.candidates.wanted, self.candidates.offsets
        histories = np.interp(self.candidates.lengths, LENGTHS, range(len(LENGTHS)))
        table = (
            np.insert(effects, 1, 0, axis=2).transpose(1, 0, 2).reshape(len(LENGTHS), -1).astype(np.float32)
        )
        scores = np.empty(len(offsets), np.float32)

        def part(rows: Ints) -> tuple[float, Floats]:
            start = wanted.start[rows[0] : rows[-1] + 2]
            return cross_entropy(
                start, self.sets, self.shares, offsets, wanted.value, histories[rows], table, scores
            )

        losses, gradients = zip(*run(part, blocks(wanted.sizes + 20, 2**16), local=True), strict=True)
        gradient = np.sum(gradients, axis=0).reshape(len(LENGTHS), -1, SETS + 1).transpose(1, 0, 2)
        return sum(losses), np.delete(gradient, 1, axis=2), scores

    def gains(self, effects: Floats) -> Floats:
        """By how much each signal lowers the loss of a wanted item."""
        without = [self.loss(effects * others[:, None, None])[0] for others in 1 - np.eye(len(effects))]
        gains: Floats = np.subtract(without, self.loss(effects)[0]) / (
            self.candidates.wanted.value.sum() or 1
        )
        return gains

    def solve(self, steps: Floats, signs: Floats, against: Floats, iterations: int) -> Floats:
        """The steps from each set's effect to the next that fit best, by L-BFGS from these.

        `signs` has, by signal and set of histories, 1 for rules that add, -1 for rules that subtract, or 0.
        `against` is each signal's least step below 0.
        """
        from scipy.optimize import Bounds, minimize

        both_used = (signs[:, 1:] * signs[:, :-1])[..., None]

        def objective(flat: Floats) -> tuple[float, Floats]:
            steps = flat.reshape(*signs.shape, SETS) * _UNITS
            loss, gradient, _ = self.loss(_effects(steps, signs))
            onward = gradient[..., :0:-1].cumsum(axis=2)[..., ::-1]
            gradient = np.concatenate([-gradient[..., :1], onward], axis=2) * signs[..., None]
            # Histories of similar length should have similar rules.
            change = np.diff(steps, axis=1) * both_used
            gradient += 2 * RIDGE * steps - 2 * SMOOTHING * np.diff(change, axis=1, prepend=0, append=0)
            return loss + RIDGE * (steps**2).sum() + SMOOTHING * (change**2).sum(), (
                gradient * _UNITS
            ).ravel()

        least = np.full(steps.shape, LEAST_STEP)
        least[..., 0] = against[:, None]
        least = (least / _UNITS).ravel()
        start = np.maximum((steps / _UNITS).ravel(), least)
        method: dict[str, Any] = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": iterations}}
        with one_blas_thread():
            found = minimize(objective, start, bounds=Bounds(least), **method)
        solved: Floats = found.x.reshape(steps.shape) * _UNITS
        return solved


def learn_new(signals: Sequence[Signal], gathered: Gathered, fixed: RuleBase) -> RuleBase | None:
    """The rules for items that are new to a person. None if the `fixed` ones do as well."""
    best, rest, _ = gathered
    # Rules need someone who wanted a new item to be fitted on, and someone else to be judged on.
    if len(np.unique(_kept_out(best)[best.wanted.sums() > 0])) < 2:
        return None
    rest = rest._replace(wanted=rest.wanted.with_values(rest.wanted.value * REST))
    columns = np.flatnonzero(["new" in signal.scope for signal in signals])
    rules, first = _learn(signals, columns, Candidates.stack([best, rest]), best.values)
    kept_out = best.take(np.flatnonzero(_kept_out(best)))
    if _gain(kept_out, _scores(signals, first, kept_out)) <= _gain(
        kept_out, _scores(signals, fixed, kept_out)
    ):
        return None
    return _with_leads(signals, rules, best)


def learn_had(signals: Sequence[Signal], gathered: Gathered, new: RuleBase) -> RuleBase:
    """The rules for items that a person has had, such that their scores can share a list with new items'.

    To that end each case gets one more candidate, which stands for all the new items under their rules.
    """
    best, _, had = gathered
    total = np.log(best.wanted.sums(np.exp(_scores(signals, new, best).astype(float))) + 1e-9)
    ends, own = had.wanted.start[1:], had.wanted
    wanted = Rows.of_sizes(
        own.sizes + 1, np.insert(own.column, ends, -1), np.insert(own.value, ends, best.wanted.sums())
    )
    values, offsets = np.insert(had.values, ends, 0, axis=0), np.insert(had.offsets, ends, total)
    columns = np.flatnonzero(["had" in signal.scope for signal in signals])
    return _learn(signals, columns, had._replace(wanted=wanted, values=values, offsets=offsets), had.values)[
        0
    ]


def _learn(
    signals: Sequence[Signal], columns: Ints, candidates: Candidates, usual: Floats
) -> tuple[RuleBase, RuleBase]:
    """Fit on most of the users, drop the signals that do nothing for the others, and fit again on all.

    Returns those rules, and the ones from before the second fit. Sets are placed among the `usual` values.
    """
    columns = np.array([column for column in columns if not signals[column].leads])
    peaks = np.array([_peaks(usual[:: len(usual) // 300_000 + 1, column]) for column in columns])
    signs = np.array([np.multiply(signal.sign, signal.lengths) for signal in signals], float)[columns]
    against = np.array([LEAST_AGAINST if signal.hears_dislikes else LEAST_STEP for signal in signals])
    hit, kept_out = candidates.wanted.sums() > 0, _kept_out(candidates)

    def problem(cases: Bools) -> Problem:
        return Problem.of(candidates, columns, peaks, np.flatnonzero(cases))

    def rule_base() -> RuleBase:
        return RuleBase(
            tuple(signals[column].name for column in columns), peaks, LENGTHS, _effects(steps, signs)
        )

    fitting, check = problem(hit & ~kept_out), problem(hit & kept_out)
    steps = fitting.solve(np.full((*signs.shape, SETS), 0.05), signs, against[columns], ITERATIONS)
    # Among few users a real gain can go unseen, so a signal may also stay by a larger one in the fit itself.
    gains = np.maximum(check.gains(_effects(steps, signs)), fitting.gains(_effects(steps, signs)) / 3)
    kept = (gains >= min(LEAST_GAIN, gains.max())) | [signals[column].essential for column in columns]
    columns, peaks, signs, steps = columns[kept], peaks[kept], signs[kept], steps[kept]
    first = rule_base()
    del fitting, check
    steps = problem(hit).solve(steps, signs, against[columns], ITERATIONS // 2)
    return rule_base(), first


def _with_leads(signals: Sequence[Signal], rules: RuleBase, best: Candidates) -> RuleBase:
    """With the rules of each signal that `leads`, scaled by the top scores after the shortest histories."""
    short = best.take(np.flatnonzero(best.lengths == best.lengths.min()))
    top = float(np.median(short.wanted._replace(value=_scores(signals, rules, short)).peaks()))
    leads = {
        signal.name: tuple(top * weight for weight in signal.leads) for signal in signals if signal.leads
    }
    more = RuleBase.linear(leads, tuple(LENGTHS))
    peaks, effects = np.vstack([rules.peaks, more.peaks]), np.vstack([rules.effects, more.effects])
    return replace(rules, signals=rules.signals + more.signals, peaks=peaks, effects=effects)


def _kept_out(candidates: Candidates) -> Bools:
    """A quarter of the users, by a hash, since ids often follow a pattern."""
    kept_out: Bools = (candidates.users.astype(np.uint32) * np.uint32(2654435761)) >> 30 == 0
    return kept_out


def _scores(signals: Sequence[Signal], rules: RuleBase, candidates: Candidates) -> Floats:
    columns = np.array([[signal.name for signal in signals].index(name) for name in rules.signals], int)
    effects = np.apply_along_axis(lambda own: np.interp(LENGTHS, rules.lengths, own), 1, rules.effects)
    return Problem.of(candidates, columns, rules.peaks).loss(effects)[2]


def _gain(candidates: Candidates, scores: Floats) -> float:
    """The discounted gain of the top 10, over all cases."""
    return float(top_gains(candidates.wanted, scores, 10).sum())


def _effects(steps: Floats, signs: Floats) -> Floats:
    sizes: Floats = np.concatenate([-steps[..., :1], steps[..., 1:].cumsum(axis=2)], axis=2)
    return sizes * signs[..., None]


def _peaks(values: Floats) -> Floats:
    """One below 0, then rising. Where quantiles coincide, as for counts, the sets move up to stay apart."""
    # What is only rounding noise must get no set of its own, or a rule would magnify it.
    positive = values[values > NOISE] if (values > NOISE).any() else np.ones(1)
    peaks = [*np.quantile(positive, QUANTILES), 1.5 * positive.max()]
    for number in range(1, len(peaks)):
        peaks[number] = max(peaks[number], 1.1 * peaks[number - 1])
    return np.array([-peaks[1], *peaks], np.float32)
