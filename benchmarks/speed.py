"""Each job's time, memory and accuracy beside the peers, on MovieLens 1M."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks import harness
from benchmarks.harness import FUZZREC, Record, Results, command, duration, named, size, table, timed, verdict
from benchmarks.libraries import Entry, find
from benchmarks.splits import SETS, Split, prepare

SINGLE_USERS = 300
# Written out, since the peers' environments import this file and have no fuzzrec.
MEASURES = [
    *("pearson", "cosine", "constrained-pearson", "adjusted-cosine", "liking", "resource-allocation"),
    *(
        "mean-weight",
        "difference",
        "jaccard",
        "msd",
        "jmsd",
        "cjmsd",
        "pip",
        "singularities",
        "nhsm",
        "spearman",
    ),
]


class Row(NamedTuple):
    name: str
    task: str
    ours: Entry
    target: float
    """How many times faster than the fastest of `peers`."""
    peers: list[Entry]
    others: tuple[Entry, ...] = ()
    """Shown with their ratios, though the target is not set against them."""


def neighbor_predictions(of: str) -> Row:
    pearson = {"name": "pearson_baseline", "user_based": of == "user"}
    centered = {"user": {"similarity": "pearson"}, "item": {"mean_centered": True}}[of]
    peers = [
        Entry("LensKit", "lenskit.Neighbors", {"of": of, "k": 40}),
        Entry("LensKit, threaded batch", "lenskit.Neighbors", {"of": of, "k": 40, "threaded": True}),
        Entry("Cornac", "cornac.Neighbors", {"algorithm": f"{of.title()}KNN", "k": 40, **centered}),
        Entry(
            "Surprise", "surprise.Predictor", {"algorithm": "KNNBaseline", "k": 40, "sim_options": pearson}
        ),
    ]
    ours = Entry("fuzzrec", "fuzzrec.Plain", {"model": f"{of}-neighbors", "k": 40})
    return Row(f"{of.title()} neighbors: fit and predict", "predict", ours, 10, peers)


def by_measure(of: str) -> list[Row]:
    """Each with the default fuzzy weight. Spearman is no sum over common items, so it has no target."""
    row = neighbor_predictions(of)

    def entry(contender: str = "fuzzrec.Plain", **settings: str) -> Entry:
        return Entry("fuzzrec", contender, row.ours.settings | settings)

    rows = [
        row._replace(
            name=f"{of.title()} neighbors by {name}",
            ours=entry(similarity=name),
            target=10 * (name != "spearman"),
        )
        for name in MEASURES
    ]
    same = {"similarity": "pearson", "weighting": "numerator"}
    own, built_in = entry("fuzzrec.OwnPearson", **same), entry(**same)._replace(label="fuzzrec, built in")
    return [*rows, Row(f"{of.title()} neighbors by your own Pearson", "predict", own, 1 / 3, [built_in])]


def nearest(of: str) -> list[Row]:
    common = {"of": of, "k": 100}
    peers = [Entry("similaripy cosine", "similaripy.Cosine", common)]
    plain = {"similarity": "liking", "partition": None, "shrinkage": 0, "power": 1}
    measures = [("cosine", plain, 2), ("fuzzy Pearson", {"similarity": "pearson"}, 1)]
    return [
        Row(
            f"100 nearest per {of}: {name}",
            "nearest",
            Entry("fuzzrec", "fuzzrec.Plain", common | own),
            goal,
            peers,
        )
        for name, own, goal in measures
    ]


def lenskit_import(code: str, label: str) -> Entry:
    return Entry(f"LensKit, {label}", "lenskit.Ease", {"code": code})


DEFAULT = Entry("fuzzrec", "fuzzrec.WithCatalog")
RECIPE = {"ridge": 35, "sharpness": 1, "novelty": 0.05, "half_life": 0}
GIVEN = Entry("fuzzrec", "fuzzrec.Plain", RECIPE | {"learn_rules": False})
# The sum, which is what the peer computes.
CONTENT = Entry("fuzzrec", "fuzzrec.WithCatalog", {"model": "content", "aggregation": "weighted-sum"})
SEVERAL = Entry("fuzzrec", "fuzzrec.WithCatalog", {"model": "content"})
LENSKIT = Entry("LensKit EASE", "lenskit.Ease", {"regularization": 500})
RECTOOLS = Entry("RecTools EASE", "rectools.Ease", {"regularization": 500})
TUNED = Entry("RecTools EASE at three penalties", "rectools.TunedEase", {"penalties": [125, 250, 500]})
SIMILARIPY = Entry("similaripy", "similaripy.Cosine", {"k": 100})
ALS = Entry(
    "implicit ALS", "implicit.Als", {"form": "graded", "factors": 64, "regularization": 30, "alpha": 4}
)
MYFM = Entry("myFM", "myfm.Gibbs", {"rank": 32, "n_iter": 200})
SVDPP = Entry(
    "Surprise SVD++", "surprise.Predictor", {"algorithm": "SVDpp", "cache_ratings": True, "random_state": 0}
)
TFIDF = Entry("scikit-learn TF-IDF", "sklearn.Profile", {"form": "graded"})
MEASURE_ROWS = [*by_measure("user"), *by_measure("item")]
ROWS = [
    *map(neighbor_predictions, ("user", "item")),
    *nearest("user"),
    *nearest("item"),
    Row("Fit for lists, settings given", "fit", GIVEN, 2, [LENSKIT, RECTOOLS]),
    Row("Fit for lists, choosing its settings and rules", "fit", DEFAULT, 1, [TUNED]),
    Row("Top 10 for all users", "all", DEFAULT, 2, [ALS], (SIMILARIPY, RECTOOLS, LENSKIT)),
    Row("Top 10 for one user", "one", DEFAULT, 10, [LENSKIT], (ALS, RECTOOLS)),
    Row("Default model: fit and predict", "predict", DEFAULT, 20, [MYFM], (SVDPP,)),
    Row("Content by the sum: fit and everyone's top 10", "fit-all", CONTENT, 2, [TFIDF]),
    Row("Content by default: fit and everyone's top 10", "fit-all", SEVERAL, 2, [TFIDF]),
    Row(
        "Command line, saved model to list",
        "command",
        Entry("fuzzrec", "fuzzrec.WithCatalog"),
        5,
        # LensKit loads its parts on first use, so the bare import does none of the work.
        [
            lenskit_import(
                "from lenskit import recommend; from lenskit.knn import EASEScorer", "a list's imports"
            )
        ],
        (lenskit_import("import lenskit", "bare import"),),
    ),
]


def repeated(once: Callable[[], Record], runs: int, patience: float) -> Record:
    """The last run's record, with the median of `seconds`. No run starts after `patience` seconds."""
    spent, records = 0.0, []
    while not records or (len(records) < runs and spent < patience):
        seconds, record = timed(once)
        spent += seconds
        records.append(record)
    times = [record["seconds"] for record in records]
    return records[-1] | {"seconds": median(times), "runs": times}


def measure(task: str, contender: str, settings: Record, data: str, runs: int, patience: float) -> Record:
    split, library = Split.of(data), find(contender)
    latest: Record = {}

    def once(split: Split = split) -> Record:
        # Built anew, so that nothing that one run derived is there for the next.
        latest.clear()
        load, made = timed(library, split)
        seconds, answer = timed(from_scratch, task, made, settings)
        latest.update(made=made, answer=answer)
        return {"seconds": seconds, "load": load}

    def ask() -> Record:
        if task == "all":
            seconds, latest["answer"] = timed(latest["made"].recommend_all)
            return {"seconds": seconds}
        return {
            "seconds": timed(lambda: [latest["made"].recommend(user) for user in next(batches)])[0]
            / SINGLE_USERS
        }

    if task in ("all", "one"):
        latest["made"] = library(split)
        latest["made"].fit(**settings)
        users = np.random.default_rng(0).permutation(np.unique(split.train.user))
        batches = iter(np.resize(users, (runs + 1, SINGLE_USERS)).tolist())
        first = ask()
        record = repeated(ask, runs, patience - first["seconds"]) | {"first": first["seconds"]}
    else:
        once(split.small())
        record = repeated(once, runs, patience)
    record |= {"memory": harness.peak_memory(), "package": library.package}
    return record | {"accuracy": accuracy(task, latest["made"], latest.get("answer"), settings)}


def from_scratch(task: str, made, settings: Record):
    if task == "nearest":
        return made.nearest(**settings)
    made.fit(**settings)
    if task == "fit":
        return made.recommend(int(made.split.train.user[0]))  # Counts whatever `fit` left for later.
    return made.predict() if task == "predict" else made.recommend_all()


def accuracy(task: str, made, answer, settings: Record) -> str:
    split = made.split
    if task == "predict":
        return f"RMSE {split.rmse(made.predictions(answer)):.4f}"
    if task == "nearest":
        # A table of neighbors is judged by the lists that it makes: sum(similarity * liking).
        source, target, value = map(np.asarray, made.links(answer))
        by_user, likings = settings["of"] == "user", split.matrix("graded").tocsr()
        links = csr_matrix((value * (source != target), (source, target)), (split.shape[not by_user],) * 2)
        lists = split.best((links @ likings if by_user else likings @ links).toarray())
    else:
        lists = made.lists(answer if task in ("all", "fit-all") else made.recommend_all())
    return f"nDCG@10 {split.ndcg(lists):.4f}"


def save(data: str, path: str) -> Record:
    made = find(DEFAULT.contender)(Split.of(data))
    made.fit()
    made.model.save(path)
    return {}


def start_up(program: list[str], package: str, runs: int, patience: float) -> Record:
    command(*program)
    return repeated(lambda: command(*program), runs, patience) | {"package": package}


def first_run() -> Record:
    with tempfile.TemporaryDirectory() as empty:
        record = command(
            FUZZREC, "recommend", "--like", "Alien", "--like", "Toy Story=2", NUMBA_CACHE_DIR=empty
        )
    imports = command(FUZZREC, "--help", PYTHONPROFILEIMPORTTIME="1")["notes"]
    return record | {"help_loads_numba": "numba" in imports}


def key(data: str, task: str, entry: Entry) -> list:
    return [data, task, entry.contender, entry.settings]


def slow_peers_on_seed_0() -> dict[str, float]:
    """RMSE on MovieLens 1M of the peers that are too slow to run again for the quality table."""
    found = {entry.label: Results("speed").get(key("ml-1m", "predict", entry)) for entry in (MYFM, SVDPP)}
    return {
        label: float(record["accuracy"].split()[1]) for label, record in found.items() if "accuracy" in record
    }


def run(results: Results, options) -> None:
    def wanted(row: str, label: str, key: list) -> bool:
        chosen = named(row, options.rows) and named(label, options.only) and not named(label, options.skip)
        return chosen and results.due(key)

    def saved() -> str:
        if not model.exists():
            harness.call("speed.save", {"data": data, "path": str(model)}, threads)
        return str(model)

    data, threads, repeats = (
        options.data,
        options.threads,
        {"runs": options.runs, "patience": options.patience},
    )
    prepare(data)
    jobs = [(row, entry) for row in ROWS + MEASURE_ROWS for entry in (row.ours, *row.peers)]
    jobs += [(row, entry) for row in ROWS for entry in row.others]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.fuzzrec")
        for row, entry in jobs:
            if not wanted(row.name, entry.label, name := key(data, row.task, entry)):
                continue
            if row.task != "command":
                job = {
                    "task": row.task,
                    "contender": entry.contender,
                    "settings": entry.settings,
                    "data": data,
                }
            elif entry.environment is None:
                job = {"program": [FUZZREC, "recommend", saved(), "--user", "42"], "package": "fuzzrec"}
            else:
                job = {
                    "program": [harness.python("lenskit"), "-c", entry.settings["code"]],
                    "package": "lenskit",
                }
            function = "speed.start_up" if row.task == "command" else "speed.measure"
            results.add(name, harness.call(function, job | repeats, threads, entry.environment))
        if wanted("First run ever", "fuzzrec", ["first run"]):
            results.add(["first run"], harness.call("speed.first_run", {}, threads))


def cells(record: Record) -> list[str]:
    if "seconds" not in record:
        return [record.get("error", "not measured"), "", "", "", ""]
    load, runs = duration(record["load"]) if "load" in record else "", len(record.get("runs", [0]))
    return [duration(record["seconds"]), str(runs), load, size(record["memory"]), record.get("accuracy", "")]


def report_measures(results: Results, data: str) -> None:
    """A line for each measure, against the fastest of its peers."""
    lines = []
    for row in MEASURE_ROWS:
        ours, *peers = (results.get(key(data, row.task, entry)) for entry in (row.ours, *row.peers))
        if "seconds" in ours and (times := [peer["seconds"] for peer in peers if "seconds" in peer]):
            ratio = min(times) / ours["seconds"]
            goal = f"{row.target:.2g}x: {verdict(ratio >= row.target)}" if row.target else "none"
            lines.append([row.name, duration(ours["seconds"]), ours["accuracy"], f"{ratio:.3g}x", goal])
    print(table(["Fit and predict", "Time", "Accuracy", "Faster by", "Target"], lines))


def report(results: Results, data: str) -> None:
    lines = []
    for row in ROWS:
        ours = results.get(key(data, row.task, row.ours))
        entries = [*row.peers, *row.others]
        found = [results.get(key(data, row.task, entry)) for entry in entries]
        ratios = [
            r["seconds"] / ours["seconds"] if "seconds" in r and "seconds" in ours else None for r in found
        ]
        ratio, outcome = "", "not measured"
        if known := [each for each in ratios[: len(row.peers)] if each]:
            ratio = f"**{min(known):.3g}x**"
            outcome = verdict(min(known) >= row.target) + " (of those measured)" * (
                len(known) < len(row.peers)
            )
        if known and row.task == "fit-all":  # Here the libraries part loading from fitting differently.
            whole = [record["seconds"] + record["load"] for record in (ours, *found) if "seconds" in record]
            ratio += f"; {min(whole[1:]) / whole[0]:.3g}x with loading"
        against = f" ({row.peers[0].label})" if row.others else ""
        lines.append([row.name, "**fuzzrec**", *cells(ours), ratio, f"{row.target}x{against}: {outcome}"])
        for entry, record, each in zip(entries, found, ratios, strict=True):
            lines.append(["", entry.label, *cells(record), f"{each:.3g}x" if each else "", ""])
    if "seconds" in (first := results.get(["first run"])):
        met = verdict(first["seconds"] < 20 and "compiling" in first["notes"].lower())
        lines.append(["First run ever", "**fuzzrec**", *cells(first), "", f"under 20 s, saying why: {met}"])
        lines.append(
            ["`--help`", "**fuzzrec**", *[""] * 6, f"no Numba: {verdict(not first['help_loads_numba'])}"]
        )
    header = [
        "Job",
        "Library",
        "Time",
        "Runs",
        "Load",
        "Peak memory",
        "Accuracy",
        "fuzzrec is faster by",
        "Target",
    ]
    print(table(header, lines), end="\n\n")
    report_measures(results, data)
    print(results.footer(), f"Data: {data}.")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="run only libraries with one of these in their name"
    )
    parser.add_argument("--skip", nargs="+", metavar="WORD", default=[], help="leave these libraries out")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--patience", type=float, default=30, help="start no further run of a job after this long"
    )
    parser.add_argument("--data", choices=[name for name in SETS if name.startswith("ml-")], default="ml-1m")
    options = parser.parse_args()
    results = Results("speed", options.redo)
    if not options.show:
        run(results, options)
    report(results, options.data)


if __name__ == "__main__":
    main()
