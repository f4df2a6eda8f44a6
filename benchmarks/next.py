"""The untuned default model on what comes next, baskets, sparse data and new users; and beside SASRec."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import NamedTuple

import polars as pl

import fuzzrec
from benchmarks import ablation, harness, protocols, sequential
from benchmarks.harness import Record, Results, duration, named, table, timed, verdict
from benchmarks.protocols import Protocol, Question
from benchmarks.quality import interval

# MovieLens ids of a film, and of its sequels and remakes.
RELATIVES = {
    1: [3114],  # Toy Story
    858: [1221, 2023],  # The Godfather
    1036: [1370, 165],  # Die Hard
    1214: [1200, 1320, 1690],  # Alien
    1270: [2011, 2012],  # Back to the Future
    1974: list(range(1975, 1982)),  # Friday the 13th
    2000: [2001, 2002, 1918],  # Lethal Weapon
}


class Line(NamedTuple):
    question: str
    metric: str = "nDCG"
    target: float | str | None = None
    """A level, or the baseline to match."""
    published: str = ""


class Row(NamedTuple):
    protocols: list[Callable[[], Protocol]]
    """One for each seed."""
    lines: list[Line]
    baselines: Sequence[str] = ("popular",)
    ablated: bool = False


def next_item(
    name: str, target: float, published: str, attributes: bool = False, ablated: bool = False
) -> Row:
    line = Line("next item", "nDCG", target, published)
    return Row([partial(protocols.next_item, name, attributes)], [line], ablated=ablated)


def one_date(name: str) -> Row:
    lines = [Line("all users"), Line("returning users")]
    return Row([partial(protocols.one_date, name)], lines, ["popular", "trending"])


ROWS = {
    "ML-1M in order": next_item(
        "ml-1m", 0.195, "0.186 SASRec+; 0.193 LRURec, on its own build", ablated=True
    ),
    "Beauty, no attributes": next_item("beauty", 0.063, "0.053 SASRec; 0.061 BSARec, second-hand"),
    "Beauty with attributes": next_item("beauty", 0.067, "", attributes=True, ablated=True),
    "LastFM": next_item("lastfm", 0.053, "0.044 BSARec"),
    "TaFeng": Row(
        [partial(protocols.next_basket, "tafeng")],
        [Line("next basket", "Recall", 0.160, "0.153 DNNTSP, second-hand")],
        ["popular", "frequent"],
        ablated=True,
    ),
    "Online Retail": Row(
        [protocols.retail],
        [
            Line("all purchases, all customers", target=0.335),
            Line("all purchases, returning customers"),
            Line("new items, returning customers", target=0.135),
            Line("the rest of a cart", target=0.310),
        ],
        ["popular", "trending", "frequent"],
        ablated=True,
    ),
    "ML-100K latest": Row(
        [partial(protocols.latest_fifth, "ml-100k", seed) for seed in range(3)],
        [Line("each user's latest fifth", target=0.215)],
    ),
    "ML-100K after one date": one_date("ml-100k"),
    "ml-latest-small after one date": one_date("ml-latest-small"),
    "Gowalla": Row(
        [protocols.gowalla],
        [
            Line("LightGCN's split", "Recall", 0.195, "0.194 ChebyCF"),
            Line("LightGCN's split", "nDCG", 0.162, "0.162 NESCL"),
        ],
    ),
    "ML-1M random": Row([partial(protocols.random_fifth, "ml-1m")], [Line("a random fifth", target=0.400)]),
    "ML-1M new users": Row(
        [partial(protocols.one_rating, "ml-1m")], [Line("one known rating", target="popular")]
    ),
}
BASELINES = ["popular", "trending", "frequent"]


def warm() -> Record:
    """Compile the kernels, so that no row's time includes that."""
    model = fuzzrec.Hybrid().fit(fuzzrec.read())
    return {"lists": len(model.recommend_all())}


def answer(model: fuzzrec.Model, question: Question) -> pl.DataFrame:
    if question.carts is not None:
        return pl.concat(
            model.recommend(n=question.n, cart=cart["item"]).with_columns(user=pl.lit(basket))
            for (basket,), cart in question.carts.group_by("user")
        )
    users = question.wanted["user"].unique()
    return model.recommend_all(question.n, users=users, goal=question.goal, allow_seen=question.allow_seen)


def measure(row: str, seed: int) -> Record:
    protocol, found = ROWS[row].protocols[seed](), {}
    data = fuzzrec.read(protocol.train, protocol.catalog)
    for name in ("hybrid", *ROWS[row].baselines):
        fit, model = timed(fuzzrec.model(name).fit, data)
        model = model if protocol.later is None else model.updated(protocol.later)
        found[name] = {}
        for label, question in protocol.questions.items():
            rules, _ = timed(model.fitted.ranker, question.goal)  # A second goal is fitted on first use.
            seconds, lists = timed(answer, model, question)
            found[name][label] = question.score(lists) | {
                "n": question.n,
                "fit": fit + rules,
                "list": seconds,
            }
        if name == "hybrid" and "one known rating" in protocol.questions:
            found["relatives"] = relatives(model)
    return found


def relatives(model: fuzzrec.Model) -> list[list[str]]:
    """For someone who has only liked one film: its title, its relatives in their top 5, and that top 5."""
    titles, lines = dict(model.data.catalog.table.select("item", "title").rows()), []
    for film, close in RELATIVES.items():
        top = model.recommend(ratings={film: 5}, n=5)
        lines.append([titles[str(film)], verdict(top["item"].is_in(close).any()), "; ".join(top["title"])])
    return lines


def ablate(row: str) -> Record:
    return ablation.measure(ROWS[row].protocols[0]())


def cells(line: Line, records: list[Record]) -> list[str]:
    def values(model: str, field: str = line.metric) -> list[float]:
        return [record[model][line.question][field] for record in records if model in record]

    ours, target = values("hybrid"), ""
    if line.target:
        bar = mean(values(line.target)) if isinstance(line.target, str) else line.target
        target = f"{bar:.3f}: {verdict(mean(ours) >= bar)}"
    return [
        f"{values('hybrid', 'lists')[0]:,}",
        f"{line.metric}@{values('hybrid', 'n')[0]}",
        f"**{interval(ours)}**",
        *(f"{mean(found):.4f}" if (found := values(name)) else "" for name in BASELINES),
        line.published,
        *(duration(mean(values("hybrid", field))) for field in ("fit", "list")),
        target,
    ]


def report(results: Results) -> None:
    lines, films, parts = [], [], {}
    for name, row in ROWS.items():
        records = [results.get([name, seed]) for seed in range(len(row.protocols))]
        if all("hybrid" in record for record in records):
            lines += [[name, line.question, *cells(line, records)] for line in row.lines]
            films += records[0].get("relatives", [])
        else:
            lines.append([name, next(filter(None, (r.get("error") for r in records)), "not measured")])
        found = results.get([name, "ablation"]).get("questions", {})
        for line in (line for line in row.lines if line.question in found):
            scores = {variant: each[line.metric] for variant, each in found[line.question].items()}
            parts[f"{name}: {line.question}, {line.metric}@10"] = scores
    header = ["Data", "Question", "Lists", "Metric", "fuzzrec", *BASELINES, "Published (quoted, not run)"]
    print(table([*header, "Fit", "Lists take", "Target"], lines))
    if films:
        print("\n" + table(["The only film liked", "A close relative in the top 5", "Top 5"], films))
    if parts:
        print("\n" + ablation.report(parts))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--ablation", action="store_true", help="also leave out signals, and replace the rules"
    )
    parser.add_argument("--minutes", type=float, default=5, help="how long SASRec trains; 0 leaves it out")
    parser.add_argument(
        "--sequences",
        choices=["ml-1m", "beauty", "lastfm"],
        default="ml-1m",
        help="the data of the speed row",
    )
    options = parser.parse_args()
    if not options.show and "FUZZREC_TEST_DATA" not in os.environ:
        parser.error("Set FUZZREC_TEST_DATA to the folder of data sets (see benchmarks/README.md).")
    results, jobs = Results("next", options.redo), []
    for name, row in ROWS.items():
        if named(name, options.rows):
            seeds = range(len(row.protocols))
            jobs += [([name, seed], "next.measure", {"row": name, "seed": seed}) for seed in seeds]
            jobs += [([name, "ablation"], "next.ablate", {"row": name})] * (options.ablation and row.ablated)
    if jobs := [job for job in jobs if not options.show and results.due(job[0])]:
        harness.call("next.warm", {}, options.threads)
    for key, function, arguments in jobs:
        results.add(key, harness.call(function, arguments, options.threads))
    if not options.show and named("speed", options.rows):
        sequential.run(results, options.sequences, options.minutes, options.threads)
    report(results)
    print("\n" + sequential.report(results, options.sequences, options.minutes))
    print(results.footer())


if __name__ == "__main__":
    main()
