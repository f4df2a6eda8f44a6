"""New items from their words, new users from their traits, audiences, and content aggregations."""

import json
import os
from collections.abc import Callable
from functools import partial
from statistics import mean

import numpy as np
import polars as pl

import fuzzrec
from benchmarks import harness
from benchmarks.harness import HOME, Record, Results, named, table, verdict
from benchmarks.protocols import RELEVANT, Question, source
from benchmarks.quality import interval
from benchmarks.splits import HELD_OUT
from fuzzrec.fuzzy.aggregation import AGGREGATIONS

NEW = 0.15
TOLD = 50
"""How many users an audience holds."""
SEEDS = 3


def load(name: str) -> tuple[pl.DataFrame, Record]:
    """A data set's events, and the keywords that read its catalog."""
    if name == "retail":
        lines = pl.read_csv(source("baskets/online-retail.csv.gz"), infer_schema=False)
        lines = lines.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity").cast(int) > 0)
        events = lines.select(
            user=pl.col("CustomerID").str.strip_suffix(".0"),
            item="StockCode",
            time=pl.col("InvoiceDate").str.to_datetime(),
            basket="InvoiceNo",
            quantity=pl.col("Quantity").cast(int),
        )
        return events, {"items": lines.group_by(item="StockCode").agg(title=pl.col("Description").last())}
    if name == "goodbooks":
        catalog = {"items": source("goodbooks/books.csv"), "tags": source("goodbooks/tags.csv.gz")}
        return fuzzrec.read(source("goodbooks/ratings.csv.gz")).frame(), catalog
    return fuzzrec.read(source(f"{name}.zip")).frame(), {"items": source(f"catalogs/{name}.csv")}


def liked(events: pl.DataFrame) -> pl.DataFrame:
    return events.filter(pl.col("rating") >= RELEVANT) if "rating" in events else events


def some(ids: pl.Series, share: float, seed: int) -> pl.Series:
    ids = ids.unique().sort()
    return ids.filter(np.random.default_rng(seed).random(len(ids)) < share)


def hidden_pairs(events: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All but a random fifth of the pairs of a user and an item, and the liked ones among that fifth."""
    pairs = events.select("user", "item").unique().sort("user", "item")
    pairs = pairs.filter(np.random.default_rng(seed).random(len(pairs)) < HELD_OUT)
    return events.join(pairs, ["user", "item"], "anti"), liked(events.join(pairs, ["user", "item"], "semi"))


def new_items(name: str, seed: int, titles: bool = True, vectors: bool = False) -> Record:
    events, reading = load(name)
    items = reading["items"]
    if name == "ml-100k":
        items = pl.read_csv(source("catalogs/ml-100k-plots.csv.gz")).rename({"movieId": "item"})
        items = items if titles else items.drop("title")
        items = items.with_columns(embedding=embedded(items["plot"])) if vectors else items
    new = some(items["item"], NEW, seed)
    is_new = pl.col("item").is_in(new.implode())
    question = Question(liked(events.filter(is_new)))
    model = fuzzrec.Hybrid().fit(fuzzrec.read(events.filter(~is_new), items, columns="charge=none"))
    ask = partial(model.recommend_all, users=question.wanted["user"].unique(), among=new)
    return {f"goal {goal}": question.score(ask(goal=goal))["nDCG"] for goal in ("next", "overall")}


def embedded(texts: pl.Series) -> np.ndarray:
    """From a sentence-embedding model, which runs once, in an environment of its own."""
    if not (path := HOME / "data" / "plots.npy").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".json").write_text(json.dumps(texts.fill_null("").to_list()))
        harness.call("embedding.encode", {"path": str(path)}, harness.threads(), "embedding")
    return np.load(path)


def new_users(name: str, seed: int) -> Record:
    events = load(name)[0]
    is_new = pl.col("user").is_in(some(events["user"], HELD_OUT, seed).implode())
    question = Question(liked(events.filter(is_new)))
    data = fuzzrec.read(events.filter(~is_new), users=source(f"{name}.zip"))
    users = question.wanted["user"].unique()
    models = {"with traits": fuzzrec.Hybrid(), "popular": fuzzrec.Popular()}
    lists = {
        label: model.fit(data).recommend_all(users=users, goal="overall") for label, model in models.items()
    }
    return {label: question.score(each)["nDCG"] for label, each in lists.items()}


def audiences(name: str, seed: int, new: bool = False) -> Record:
    """The share of each audience that likes the item among the hidden events, over 100 items."""
    events, reading = load(name)
    train, test = hidden_pairs(events, seed)
    if new:
        is_new = pl.col("item").is_in(some(events["item"], NEW, seed).implode())
        train, test = events.filter(~is_new), liked(events.filter(is_new))
    model = fuzzrec.Model.fit(fuzzrec.Hybrid(), fuzzrec.read(train, **reading))
    train, test = (part.select(pl.col("user", "item").cast(str)).unique() for part in (train, test))
    active = train.group_by("user").len().sort("len", "user", descending=True)
    wanted = test.group_by("item").agg("user").filter(pl.col("user").list.len() >= 5).sort("item")
    ours, theirs = [], []
    for item, users in wanted.sample(min(100, len(wanted)), seed=seed).rows():
        ours.append(model.audience(item, TOLD, goal="overall")["user"].cast(str).is_in(users).mean())
        others = active.join(train.filter(item=item), "user", "anti", maintain_order="left")
        theirs.append(others["user"].head(TOLD).is_in(users).mean())
    return {"audience": mean(ours), "most active users": mean(theirs)}


def aggregations(name: str, seed: int) -> Record:
    events, reading = load(name)
    train, test = hidden_pairs(events, seed)
    users = test["user"].unique().sort()
    users = users.sample(min(600, len(users)), seed=seed)
    question, data = (
        Question(test.filter(pl.col("user").is_in(users.implode()))),
        fuzzrec.read(train, **reading),
    )
    lists = (
        (how, fuzzrec.Content(aggregation=how).fit(data).recommend_all(users=users)) for how in AGGREGATIONS
    )
    return {how: question.score(each)["nDCG"] for how, each in lists}


Target = tuple[str, Callable[[dict[str, float]], bool]]


def at_least(level: float) -> Target:
    return f"{level:.3f}", lambda means: min(means.values()) >= level


ABOVE_POPULAR: Target = "5% above popular", lambda means: means["with traits"] >= 1.05 * means["popular"]
ABOVE_ACTIVE: Target = "above the most active", lambda means: means["audience"] > means["most active users"]

ROWS: dict[str, tuple[Callable[[int], Record], Target | None]] = {
    "New items from names, Online Retail": (partial(new_items, "retail"), at_least(0.380)),
    "New items from plots, ML-100K": (partial(new_items, "ml-100k", titles=False), at_least(0.120)),
    "New items from plots and their vectors": (
        partial(new_items, "ml-100k", titles=False, vectors=True),
        at_least(0.145),
    ),
    "New items from plots and titles": (partial(new_items, "ml-100k"), None),
    "New users from traits, ML-1M": (partial(new_users, "ml-1m"), ABOVE_POPULAR),
    "Audience, ML-100K": (partial(audiences, "ml-100k"), ABOVE_ACTIVE),
    "Audience of a new item, ML-100K": (partial(audiences, "ml-100k", new=True), ABOVE_ACTIVE),
    "Audience, ml-latest-small": (partial(audiences, "ml-latest-small"), ABOVE_ACTIVE),
    **{
        f"Content, {name}": (partial(aggregations, name), None)
        for name in ("ml-100k", "ml-latest-small", "goodbooks", "retail")
    },
}


def measure(row: str, seed: int) -> Record:
    return {"scores": ROWS[row][0](seed)}


def report(results: Results) -> str:
    lines = []
    for row, (_, target) in ROWS.items():
        if not all(scores := [results.get([row, seed]).get("scores") for seed in range(SEEDS)]):
            lines.append([row, "not measured", "", ""])
            continue
        means = {label: mean(each[label] for each in scores) for label in scores[0]}
        outcome = f"{target[0]}: {verdict(target[1](means))}" if target else ""
        for at, label in enumerate(means):
            lines.append(
                [row * (not at), label, interval([each[label] for each in scores]), outcome * (not at)]
            )
    return table(["Question", "Answered by", f"Mean of {SEEDS} seeds", "Target"], lines)


def main() -> None:
    parser = harness.parser(__doc__)
    options = parser.parse_args()
    if not options.show and "FUZZREC_TEST_DATA" not in os.environ:
        parser.error("Set FUZZREC_TEST_DATA to the folder of data sets (see benchmarks/README.md).")
    results = Results("words", options.redo)
    for row in (row for row in ROWS if named(row, options.rows) and not options.show):
        for seed in (seed for seed in range(SEEDS) if results.due([row, seed])):
            results.add(
                [row, seed], harness.call("words.measure", {"row": row, "seed": seed}, options.threads)
            )
    print(report(results), results.footer(), sep="\n")


if __name__ == "__main__":
    main()
