"""The untuned default model's accuracy beside tuned peers, and what each of its parts adds."""

from itertools import product
from statistics import mean
from typing import NamedTuple

from benchmarks import harness
from benchmarks.harness import Record, Results, named, table, verdict
from benchmarks.libraries import Entry, find
from benchmarks.splits import SETS, Split, prepare

VALIDATION_SEED = 1000
# For the peers that a margin is set against: an unlucky choice of their settings must not lower the bar.
ON_TEST = {"on_test": True}


def grid(**choices: list) -> Record:
    """Settings to choose among."""
    return {"grid": [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]}


def surprise(algorithm: str, label: str = "", **choices: list) -> Entry:
    return Entry(
        f"Surprise {label or algorithm}", "surprise.Predictor", grid(algorithm=[algorithm], **choices)
    )


OURS = Entry("fuzzrec", "fuzzrec.WithCatalog")
ABLATIONS = [
    Entry("fuzzrec, crisp likes", OURS.contender, {"graded": False}),
    Entry("fuzzrec, no fuzzy weights", OURS.contender, {"fuzzy_weights": False}),
    Entry("fuzzrec, no dislikes", OURS.contender, {"dislikes": False}),
    Entry("fuzzrec, no content", OURS.contender, {"content": False}),
    Entry("fuzzrec, no fading", OURS.contender, {"half_life": 0}),
]

BY_ITEM = {"name": "pearson_baseline", "user_based": False}
SURPRISE = [
    surprise("SVD", n_epochs=[40], lr_all=[0.007], reg_all=[0.05, 0.08, 0.12], random_state=[0]),
    surprise("KNNBaseline", "item KNNBaseline", k=[20, 40, 80], sim_options=[BY_ITEM]),
]
SVDPP = surprise("SVDpp", "SVD++", reg_all=[0.02, 0.06], cache_ratings=[True], random_state=[0])
MYFM = Entry("myFM", "myfm.Gibbs", grid(rank=[10, 32], n_iter=[200]))
LENSKIT_KNN = Entry("LensKit item kNN", "lenskit.Neighbors", grid(of=["item"], k=[20, 40]))
EASE_GRID = grid(regularization=[30, 60, 125, 250, 500, 1000, 2000], transposed=[False, True])
EASE = Entry("Crisp EASE", "scipy.Ease", EASE_GRID | ON_TEST)
ALS_GRID = {"factors": [16, 64], "regularization": [3, 10, 30], "alpha": [1, 2, 4]}
ALS = Entry("implicit ALS", "implicit.Als", grid(form=["graded"], **ALS_GRID))
LAMBDAS = grid(regularization=[125, 250, 500, 1000])
GRADED_EASE = Entry("RecTools EASE, graded weights", "rectools.Ease", LAMBDAS)
SMALL_GRADED_EASE = GRADED_EASE._replace(settings=grid(regularization=[50, 150, 450]))
OTHER_LISTS = [
    Entry("RecTools crisp EASE", "rectools.CrispEase", LAMBDAS),
    GRADED_EASE,
    Entry("LensKit EASE", "lenskit.Ease", LAMBDAS),
    Entry("implicit cosine kNN", "implicit.Cosine", grid(form=["graded"], K=[20, 100, 400])),
    ALS,
]
WORDS = {"form": ["crisp", "graded"], "without": [[], ["year", "decade"]], "min_df": [1, 2]}
PROFILE = Entry("TF-IDF profile", "sklearn.Profile", grid(**WORDS) | ON_TEST)
RIDGE = Entry("Ridge on TF-IDF", "sklearn.Ridge", grid(**WORDS, alpha=[1, 3, 10]) | ON_TEST)


class Goal(NamedTuple):
    """Reach a `level`, or else `factor` times the best of some peers."""

    text: str
    peers: tuple[Entry, ...] = ()
    factor: float = 1
    level: float | None = None


class Case(NamedTuple):
    data: str
    kind: str
    metric: str
    peers: list[Entry]
    goals: list[Goal]

    @property
    def name(self) -> str:
        return f"{self.data} {self.kind} {self.metric}"


def cases() -> list[Case]:
    made = []
    rest = [(data, "random") for data in SETS if data not in ("ml-100k", "ml-1m")]
    for data, levels, slow in (("ml-100k", [0.897], [SVDPP, MYFM]), ("ml-1m", [0.842, 0.835], [])):
        goals = [Goal(f"at most {level}", level=level) for level in levels]
        made.append(Case(data, "random", "rmse", [*SURPRISE, LENSKIT_KNN, *slow], goals))
        made.append(
            Case(data, "random", "ndcg", [EASE, *OTHER_LISTS], [Goal("4% above crisp EASE", (EASE,), 1.04)])
        )
    for data, kind in [*rest, ("ml-100k", "latest"), ("ml-latest-small", "latest")]:
        best = Goal("match Surprise's best", (*SURPRISE, SVDPP))
        made.append(Case(data, kind, "rmse", [*best.peers, MYFM], [best]))
        made.append(
            Case(data, kind, "ndcg", [EASE, SMALL_GRADED_EASE, ALS], [Goal("match crisp EASE", (EASE,))])
        )
    for data in ("ml-100k", "ml-1m"):
        made.append(Case(data, "implicit", "ndcg", [EASE, ALS], [Goal("match EASE and ALS", (EASE, ALS))]))
        goals = [Goal("3x the profile", (PROFILE,), 3), Goal("20% above ridge", (RIDGE,), 1.2)]
        made.append(Case(data, "new-items", "ndcg", [PROFILE, RIDGE], goals if data == "ml-100k" else []))
    return made


def score(contender: str, split: Split, metric: str, settings: Record) -> float:
    made = find(contender)(split)
    made.fit(**settings)
    if metric == "rmse":
        return split.rmse(made.predictions(made.predict()))
    return split.ndcg(made.lists(made.recommend_all()))


def tune(
    contender: str, data: str, kind: str, metric: str, grid: list[Record], on_test: bool = False
) -> Record:
    split = Split.of(data, kind, 0) if on_test else Split.of(data, kind, 0).cut(VALIDATION_SEED)
    scores = [score(contender, split, metric, settings) for settings in grid]
    return {
        "best": grid[scores.index(best_of(metric, scores))],
        "scores": scores,
        "package": find(contender).package,
    }


def trial(contender: str, data: str, kind: str, metric: str, seed: int, settings: Record) -> Record:
    value = score(contender, Split.of(data, kind, seed), metric, settings)
    return {"value": value, "settings": settings, "package": find(contender).package}


def best_of(metric: str, values: list[float]) -> float:
    return min(values) if metric == "rmse" else max(values)


def run(results: Results, case: Case, entry: Entry, seeds: range, threads: int) -> None:
    prepare(case.data)
    job = {"contender": entry.contender, "data": case.data, "kind": case.kind, "metric": case.metric}
    settings = entry.settings
    if "grid" in settings:
        if results.due(key := [case.name, entry.label, "tuning"]):
            results.add(key, harness.call("quality.tune", job | settings, threads, entry.environment))
        if (settings := results.get(key).get("best")) is None:
            return
    for seed in seeds:
        if results.due(key := [case.name, entry.label, seed]):
            arguments = job | {"seed": seed, "settings": settings}
            results.add(key, harness.call("quality.trial", arguments, threads, entry.environment))


def values(results: Results, case: Case, entry: Entry, seeds: range) -> list[float]:
    """One per seed, or none until all are in: only means over the same splits may be compared."""
    found = [results.get([case.name, entry.label, seed]).get("value") for seed in seeds]
    return [] if None in found else found


def interval(found: list[float], sign: str = "") -> str:
    """The mean, and the half-width of its 95% Student interval."""
    from scipy.stats import sem, t

    spread = f" ± {t.ppf(0.975, len(found) - 1) * sem(found):.4f}" if len(found) > 1 else ""
    return f"{mean(found):{sign}.4f}{spread}" if found else ""


def gap(left: list[float], right: list[float]) -> str:
    """Paired by seed, which removes what the splits themselves add."""
    return interval([a - b for a, b in zip(left, right, strict=False)], "+")


def judged(goal: Goal, metric: str, ours: list[float], peers: list[list[float]]) -> str:
    if not ours or not all(peers):
        return f"{goal.text}: not measured"
    bar = goal.level or goal.factor * best_of(metric, [mean(found) for found in peers])
    met = verdict(best_of(metric, [mean(ours), bar]) == mean(ours))
    return f"{goal.text}: {met}" if goal.level else f"{goal.text} ({bar:.4f}): {met}"


def report(results: Results, seeds: range) -> None:
    from benchmarks.speed import slow_peers_on_seed_0

    rows, parts = [], []
    for case in cases():
        found = {entry.label: values(results, case, entry, seeds) for entry in [OURS, *case.peers]}
        ours = found[OURS.label]
        goals = [judged(goal, case.metric, ours, [found[p.label] for p in goal.peers]) for goal in case.goals]
        title = [case.data, case.kind, {"rmse": "RMSE", "ndcg": "nDCG@10"}[case.metric]]
        rows.append([*title, "**fuzzrec**", interval(ours), *first(ours), "", "; ".join(goals)])
        for peer in case.peers:
            if theirs := found[peer.label]:
                rows.append(["", "", "", peer.label, interval(theirs), *first(theirs), gap(ours, theirs), ""])
        if case.name == "ml-1m random rmse":
            for label, value in slow_peers_on_seed_0().items():
                rows.append(["", "", "", f"{label}, untuned", "", *first([value]), gap(ours, [value]), ""])
        if any(changes := [gap(values(results, case, entry, seeds), ours) for entry in ABLATIONS]):
            parts.append([*title, interval(ours), *changes])
    header = ["Data", "Split", "Metric"]
    print(
        table([*header, "Model", f"Mean of {len(seeds)} seeds", "Seed 0", "fuzzrec minus it", "Target"], rows)
    )
    if parts:
        print("\nThe change when one part is switched off:\n")
        print(
            table(
                [*header, "Default", *(entry.label.removeprefix("fuzzrec, ") for entry in ABLATIONS)], parts
            )
        )
    print(results.footer())


def first(found: list[float]) -> list[str]:
    return [f"{found[0]:.4f}" if found else ""]


def ablations(case: Case) -> list[Entry]:
    """Those that bear on this case."""
    crisp, weights, dislikes, content, fading = ABLATIONS
    parts = {"rmse": [weights, content], "ndcg": [crisp, dislikes, content]}[case.metric]
    return {"random": parts, "latest": [*parts, fading], "new-items": [crisp, dislikes], "implicit": []}[
        case.kind
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="run only models with one of these in their name"
    )
    parser.add_argument(
        "--ablation", action="store_true", help="also run fuzzrec with each part switched off"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    results, seeds = Results("quality", options.redo), range(options.seeds)
    for case in cases():
        for entry in [OURS, *case.peers, *ablations(case) * options.ablation]:
            if not options.show and named(case.name, options.rows) and named(entry.label, options.only):
                run(results, case, entry, seeds, options.threads)
    results.shown.clear()
    report(results, seeds)


if __name__ == "__main__":
    main()
