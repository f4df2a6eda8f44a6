"""The default model's signals and rules for one goal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fuzzrec.arrays import Ints
from fuzzrec.compute import spare_memory
from fuzzrec.data.dataset import Dataset
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.models.cases import hide
from fuzzrec.ranking.candidates import Gathered, gather
from fuzzrec.ranking.learning import learn_had, learn_new
from fuzzrec.ranking.promotion import Promotion
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals import SIGNALS
from fuzzrec.signals.attributes import Attributes
from fuzzrec.signals.popularity import Popularity
from fuzzrec.signals.relative import closest_relatives
from fuzzrec.signals.training import ESTABLISHED, Training
from fuzzrec.signals.trend import trends
from fuzzrec.similarity.attributes import AttributeSimilarity

FEWEST_USERS = 200
"""With fewer than this to learn from, the rules are fixed."""


class GoalFit(NamedTuple):
    signals: tuple[Signal, ...]
    new: RuleBase
    """For the items that are new to a person."""
    had: RuleBase
    """For those that they have had. Where people repeat, its scores compare with the new items'."""
    repeats: bool
    fallback: Popularity
    """What orders the items of which no signal speaks, and so all of a stranger's list."""
    promotion: Promotion | None = None

    @classmethod
    def fixed(cls, signals: Iterable[Signal], training: Training) -> "GoalFit":
        signals = tuple(signal for signal in signals if any(signal.usual))
        repeats = training.data.repeats
        return cls(signals, *_fixed_rules(signals, repeats), repeats, _fallback(training))

    def with_items(self, data: Dataset, similarity: AttributeSimilarity, changed: Ints) -> "GoalFit":
        signals = tuple(signal.with_items(data, similarity, changed) for signal in self.signals)
        fallback = self.fallback.with_items(data, similarity, changed)
        promotion = self.promotion and Promotion(self.promotion.relatives.padded(len(data.items)))
        return self._replace(signals=signals, fallback=fallback, promotion=promotion)

    def ranker(self, had: bool = False) -> Ranker:
        rules, by_name = self.had if had else self.new, {signal.name: signal for signal in self.signals}
        again = self.ranker(had=True) if self.repeats and not had else None
        signals, fallback = tuple(by_name[name] for name in rules.signals), self.fallback
        ranker = Ranker(signals, fallback.shares, rules, again=again, only_had=had, fallback=fallback.name)
        return ranker if had else replace(ranker, promotion=self.promotion)


def fit_goal(training: Training, learn_rules: bool) -> GoalFit:
    """Learn the rules with some events hidden, then fit the signals that they use on everything."""
    data = training.data
    if training.goal == "similar":
        return _similar(training.but(goal="overall", fixed=True))
    if not (trial := learn_rules and len(data.users) >= FEWEST_USERS and tried(training)):
        return GoalFit.fixed(_fitted(training.but(fixed=True)), training)
    new, again, learned = _rules(*trial, data.repeats)
    del trial  # It is large, and so is what follows.
    signals = _fitted(training.but(only=frozenset((*new.signals, *again.signals))))
    names = [signal.name for signal in signals]
    # Fixed rules give a lone like's relatives the first places by themselves.
    promotion = closest_relatives(training) if learned and training.goal == "overall" else None
    return GoalFit(signals, new.only(names), again.only(names), data.repeats, _fallback(training), promotion)


def tried(training: Training) -> tuple[tuple[Signal, ...], Gathered] | None:
    """Every signal, fitted without some events, and its values for them. None if too few can be hidden."""
    data = training.data
    rest, cases = hide(data, training.goal)
    cases = [each for each in cases if each.query.height]
    if not cases or max(each.query.height for each in cases) < FEWEST_USERS:
        return None
    signals = _fitted(replace(training, data=rest, whole=data, kept={}))
    del rest
    gathered = gather(signals, cases, len(data.items), data.repeats)
    signals = tuple(map(replace, signals))  # Copies have none of the tables that scoring has derived.
    spare_memory()
    return signals, gathered


def _rules(signals: Sequence[Signal], gathered: Gathered, repeats: bool) -> tuple[RuleBase, RuleBase, bool]:
    """The rules for new items and for items had, and whether the first are learned ones."""
    new, had = _fixed_rules(signals, repeats)
    learned = learn_new(signals, gathered, new)
    spare_memory()
    return learned or new, learn_had(signals, gathered, learned or new) if repeats else had, bool(learned)


def _similar(training: Training) -> GoalFit:
    """What is like an item is no question of what happened later, nor of what is popular."""
    signals = (
        signal for signal in _fitted(training) if "new" in signal.scope and not isinstance(signal, Popularity)
    )
    similar = (
        replace(signal, for_similar=True) if isinstance(signal, Attributes) else signal for signal in signals
    )
    return GoalFit.fixed(similar, training)._replace(repeats=False)


def _fallback(training: Training) -> Popularity:
    if training.goal == "next" and training.data.has_clock:
        return training.for_all_goals(trends).now
    return Popularity("popular", training.data.popularity)


def _fitted(training: Training) -> tuple[Signal, ...]:
    return tuple(signal for fit in SIGNALS for signal in fit(training) if training.wants(signal.name))


def _fixed_rules(signals: Sequence[Signal], repeats: bool) -> tuple[RuleBase, RuleBase]:
    """For new items, and for items had."""

    def linear(wanted: Callable[[Signal], bool]) -> RuleBase:
        weights = {signal.name: signal.usual for signal in signals if any(signal.usual) and wanted(signal)}
        return RuleBase.linear(weights, (0, ESTABLISHED))

    # Where people repeat, the two share a list. Elsewhere "again" only asks what they liked best.
    return linear(lambda each: "new" in each.scope), linear(lambda each: repeats or "new" not in each.scope)
