"""How each data set of `next` is cut and how lists are scored, without fuzzrec's own evaluation code."""

import os
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import fuzzrec
from benchmarks.splits import HELD_OUT

RELEVANT = 4
CART = 3


class Question(NamedTuple):
    wanted: pl.DataFrame
    """`user` and `item`. For carts, `user` is the basket."""
    goal: str = "next"
    n: int = 10
    allow_seen: bool = False
    carts: pl.DataFrame | None = None
    """The items that are given, by `user`."""

    def score(self, lists: pl.DataFrame) -> dict[str, float]:
        """Means over all who wanted anything, from `user`, `item` and `rank`. A missing list scores 0."""
        pair = pl.col("user", "item").cast(pl.String)
        wanted = self.wanted.select(pair).unique()
        each = (
            wanted.join(lists.select(pair, "rank"), ["user", "item"], "left")
            .group_by("user")
            .agg(pl.len(), gain=(1 / (pl.col("rank") + 1).log(2)).sum(), hits=pl.col("rank").count())
        )
        sizes = each["len"].to_numpy()
        ideal = np.cumsum(1 / np.log2(np.arange(self.n) + 2))[np.minimum(sizes, self.n) - 1]
        ndcg, recall = each["gain"].to_numpy() / ideal, each["hits"].to_numpy() / sizes
        return {"nDCG": float(ndcg.mean()), "Recall": float(recall.mean()), "lists": len(each)}


class Protocol(NamedTuple):
    train: pl.DataFrame
    questions: dict[str, Question]
    catalog: Path | None = None
    later: pl.DataFrame | None = None
    """Events that a model is told after its fit."""


def source(name: str) -> Path:
    return Path(os.environ["FUZZREC_TEST_DATA"], name)


def next_item(name: str, attributes: bool = False) -> Protocol:
    events, back = pl.read_csv(source(f"sequences/{name}.csv.gz")), _steps_back()
    catalog = source(f"sequences/{name}-items.csv.gz") if attributes else None
    questions = {"next item": Question(events.filter(back == 0))}
    return Protocol(events.filter(back > 1), questions, catalog, events.filter(back == 1))


def next_basket(name: str) -> Protocol:
    events, back = pl.read_csv(source(f"baskets/{name}.csv.gz")), _steps_back()
    question = Question(events.filter(back == 0), allow_seen=True)
    return Protocol(events.filter(back > 0), {"next basket": question})


def retail() -> Protocol:
    lines = pl.read_csv(source("baskets/online-retail.csv.gz"), infer_schema=False).select(
        user=pl.col("CustomerID").str.strip_suffix(".0"),
        item="StockCode",
        time=pl.col("InvoiceDate").str.to_datetime(),
        basket="InvoiceNo",
        quantity=pl.col("Quantity").cast(int),
    )
    purchases = lines.filter(pl.col("user").is_not_null(), pl.col("quantity") > 0)
    train, test = _parted(purchases, pl.col("time") >= datetime(2011, 11, 9))
    returning = test.join(train, on="user", how="semi")
    known = (
        test.join(train, on="item", how="semi").select("item", user="basket").unique().sort("user", "item")
    )
    given, rest = _parted(_shuffled(known, 0).filter(pl.len().over("user") > CART), _place() >= CART)
    questions = {
        "all purchases, all customers": Question(test, allow_seen=True),
        "all purchases, returning customers": Question(returning, allow_seen=True),
        "new items, returning customers": Question(returning.join(train, on=["user", "item"], how="anti")),
        "the rest of a cart": Question(rest, "cart", carts=given),
    }
    return Protocol(train, questions)


def gowalla() -> Protocol:
    train, test = (pl.read_csv(source(f"gowalla/{part}.csv.gz")) for part in ("train", "test"))
    return Protocol(train, {"LightGCN's split": Question(test, "overall", n=20)})


def latest_fifth(name: str, seed: int) -> Protocol:
    """The seed only breaks ties in time."""
    ratings = _shuffled(_ratings(name), seed).sort("time", maintain_order=True)
    train, test = _parted(ratings, _place() >= (1 - HELD_OUT) * pl.len().over("user"))
    return _rated(name, train, "next", {"each user's latest fifth": test})


def one_date(name: str) -> Protocol:
    train, test = _parted(_ratings(name), pl.col("time") >= pl.col("time").quantile(1 - HELD_OUT))
    tests = {"all users": test, "returning users": test.join(train, on="user", how="semi")}
    return _rated(name, train, "next", tests)


def random_fifth(name: str) -> Protocol:
    ratings = _ratings(name)
    train, test = _parted(ratings, pl.Series(np.random.default_rng(0).random(len(ratings)) < HELD_OUT))
    return _rated(name, train, "overall", {"a random fifth": test})


def one_rating(name: str) -> Protocol:
    ratings = _shuffled(_ratings(name), 0)
    newcomers = ratings["user"].unique().sort().sample(fraction=HELD_OUT, seed=0)
    train, test = _parted(ratings, pl.col("user").is_in(newcomers.to_list()) & (_place() > 0))
    return _rated(name, train, "overall", {"one known rating": test})


def _ratings(name: str) -> pl.DataFrame:
    return fuzzrec.read(source(f"{name}.zip")).frame()


def _rated(name: str, train: pl.DataFrame, goal: str, tests: dict[str, pl.DataFrame]) -> Protocol:
    liked = pl.col("rating") >= RELEVANT
    questions = {label: Question(test.filter(liked), goal) for label, test in tests.items()}
    return Protocol(train, questions, source(f"catalogs/{name}.csv"))


def _parted(table: pl.DataFrame, held: pl.Expr | pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    return table.filter(~held), table.filter(held)


def _shuffled(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    return table.sample(fraction=1, shuffle=True, seed=seed)


def _place() -> pl.Expr:
    return pl.int_range(pl.len()).over("user")


def _steps_back() -> pl.Expr:
    return pl.col("step").rank("dense", descending=True).over("user") - 1
