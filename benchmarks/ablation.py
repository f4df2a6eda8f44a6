"""What each file of signals adds to the goal "next", and what the learned rules add.

The signals are fitted and the candidates gathered once, and the rules learned anew for each variant.
"""

from collections.abc import Callable, Sequence
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

import fuzzrec
from benchmarks.harness import Record, table, threads
from benchmarks.protocols import Protocol
from fuzzrec.arrays import Rows
from fuzzrec.models import goals
from fuzzrec.models.recipe import choose
from fuzzrec.ranking import candidates, learning
from fuzzrec.ranking.candidates import Candidates, Cases, Gathered, gather
from fuzzrec.ranking.signal import Signal
from fuzzrec.signals import SIGNALS
from fuzzrec.signals.training import Training

JUDGED = 200
"""Every variant ranks this many new items per user, the best by a plain sum of all the signals."""
RULES = "The learned rules"

Scorer = Callable[[Candidates, bool], np.ndarray]
"""Scores candidates, given whether they are items that people have had."""


def measure(protocol: Protocol) -> Record:
    data = fuzzrec.read(protocol.train, protocol.catalog)
    baseline, width = fuzzrec.Popular().fit(data), len(data.items)
    recipe = choose(data, {}, graded=True, dislikes=True)
    training = fuzzrec.Hybrid()._training(data, baseline.fitted.known.similarity, recipe).but(goal="next")
    signals, gathered = goals.tried(training)

    if protocol.later is not None:
        baseline = baseline.updated(protocol.later.join(protocol.train, "item", "semi"))
    asked = {label: each for label, each in protocol.questions.items() if each.goal == "next"}
    ids = pl.concat(each.wanted["user"] for each in asked.values()).unique().sort()
    ids = ids.filter(data.users.find_all(ids) >= 0)
    query = baseline.fitted.known.everyone.take(data.users.find_all(ids))
    refitted = {signal.name: (signal, fit.__module__) for fit in SIGNALS for signal in fit(training)}
    final, modules = zip(*(refitted[signal.name] for signal in signals), strict=True)
    file_of = np.array([module.rpartition(".")[2] for module in modules])
    with patch.object(candidates, "BEST", JUDGED):
        judged = gather(final, [Cases(query, Rows.empty(query.height))], width, data.repeats)

    variants = {
        RULES: partial(rules, signals, np.arange(len(signals)), gathered, training),
        "A plain sum": partial(plain_sum, final, query.take(np.arange(min(query.height, 256))), width),
        "LightGBM's lambdarank": partial(lambdarank, gathered),
    }
    for file in dict.fromkeys(file_of):
        kept = np.flatnonzero(file_of != file)
        variants[f"Without `{file}`"] = partial(rules, signals, kept, gathered, training)
    # A stranger's list comes from the fallback, not from the rules, so only known users are judged.
    asked = {
        label: each._replace(wanted=each.wanted.filter(pl.col("user").is_in(ids.to_list())))
        for label, each in asked.items()
        if each.wanted["user"].is_in(ids.to_list()).all()
    }
    found: Record = {label: {} for label in asked}
    for name, make in variants.items():
        scorer = make()
        scored = pl.concat(
            pl.DataFrame(
                {"user": ids.gather(part.wanted.row), "item": data.items.take(part.wanted.column)}
            ).with_columns(score=pl.Series(scorer(part, had), dtype=pl.Float64), had=had)
            for part, had in [(judged.best, False), *[(judged.had, True)] * data.repeats]
        )
        for label, question in asked.items():
            rank = pl.col("score").rank("ordinal", descending=True).over("user")
            lists = scored.filter(question.allow_seen | ~pl.col("had")).with_columns(rank=rank)
            found[label][name] = question.score(lists.filter(pl.col("rank") <= question.n))
    return {"questions": found}


def rules(signals: Sequence[Signal], kept: np.ndarray, gathered: Gathered, training: Training) -> Scorer:
    own = [signals[column] for column in kept]
    narrowed = Gathered(*(part._replace(values=part.values.take(kept, axis=1)) for part in gathered))
    new, again, _ = goals._rules(own, narrowed, training.data.repeats)
    return lambda part, had: learning._scores(signals, again if had else new, part)


def plain_sum(signals: Sequence[Signal], sample, width: int) -> Scorer:
    """Scaled as for finding candidates. That sum has no use for the signals of items had; here they count."""
    usual_best = np.maximum(candidates._values(signals, sample, width), 0).max(axis=2).mean(axis=1)
    weights = np.array([signal.plain if "new" in signal.scope else 1 for signal in signals])
    weights = (weights / np.where(usual_best > 0, usual_best, 1)).astype(np.float32)
    return lambda part, had: part.values @ weights


def lambdarank(gathered: Gathered) -> Scorer:
    """As many trees as help the users whom the rules' fit also keeps out, then fitted on everyone."""
    import lightgbm

    def features(part: Candidates, had: bool) -> np.ndarray:
        lengths = part.lengths[part.wanted.row].astype(np.float32)
        return np.column_stack([part.values, lengths, np.full_like(lengths, had)])

    parts = {False: gathered.best, True: gathered.had}
    values = np.vstack([features(part, had) for had, part in parts.items()])
    case = np.concatenate([part.wanted.row for part in parts.values()])
    gains = np.ceil(10 * np.concatenate([part.wanted.value for part in parts.values()])).clip(0, 10)
    order, hit = np.argsort(case, kind="stable"), np.bincount(case, gains, len(gathered.best.users)) > 0

    def dataset(cases: np.ndarray) -> lightgbm.Dataset:
        rows = order[(cases & hit)[case[order]]]
        return lightgbm.Dataset(values[rows], gains[rows], group=np.unique(case[rows], return_counts=True)[1])

    settings = {"objective": "lambdarank", "label_gain": list(range(11)), "eval_at": [10], "max_bin": 63}
    settings |= {"min_data_in_leaf": 200, "num_threads": threads(), "verbosity": -1}
    kept_out, stop = learning._kept_out(gathered.best), lightgbm.early_stopping(25, verbose=False)
    trial = lightgbm.train(settings, dataset(~kept_out), 300, [dataset(kept_out)], callbacks=[stop])
    trees = lightgbm.train(settings, dataset(hit), trial.best_iteration)
    return lambda part, had: trees.predict(features(part, had))


def report(columns: dict[str, dict[str, float]]) -> str:
    variants = dict.fromkeys(variant for scores in columns.values() for variant in scores if variant != RULES)
    lines = [[RULES, *(f"**{scores[RULES]:.4f}**" for scores in columns.values())]]
    for name in variants:
        changes = (f"{own[name] - own[RULES]:+.4f}" if name in own else "" for own in columns.values())
        lines.append([name, *changes])
    about = f"The change from the learned rules. Every variant ranks the same {JUDGED} candidates per user"
    return (
        f"{about}, with their own items where repeats are allowed:\n\n{table(['Variant', *columns], lines)}"
    )
