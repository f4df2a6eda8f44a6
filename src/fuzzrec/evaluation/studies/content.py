"""The simulation of Zenebe and Norcio (2009), section 4: fuzzy against crisp genres."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from math import comb
from typing import get_args

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools, Floats, Ints, Rows, places
from fuzzrec.compute import blocks, run
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.charts import COLORS, Chart
from fuzzrec.evaluation.metrics import METRICS, is_relevant, least_relevant
from fuzzrec.evaluation.report import Section, figure, gap_text, p_value, pivoted, recorded
from fuzzrec.evaluation.splits import generator
from fuzzrec.evaluation.statistics import LEVEL, Estimate, anova
from fuzzrec.evaluation.studies.claims import MARGIN, Check, Study, admit, opening, verdicts
from fuzzrec.evaluation.systems import settings_of
from fuzzrec.fuzzy.membership import Membership, liked, liking, ranked
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.models.copies import changed
from fuzzrec.ranking.accuracy import f1
from fuzzrec.ranking.query import Query
from fuzzrec.ranking.ranker import SCORES_AT_ONCE

TITLE = "The content study of Zenebe and Norcio (2009)"
USERS, RUNS = 100, 10
SIZES = (5, 10, 15, 20, 25, 30)
LENGTHS = (3, 4, 5, *range(10, 55, 5))
AGGREGATIONS = ("weighted-sum", "max-min")
FUZZY = ("jaccard", "cosine", "proximity", "correlation")
PAPER = (*FUZZY, "crisp")
CONTROLS = ("shuffled", "random")
MEASURES = ("precision", "recall", "f1")
Names = tuple[str, ...]

UNRANKED = (
    "These genres are unranked, so each counts fully and fuzzy and crisp barely differ. For the paper's "
    "experiment, give a catalog that lists each item's genres in order of weight (--items FILE), and if "
    "that order is not recognized, add --attribute genres:ranked."
)


@dataclass(frozen=True, eq=False, repr=False)
class ContentStudy(Study):
    anova: pl.DataFrame


@dataclass(frozen=True)
class Sums:
    """Over runs. A case is one user with one training size."""

    methods: list[str]
    figures: Floats
    """By measure, user, training size, method, aggregation and list length."""
    counts: Floats
    """By user and training size: the runs that were not left out."""

    def mean(
        self,
        measure: str,
        methods: Names,
        aggregations: Names = AGGREGATIONS,
        sizes: tuple[int, ...] = SIZES,
        lengths: tuple[int, ...] = LENGTHS,
    ) -> Estimate:
        """The mean of these cells of `results`."""
        cells = self.figures[MEASURES.index(measure)][:, :, [self.methods.index(name) for name in methods]]
        cells = cells[:, :, :, np.isin(AGGREGATIONS, aggregations)][..., np.isin(LENGTHS, lengths)]
        totals = cells.mean(axis=(2, 3, 4))
        used = np.flatnonzero(np.isin(SIZES, sizes))
        return Estimate.mean(Estimate.ratio(totals[:, size], self.counts[:, size]) for size in used)


def study(data: Dataset, own: dict[str, Model], seed: int, size: int) -> Study:
    admit(data, own, "content", (*PAPER, *CONTROLS, "proximity-printed"))
    random, raters = generator(seed), np.flatnonzero(data.by_user.sizes)
    ratings = data.by_user.take(np.sort(random.permutation(raters)[:size]))
    methods = {name: presets.model("ftm", similarity=name) for name in FUZZY}
    printed = presets.model("ftm", similarity="proximity-printed")
    methods |= {"crisp": presets.model("csm"), "proximity-printed": printed} | own
    attributes = list(changed(methods["jaccard"]).fit(data).fitted.known.similarity.weights)
    if not any(attribute.kind == "ranked" for attribute in attributes):
        data = replace(data, notes=(*data.notes, UNRANKED))

    figures, counts = np.zeros(()), np.zeros(())
    for scored, usable in run(partial(_run, data, ratings, methods), random.spawn(RUNS), "Simulating"):
        figures, counts = figures + scored, counts + usable
    if not counts.all(axis=1).any():
        raise FuzzrecError(
            f"The content study needs users with more than {SIZES[-1]} ratings, some of them high."
        )
    sums = Sums([*methods, *CONTROLS], figures, counts)
    results, analysis = _results(sums), _anova(sums, ratings.sizes)
    claims = _claims(sums, analysis)
    cases = RUNS * counts.size
    record = recorded(
        data,
        seed,
        users=ratings.height,
        runs=RUNS,
        attributes=[f"{attribute.name} ({attribute.kind})" for attribute in attributes],
        relevant=least_relevant(data),
        left_out=cases - int(counts.sum()),
        models={label: settings_of(model) for label, model in methods.items()},
    )
    about = (
        f"{record['data']}; {ratings.height} random users, {RUNS} runs, seed {seed}; items described by "
        f"{', '.join(record['attributes'])}. Of {cases:,} cases, {record['left_out']:,} were left out "
        "for all methods alike: they had no liked training item or no relevant test item."
    )
    sections = [*opening(about, claims, "users"), *_sections(sums, results, analysis)]
    return ContentStudy(TITLE, results, record, sections, claims, analysis)


def _run(
    data: Dataset, ratings: Rows, methods: dict[str, Model], random: np.random.Generator
) -> tuple[Floats, Floats]:
    """One run's figures, shaped as in `Sums` and 0 for a case left out, and which cases count."""
    cases = ratings.take(np.repeat(np.arange(ratings.height), len(SIZES)))
    known = places(cases.row, random.random(len(cases.value))) < np.tile(SIZES, ratings.height)[cases.row]
    train, test = cases.where(known), cases.where(~known)
    test = test.with_values(is_relevant(test.value, data))
    usable = (train.sums(liked(liking(train.value, data.scale))) > 0) & (test.sums() > 0)

    # Items with the same genres tie, and ids must not decide: in MovieLens 100K the low ones are the
    # better liked, which would favor whichever method ties most.
    luck, figures = random.random(len(test.value)), []
    systems = [(model, data) for model in methods.values()] + [(methods["jaccard"], _shuffled(data, random))]
    for model, source in systems:
        fitted = [changed(model, aggregation=name).fit(source) for name in AGGREGATIONS]
        scores = [_scores(each, train, test) for each in fitted]
        unscored = ~fitted[0].fitted.known.similarity.described[test.column]
        figures.append([_measured(test, unscored, -each, -scores[0], luck) for each in scores])
    figures.append([_measured(test, luck)] * len(AGGREGATIONS))
    table = np.array(figures).transpose(2, 3, 0, 1, 4) * usable[:, None, None, None]
    shape = ratings.height, len(SIZES)
    return table.reshape(len(MEASURES), *shape, *table.shape[2:]), usable.reshape(shape).astype(float)


def _scores(model: Model, train: Rows, test: Rows) -> Floats:
    """The score of each test entry, for visitors who gave the training ratings."""
    visitors = Query.of_visitors(train, model.data.scale)
    parts = blocks(np.full(train.height, len(model.data.items)), 4 * SCORES_AT_ONCE)
    ranker, asked = model.fitted.ranker("overall"), ((part, test.take(part)) for part in parts)
    return np.concatenate([ranker.scores(visitors.take(part))[own.row, own.column] for part, own in asked])


def _measured(test: Rows, *keys: Floats | Bools) -> Floats:
    """Precision, recall and F1, by case and list length, with each case's test items sorted by the keys."""
    place, row = places(test.row, *keys), test.row
    top = np.zeros((test.height, LENGTHS[-1]))
    listed = place < LENGTHS[-1]
    top[row[listed], place[listed]] = test.value[listed]
    hits = top.cumsum(axis=1)[:, np.subtract(LENGTHS, 1)]
    length, relevant = np.clip(test.sizes[:, None], 1, LENGTHS), np.maximum(test.sums(), 1)[:, None]
    return np.array([hits / length, hits / relevant, f1(hits, length, relevant)])


def _shuffled(data: Dataset, random: np.random.Generator) -> Dataset:
    """With the ranked values of every item in a random order."""
    table = data.catalog.table
    for name in (attribute.name for attribute in data.catalog.attributes if attribute.kind == "ranked"):
        long = table.select(name).with_row_index("_row").explode(name, empty_as_null=True)
        mixed = long[random.permutation(len(long))].group_by("_row").agg(pl.col(name).drop_nulls())
        table = table.with_columns(mixed.sort("_row")[name])
    return replace(data, catalog=replace(data.catalog, table=table))


def _results(sums: Sums) -> pl.DataFrame:
    means = sums.figures.sum(axis=1) / sums.counts.sum(axis=0)[:, None, None, None]
    factors = {"similarity": sums.methods, "aggregation": AGGREGATIONS, "training_size": SIZES, "n": LENGTHS}
    cells = pl.DataFrame(list(product(*factors.values())), list(factors), orient="row")
    columns = {name: each.transpose(1, 2, 0, 3).ravel() for name, each in zip(MEASURES, means, strict=True)}
    return cells.with_columns(**columns)


def _anova(sums: Sums, rated: Ints) -> pl.DataFrame:
    """The paper's 6 x 5 x 2 x 12 design, on each user's mean over the runs."""
    user, size = np.nonzero(sums.counts)
    means = sums.figures[:, user, size, : len(PAPER)] / sums.counts[user, size][:, None, None, None]
    factors = ["training size", "similarity", "aggregation", "n", "test size (covariate)"]
    tested = (rated[user] - np.take(SIZES, size)).astype(float)
    return pl.concat(
        anova(y, size, tested, factors).select(pl.lit(name).alias("metric"), pl.all())
        for name, y in zip(MEASURES, means, strict=True)
    )


def _claims(sums: Sums, analysis: pl.DataFrame) -> pl.DataFrame:
    def against_crisp(measure: str, about: str, methods: Names, aggregations: Names = AGGREGATIONS) -> Check:
        ours, crisp = (sums.mean(measure, each, aggregations) for each in (methods, ("crisp",)))
        return Check(f"{measure}, {about} minus crisp", ours, crisp)

    def no_loss(check: Check) -> list[Check]:
        return [check._replace(least=-MARGIN * check.second.value)]

    each = {f"{m} {a}": sums.mean("precision", (m,), (a,)) for m in PAPER for a in AGGREGATIONS}
    gaps = [Check(f"precision, {a} minus {b}", each[a], each[b]) for a, b in permutations(each, 2)]
    clearest = max(gaps, key=lambda check: check.room)
    effects = analysis.filter(pl.col("effect").is_in(["similarity", "aggregation"]), metric="precision")
    by_anova = ", ".join(f"{effect} {p_value(p)}" for effect, p in effects.select("effect", "p").rows())
    differ = "3. The combinations differ in precision"
    # Training sizes are compared on the users who have enough ratings for all of them.
    heavy = sums.counts.min(axis=1, keepdims=True) > 0
    same = Sums(sums.methods, sums.figures * heavy[..., None, None, None], sums.counts * heavy)
    by_size, fuzzy = (partial(each.mean, "precision", FUZZY) for each in (same, sums))
    four, whose = "the four fuzzy measures", f"for only the {heavy.sum()} users who take part at every size"
    jaccard = against_crisp("precision", "jaccard", FUZZY[:1], AGGREGATIONS[:1])
    ten, thirty = by_size(sizes=(10,)), by_size(sizes=(30,))
    few = Check(f"precision of {four}, 10 minus 30 ratings, {whose}", ten, thirty)
    short = Check(f"precision of {four}, 5 minus 50 items", fuzzy(lengths=(5,)), fuzzy(lengths=(50,)))
    claims = {
        "1a. Fuzzy is more precise than crisp": [against_crisp("precision", four, FUZZY)],
        "1b. So is fuzzy Jaccard with the weighted sum": [jaccard],
        "2. Fuzzy has no loss of recall": no_loss(against_crisp("recall", four, FUZZY)),
        differ: [clearest._replace(about=f"{clearest.about} (best of 45, widened). ANOVA p: {by_anova}")],
        "4a. 10 ratings suffice: close to 30": no_loss(few),
        "4b. A list of 5 suffices: as precise as 50": no_loss(short),
    }
    return verdicts(claims, {differ: LEVEL / comb(len(each), 2)})


def _sections(sums: Sums, results: pl.DataFrame, analysis: pl.DataFrame) -> list[Section]:
    labels = {name: METRICS[name].label for name in MEASURES}
    methods = [["Similarity", "Aggregation", *labels.values(), "Precision minus crisp (95% interval)"]]
    for aggregation, method in product(AGGREGATIONS, sums.methods):
        means = [sums.mean(measure, (method,), (aggregation,)) for measure in MEASURES]
        gap = means[0] - sums.mean("precision", ("crisp",), (aggregation,))
        shown = "-" if method == "crisp" else gap_text(gap)
        methods.append([method, aggregation, *(figure(mean.value) for mean in means), shown])
    controls = [["Precision, weighted sum", "Difference (95% interval)"]]
    for control in CONTROLS:
        ours, theirs = (sums.mean("precision", (name,), AGGREGATIONS[:1]) for name in ("jaccard", control))
        controls.append([f"jaccard minus {control}", gap_text(ours - theirs)])
    meaning = "shuffled is jaccard with each item's genres in a random order; random ignores the ratings. "
    meaning += "Equal scores go by the weighted sum, and then in that same random order."
    sections = [
        Section("Methods, averaged over training sizes and list lengths", table=methods),
        Section("Controls", meaning, controls, brief=True),
    ]
    styles = {name: {"color": color} for name, color in zip(PAPER, (*COLORS[:4], COLORS[6]), strict=True)} | {
        "proximity-printed": {"color": COLORS[2], "linestyle": "--"},
        "shuffled": {"color": COLORS[0], "linestyle": ":"},
        "random": {"color": COLORS[7], "linestyle": ":"},
    }
    long = results.rename(labels).unpivot(index=results.drop(MEASURES).columns, variable_name="metric")
    long = long.sort("aggregation", descending=True, maintain_order=True)
    panel = pl.format("{}, {}", "metric", "aggregation")
    for factor, label, unit in (("training_size", "training size", "ratings"), ("n", "list length", "items")):
        points = long.group_by(panel=panel, series="similarity", x=factor, maintain_order=True).agg(
            y=pl.mean("value"), y_name=pl.first("metric"), x_name=pl.lit(f"{label.capitalize()} ({unit})")
        )
        table = pivoted(long, ["metric", "aggregation", "similarity"], factor, "value")
        chart = Chart(f"by-{label.replace(' ', '-')}", points, styles)
        text = (
            "Light raters drop out of the larger sizes, which moves the random control too. So these figures "
            "differ from those of claim 4a, which keeps to the same users at every size."
        )
        sections.append(Section(f"By {label}", text * (factor != "n"), table, chart, folded=True))

    effects = [["Effect", "df", *(f"{label} {part}" for label in labels.values() for part in ("F", "p"))]]
    for rows in analysis.partition_by("effect", maintain_order=True):
        cells = (cell for f, p in rows.select("f", "p").rows() for cell in (figure(f, ",.2f"), p_value(p)))
        effects.append([rows["effect"][0], str(rows["df"][0]), *cells])
    caveat = (
        "The paper's five similarities, two aggregations, six training sizes and twelve list lengths, "
        "on each user's mean over the runs. Like any plain factorial design it treats those means as "
        "independent, although every cell holds the same users. "
        "The claims above use paired intervals instead."
    )
    curves = [
        (kind, f"{length} genres", rank, grade, "Rank of the genre", "Membership")
        for kind, length in product(get_args(Membership), range(2, 7))
        for rank, grade in enumerate(ranked(np.arange(1, length + 1), length, kind).tolist(), 1)
    ]
    memberships = pl.DataFrame(curves, ["panel", "series", "x", "y", "x_name", "y_name"], orient="row")
    shape = "A genre's membership by its rank. The fuzzy methods use the Gaussian-like form, with alpha 1.2."
    return [
        *sections,
        Section("Analysis of variance", caveat, effects),
        Section("Membership functions", shape, chart=Chart("memberships", memberships, span=(0, 1.05))),
    ]
