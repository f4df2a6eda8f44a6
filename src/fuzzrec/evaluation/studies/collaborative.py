"""The experiments of Al-Shamri and Al-Ashwal (2014), section 5: fuzzy weights in user neighbors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, cast

import numpy as np
import polars as pl
from scipy.optimize import Bounds, differential_evolution

from fuzzrec.arrays import Bools, Floats, Ints, Rows, places
from fuzzrec.compute import run
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.events import Events
from fuzzrec.data.ids import Ids
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.breakpoints import learned
from fuzzrec.evaluation.charts import COLORS, Chart
from fuzzrec.evaluation.metrics import METRICS, correct, rating_step
from fuzzrec.evaluation.report import Section, figure, gap_text, pivoted, recorded
from fuzzrec.evaluation.splits import generator
from fuzzrec.evaluation.statistics import Estimate
from fuzzrec.evaluation.studies import weights
from fuzzrec.evaluation.studies.claims import MARGIN, Check, Study, admit, opening, verdicts
from fuzzrec.evaluation.systems import settings_of, written
from fuzzrec.fuzzy.partition import PARTITIONS
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.kernels.neighbors import vote
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed
from fuzzrec.models.neighbors import UserNeighbors
from fuzzrec.rating.predictor import damped_mean
from fuzzrec.similarity.ratings import Neighborhood

TITLE = "The collaborative study of Al-Shamri and Al-Ashwal (2014)"
USERS, FOLDS, KNOWN = 500, 5, 0.34
SAMPLES = 10
"""The paper draws one. Its users share a pool of neighbors, so they cannot show how much the pool matters."""
SHARES, CUTS = np.array([0.5, 0.4, 0.1]), (100, 400)
"""Of light, middle and heavy raters, and the numbers of ratings that part them."""
KS = tuple(range(10, 110, 10))
PAPER = ("cbrs", "fprs", "fprs1", "cvrs", "fcrs", "fcrs1", "fwrs", "fwrs1")
EVOLVED = "mdw-evolved"
MEASURES = ("pcp", "coverage", "mae")
GENERATIONS, POPULATION, EVOLVING_USERS = 12, 5, 400
"""The population is per entry of the table, as SciPy counts it."""
PARTITIONS_TRIED = 60

Table = tuple[float, ...]
"""What each difference between two ratings is worth, for the mean difference weights."""
Sample = tuple[Ints, np.random.Generator]
"""Some users, and the random numbers for the work on them."""


@dataclass(frozen=True)
class Figures:
    """By system, then sample, k and measure."""

    of: dict[str, Floats]

    def mean(self, system: str, measure: str, ks: Iterable[int] = KS) -> Estimate:
        each = self.of[system][:, [KS.index(k) for k in ks], MEASURES.index(measure)].mean(axis=1)
        return Estimate.ratio(each, np.ones(len(each)))

    def lead(self, system: str, other: str, measure: str, ks: Iterable[int] = KS) -> Estimate:
        """Positive where `system` is better."""
        return (self.mean(system, measure, ks) - self.mean(other, measure, ks)) * METRICS[measure].better


def study(data: Dataset, own: dict[str, Model], seed: int, size: int, measures: bool = False) -> Study:
    more = weights.systems() if measures else {}
    learning = {f"{name} {weights.LEARNED}": name for name in weights.FUZZY if measures}
    admit(data, own, "user-neighbors", (*PAPER, "mdw", EVOLVED, *more, *learning))
    random = generator(seed)
    samples, fold, strata = _samples(data.by_user.sizes, size, random)
    systems = {name: presets.model(name) for name in (*PAPER, "mdw")} | own
    # The searches are slow, so all samples share what they find. A user's fold is fixed, so nothing leaks.
    pools = [samples[0][fold[samples[0]] != number] for number in range(FOLDS)]
    job: Any = partial(_searched, data, learning)
    searched = list(run(job, [*zip(pools, random.spawn(FOLDS), strict=True)], "Evolving"))
    job = partial(_experiment, data, fold, [systems | found | more for found in searched])
    outcomes: list[dict[str, Floats]] = list(
        run(job, [*zip(samples, random.spawn(SAMPLES), strict=True)], "Simulating")
    )
    figures = Figures({name: np.array([each[name] for each in outcomes]) for name in outcomes[0]})
    if not figures.mean("cbrs", "coverage").value:
        raise FuzzrecError(
            "No two sampled users have five items in common, which the study's neighbors need."
        )
    rows = [(s, k, *(figures.mean(s, m, [k]).value for m in MEASURES)) for s in figures.of for k in KS]
    results = pl.DataFrame(rows, ["system", "k", *MEASURES], orient="row").fill_nan(None)
    claims = verdicts(_claims(figures))
    models = {label: settings_of(model) for label, model in systems.items()}
    record = recorded(data, seed, users=len(samples[0]), samples=SAMPLES, folds=FOLDS, models=models)
    about = (
        f"{record['data']}; means over {SAMPLES} samples, each of {strata}; {FOLDS} folds, seed {seed}. "
        f"An active user's ratings are {KNOWN:.0%} known. "
        "PCP, the percentage of correct predictions, and coverage are better when higher; "
        "MAE, the mean absolute error, when lower."
    )
    usual = Figures({name: figures.of[name] for name in (*systems, EVOLVED)})
    tables = [found[EVOLVED].settings["table"] for found in searched]
    shown = results.filter(pl.col("system").is_in(list(usual.of)))
    sections = [*opening(about, claims, "samples"), *_sections(usual, shown, tables)]
    if not measures:
        return Study(TITLE, results, record, sections, claims)
    table, cores = weights.compared(figures.mean, MEASURES), [["Fold", *learning.values()]]
    for number, found in enumerate(searched, 1):
        cores.append([str(number), *(written(found[name].settings["partition"]) for name in learning)])
    sections[3:3] = [*weights.sections(table), Section("The learned partitions", table=cores)]
    return weights.WeightsStudy(TITLE, results, record, sections, claims, table)


def _samples(rated: Ints, size: int, random: np.random.Generator) -> tuple[list[Ints], Ints, str]:
    """Each sample's users in rising order, every user's fold, and the strata in words."""
    raters = random.permutation(np.flatnonzero(rated >= 2))
    if len(raters) < 4 * FOLDS:
        raise FuzzrecError(f"The collaborative study needs at least {4 * FOLDS} users with several ratings.")
    size = min(size, len(raters))
    stratum, how = np.digitize(rated[raters], CUTS, right=True), f"parted at {CUTS[0]} and {CUTS[1]} ratings"
    if (np.bincount(stratum, minlength=3) < SHARES * size).any():
        standing = places(np.zeros(len(raters), int), rated[raters]) / len(raters)
        stratum = np.digitize(standing, np.cumsum(SHARES)[:2])
        how = "by rank, as the paper's cuts leave too few"
    fold = np.full(len(rated), -1)
    fold[raters] = places(stratum) % FOLDS
    samples = []
    for _ in range(SAMPLES):
        # Within a stratum the folds take turns, so that each gets an equal share of it.
        turn = places(stratum * FOLDS + fold[raters], random.random(len(raters)))
        drawn = places(stratum, turn) < np.round(SHARES * size)[stratum]
        samples.append(np.sort(raters[drawn]))
    sizes = "{} light, {} middle and {} heavy raters".format(*np.bincount(stratum[drawn], minlength=3))
    return samples, fold, f"{sizes} ({how})"


def _only(data: Dataset, users: Ints) -> Dataset:
    ratings = data.by_user.take(users)
    log = Events(ratings.row, ratings.column, ratings.value)
    return replace(data, users=Ids(data.users.take(users)), held=log, declared_scale=data.scale)


def _experiment(
    data: Dataset, fold: Ints, systems: list[dict[str, Model]], part: Sample
) -> dict[str, Floats]:
    """The paper's experiment on one sample: each system's figures, by k and measure.

    `systems` has each fold's own.
    """
    users, random = part
    sample, fold = _only(data, users), fold[users]
    totals, tested = defaultdict(list), 0
    for number, models in enumerate(systems):
        train = sample.with_events(fold[sample.log.user] != number)
        known, test = _hidden(sample.by_user, np.flatnonzero(fold == number), random)
        step, tested = rating_step(train), tested + len(test.value)
        for name, system in models.items():
            for predicted, covered in predictions(changed(system).fit(train), known, test, KS):
                errors = (predicted - test.value)[covered]
                totals[name].append([correct(errors, step).sum(), len(errors), np.abs(errors).sum()])
    figures = {}
    for name, sums in totals.items():
        right, made, error = np.reshape(sums, (FOLDS, len(KS), 3)).T
        with np.errstate(invalid="ignore"):
            mae = np.nansum(error / made, axis=1) / np.count_nonzero(made, axis=1)
        figures[name] = np.column_stack([right.sum(axis=1) / tested, made.sum(axis=1) / tested, mae])
    return figures


def _hidden(ratings: Rows, users: Ints, random: np.random.Generator) -> tuple[Rows, Rows]:
    """The known and the test ratings of these users. Other rows are empty."""
    own = ratings.where(np.isin(ratings.row, users))
    known = places(own.row, random.random(len(own.value))) < np.round(KNOWN * own.sizes)[own.row]
    return own.where(known), own.where(~known)


def predictions(
    fitted: Model, known: Rows, test: Rows, ks: tuple[int, ...], **changes: Any
) -> Iterator[tuple[Floats, Bools]]:
    """For each k, what `predict` would say of the test entries, and where neighbors had a say.

    One search serves every k. Row r is user r, whom the search leaves out. `changes` are to the measure.
    """
    model = cast(UserNeighbors, fitted)
    residuals, scale, width = model.fitted.predictor.residuals, model.data.scale, known.height
    raters, measure, once = residuals.by_item(), model._measure("pearson"), model.choose == "once"
    search = Neighborhood(measure._replace(**changes), raters, width, scale)
    found = search.nearest(residuals.of(known), np.arange(width), max(ks) if once else width)
    must_cut = once and len(ks) > 1
    place = places(found.row, -found.value, found.column) if must_cut else np.zeros(len(found.value))
    expected = residuals.center().expected(known, test.row, test.column)
    for k in ks:
        votes = vote(found.where(place < k), width, test.with_values(test.value), raters.deviations, k)
        shift = scale.span * damped_mean(votes[0], votes[1], model.damping)
        yield np.clip(expected + np.nan_to_num(shift), scale.low, scale.high), ~np.isnan(shift)


def _searched(data: Dataset, learning: dict[str, str], part: Sample) -> dict[str, Model]:
    """The systems that learn: each with the lowest MAE for some of these users, each against the others."""
    users, random = part
    pool = _only(data, users)
    known, test = _hidden(pool.by_user, random.permutation(len(users))[:EVOLVING_USERS], random)

    def error(fitted: Model, **changes: Any) -> float:
        # The user's mean stands in where no neighbor votes, or the search would win by predicting fewer.
        [(predicted, _)] = predictions(fitted, known, test, (fitted.settings["k"],), **changes)
        return float(np.abs(predicted - test.value).mean())

    def with_learned_partition(name: str) -> Model:
        fitted = presets.model(name).fit(pool)
        best = learned(PARTITIONS["deviation"], lambda each: -error(fitted, partition=each), PARTITIONS_TRIED)
        return changed(fitted, partition=best)

    mdw = presets.model("mdw").fit(pool)
    table = _evolved(lambda each: error(mdw, table=tuple(each)), mdw.settings["table"], random)
    found = {label: with_learned_partition(name) for label, name in learning.items()}
    return {EVOLVED: changed(mdw, table=table)} | found


def _evolved(error: Callable[[Floats], float], start: Table, random: np.random.Generator) -> Table:
    # Scaling a table changes no prediction, so the worth of an equal rating may be kept high.
    bounds = Bounds([0.6] + [-1] * (len(start) - 1), 1)
    effort: dict[str, Any] = {"maxiter": GENERATIONS, "popsize": POPULATION, "tol": 0, "polish": False}
    return tuple(differential_evolution(error, bounds, x0=start, rng=random, **effort).x.tolist())


def _claims(figures: Figures) -> dict[str, list[Check]]:
    def ahead(measure: str, prefix: str, sides: dict[str, Estimate]) -> Check:
        """That the first side is better. For an error the two swap, so that the claim stays "above 0"."""
        a, b = list(sides)[:: METRICS[measure].better]
        return Check(f"{METRICS[measure].label}{prefix}, {a} minus {b}", sides[a], sides[b])

    def beats(pairs: Iterable[tuple[str, str]], *measures: str, each_k: bool = False) -> list[Check]:
        return [
            ahead(m, f" at k = {ks[0]}" * each_k, {system: figures.mean(system, m, ks) for system in pair})
            for pair in pairs
            for m in measures or MEASURES
            for ks in ([(k,) for k in KS] if each_k else [KS])
        ]

    def best(system: str, measure: str) -> list[Check]:
        return beats(((system, other) for other in PAPER if other != system), measure)

    def close(a: str, b: str, or_better: bool = False) -> list[Check]:
        margins = (MARGIN * figures.mean(b, measure).value for measure in MEASURES)
        return [
            check._replace(least=-margin, most=np.inf if or_better else margin)
            for check, margin in zip(beats([(a, b)]), margins, strict=True)
        ]

    def improves(*measures: str) -> list[Check]:
        return [
            ahead(m, f" of {system}", {f"k = {k}": figures.mean(system, m, [k]) for k in ks})
            for system in PAPER
            for m in measures
            for ks in ((50, 10), (100, 50))
        ]

    narrowing = [
        Check(f"{METRICS[m].label}, lead of {a} over {b} at k = 10 minus at 100", first, last)
        for a, b in (("fprs", "cbrs"), ("fcrs", "cvrs"), ("fwrs", "cbrs"))
        for m in MEASURES
        for first, last in [(figures.lead(a, b, m, KS[:1]), figures.lead(a, b, m, KS[-1:]))]
    ]
    fuzzy, over_cvrs = ("fprs", "fcrs", "fwrs"), [(system, "cvrs") for system in PAPER if system != "cvrs"]
    weighted = [("fprs", "cbrs"), ("fprs1", "cbrs"), ("fcrs", "cvrs"), ("fcrs1", "cvrs")]
    return {
        "1a. FPRS has the best PCP": best("fprs", "pcp"),
        "1b. FPRS has the best MAE": best("fprs", "mae"),
        "1c. FWRS has the best coverage": best("fwrs", "coverage"),
        "2. CVRS is worst on every metric at every k": beats(over_cvrs, each_k=True),
        "3a. FCRS1 beats CVRS": beats([("fcrs1", "cvrs")]),
        "3b. CBRS stays ahead of FCRS1": beats([("cbrs", "fcrs1")]),
        "3c. FCRS beats both CVRS and CBRS": beats([("fcrs", "cvrs"), ("fcrs", "cbrs")]),
        "4a. FPRS, FCRS and FWRS are close": [c for a, b in combinations(fuzzy, 2) for c in close(a, b)],
        "4b. They gain most at small k": narrowing,
        "5a. PCP and coverage rise with k": improves("pcp", "coverage"),
        "5b. MAE falls with k": improves("mae"),
        "6a. Each weighted measure beats its plain one": beats(weighted),
        "6b. Weights by deviation beat weights by rating": beats((s, f"{s}1") for s in fuzzy),
        "7. FWRS shows no loss against an evolved table": close("fwrs", EVOLVED, or_better=True),
    }


def _sections(figures: Figures, results: pl.DataFrame, tables: list[Table]) -> list[Section]:
    labels = {name: METRICS[name].label for name in MEASURES}
    means = [["System", *labels.values(), "MAE minus fprs (95% interval)"]]
    for system in figures.of:
        shown = "-" if system == "fprs" else gap_text(figures.lead("fprs", system, "mae"))
        means.append([system, *(figure(figures.mean(system, m).value) for m in MEASURES), shown])
    long = results.unpivot(list(MEASURES), index=["system", "k"])
    points = long.select(panel=pl.col("variable").replace(labels), series="system", x="k", y="value")
    points = points.with_columns(x_name=pl.lit("Neighbors (k)"), y_name="panel")
    # A color per measure; solid for weights by deviation, dashed by rating, dotted for none.
    families = (("fprs", "fprs1", "cbrs"), ("fcrs", "fcrs1", "cvrs"), ("fwrs", "fwrs1"), (EVOLVED, "", "mdw"))
    styles = {
        name: {"color": color, "linestyle": dashes}
        for family, color in zip(families, COLORS, strict=False)
        for name, dashes in zip(family, ("-", "--", ":"), strict=False)
    }
    evolved = [["Fold", *(f"Gap of {gap}" for gap in range(5))]]
    evolved += [[str(fold + 1), *(figure(w, "+.2f") for w in table)] for fold, table in enumerate(tables)]
    curves = []
    for name, partition in list(PARTITIONS.items())[:8]:
        x = np.linspace(1, 5, 17) if partition.over == "rating" else np.linspace(-4, 4, 33)
        names = {"x_name": partition.over.capitalize(), "y_name": "Membership"}
        for member, y in enumerate(partition.memberships(x, Scale(1, 5)).T):
            curves.append(pl.DataFrame({"panel": name, "series": str(member), "x": x, "y": y} | names))
    shares = "PCP and coverage are shares of all test ratings. MAE is over those that neighbors predicted."
    search = (
        f"{EVOLVED} is mdw with a table found by SciPy's differential evolution "
        f"({GENERATIONS} generations), not by Bobadilla's genetic algorithm. "
        "It minimizes MAE at k = 50 among each fold's training users in the first sample."
    )
    shapes = "The paper's eight partitions, for ratings of 1 to 5. The systems use rating and deviation. "
    shapes += "The breakpoints over deviations are ours."
    partitions = Chart("partitions", pl.concat(curves), legend=False, span=(0, 1.05), across=4)
    return [
        Section("Systems, averaged over k", table=means, brief=True),
        Section("PCP, coverage and MAE against k", shares, chart=Chart("against-k", points, styles)),
        *(Section(f"{labels[name]} by k", table=pivoted(results, ["system"], "k", name)) for name in labels),
        Section("The evolved difference tables", search, evolved),
        Section("Membership functions", shapes, chart=partitions),
    ]
