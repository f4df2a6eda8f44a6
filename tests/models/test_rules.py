"""Rules in words say what the scores do."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest

import fuzzrec
from fuzzrec.arrays import Rows
from fuzzrec.ranking.query import Query
from tests import fitted

STRENGTHS = ["faint", "weak", "moderate", "strong", "very strong", "exceptional", "extreme"]
SENTENCE = re.compile(
    r"if (?:there is (?P<strength>.+?) evidence that )?the item (?P<signal>.+?)"
    r"(?:, and the history has (?P<history>.+))?, (?P<verb>add|subtract) (?P<size>[\d.]+)"
    r"(?: per unit of evidence)?"
)


@dataclass
class Given:
    """A signal with the values that a test chooses."""

    values: object

    def add_to(self, values, _):
        values += self.values


def scores(ranker, name, values, length):
    """What items with these values of one signal, and none of any other, score after so many items."""
    signals = tuple(Given(np.float32(values) * (each == name)) for each in ranker.rules.signals)
    ratings = Rows.of_sizes([length], np.arange(length, dtype=np.int32), np.ones(length))
    query = Query.of_visitors(ratings, fuzzrec.Scale(0, 1))
    ranker = replace(ranker, signals=signals, popularity=np.zeros(len(values)), promotion=None)
    return ranker.scores(query, had=False)[0]


def lengths_in(words):
    """The shortest, a middling and the longest history that these words cover."""
    numbers = [int(number) for number in re.findall(r"\d+", words or "1 1000")] or [0]
    shortest, longest = (
        1 if "up to" in str(words) else numbers[0],
        1000 if "more" in str(words) else numbers[-1],
    )
    return shortest, int((shortest * longest) ** 0.5), longest


@pytest.mark.parametrize(("fit", "learned"), [(fitted.sample, True), (fitted.orders, False)])
def test_every_rule_is_true_of_the_scores(fit, learned):
    model = fit()
    table = model.rules()
    assert table["rule"].str.contains("there is").any() == learned
    assert table["goal"].unique(maintain_order=True).to_list() == list(model.goals)
    for goal, rule, effect in table.rows():
        said, ranker = SENTENCE.fullmatch(rule), model.fitted.ranker(goal)
        assert effect == float(said["size"]) * (1 if said["verb"] == "add" else -1)
        signal = ranker.rules.signals.index(said["signal"])
        if said["strength"]:
            first, _, last = said["strength"].removeprefix("at least ").partition(" to ")
            last = "extreme" if said["strength"].startswith("at least") else last or first
            values = np.linspace(*ranker.rules.peaks[signal, [1 + STRENGTHS.index(s) for s in (first, last)]])
            expected = pytest.approx(effect, abs=np.abs(ranker.rules.effects[signal, :, 1:-1]).max() / 5)
        else:
            expected = pytest.approx(effect * (values := np.array([0.01, 0.5, 3])), rel=0.05)
        for length in lengths_in(said["history"]):
            assert scores(ranker, said["signal"], values, length) == expected, rule


def test_the_rules_are_few_and_the_largest_come_first():
    model = fitted.sample()
    for goal in model.goals:
        table, rules = model.rules(goal), model.fitted.ranker(goal).rules
        assert table.equals(model.rules().filter(goal=goal))
        weights = table["rule"].str.ends_with("per unit of evidence")
        assert weights.is_sorted()
        assert table.filter(~weights)["effect"].abs().is_sorted(descending=True)
        assert table["rule"].is_unique().all()
        assert len(table) < rules.effects.size / 4
        assert not table["rule"].str.contains("extreme").any()


def test_where_there_are_no_rules_one_line_says_so():
    with pytest.raises(fuzzrec.FuzzrecError, match=r"no rules for 'cart'\. Its goals are: next, overall"):
        fitted.sample().rules("cart")
    with pytest.raises(fuzzrec.FuzzrecError, match="popular has no rules"):
        fuzzrec.Popular().fit(fitted.orders().data).rules()
