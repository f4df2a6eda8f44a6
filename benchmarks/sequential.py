"""Time and accuracy on ordered events, beside a SASRec that trains for a set time."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import Record, Results, duration, table, timed, verdict
from benchmarks.libraries import Entry, find
from benchmarks.speed import LENSKIT, SINGLE_USERS, repeated
from benchmarks.splits import Ratings, Split

RUNS, PATIENCE = 5, 10
OURS = Entry("fuzzrec", "fuzzrec.Ordered")


def sasrec(minutes: float) -> Entry:
    return Entry("RecTools SASRec", "sasrec.SasRec", {"minutes": minutes})


def cut(data: str) -> tuple[Split, Ratings]:
    """The next item protocol: all but each user's last two events, the last, and the one between."""
    path = Path(os.environ["FUZZREC_TEST_DATA"], f"sequences/{data}.csv.gz")
    user, item, step = np.loadtxt(path, int, delimiter=",", skiprows=1, unpack=True)
    events = Ratings(user, item, np.ones(len(user)), step)[np.lexsort((step, user))]
    back = np.searchsorted(events.user, events.user, "right") - 1 - np.arange(len(user))
    shape = int(user.max()) + 1, int(item.max()) + 1
    return Split(data, "implicit", events[back > 1], events[back == 0], shape, 0, 1, 1), events[back == 1]


def measure(contender: str, settings: Record, data: str) -> Record:
    (split, later), library = cut(data), find(contender)
    if contender == OURS.contender:  # This loads its kernels.
        library(replace(split, train=split.train[split.train.user < 400])).fit()
    made = library(split)
    record = {"package": library.package, "fit": timed(made.fit, **settings)[0]} | getattr(made, "facts", {})
    if hasattr(made, "update"):  # EASE knows no order, and is here only for its speed with one user.
        made.update(later)
        record["ndcg"] = split.ndcg(made.lists(made.recommend_all()))
        record["all"] = repeated(lambda: {"seconds": timed(made.recommend_all)[0]}, RUNS, PATIENCE)["seconds"]
    users = np.random.default_rng(0).permutation(np.unique(split.train.user))
    batches = iter(np.resize(users, (RUNS + 1, SINGLE_USERS)).tolist())

    def ask() -> Record:
        return {"seconds": timed(lambda: [made.recommend(user) for user in next(batches)])[0] / SINGLE_USERS}

    ask()
    return record | {"one": repeated(ask, RUNS, PATIENCE)["seconds"]}


def run(results: Results, data: str, minutes: float, threads: int) -> None:
    for entry in (OURS, LENSKIT, *[sasrec(minutes)] * (minutes > 0)):
        if results.due(key := ["speed", data, entry.contender, entry.settings]):
            job = {"contender": entry.contender, "settings": entry.settings, "data": data}
            results.add(key, harness.call("sequential.measure", job, threads, entry.environment))


def report(results: Results, data: str, minutes: float) -> str:
    entries = OURS, sasrec(minutes), LENSKIT
    ours, neural, ease = (results.get(["speed", data, each.contender, each.settings]) for each in entries)

    def line(job: str, target: int, *times: float | None) -> list[str]:
        shown, peers = (
            [duration(each) if each else "" for each in times],
            [each for each in times[1:] if each],
        )
        if not (times[0] and peers):
            return [job, *shown, "", f"{target}x: not measured"]
        ratio = min(peers) / times[0]
        outcome = verdict(ratio >= target) + " (without SASRec)" * (not times[1])
        return [job, *shown, f"**{ratio:.3g}x**", f"{target}x: {outcome}"]

    accuracy = [f"{each['ndcg']:.4f}" if "ndcg" in each else each.get("error", "") for each in (ours, neural)]
    training = f"{duration(neural['fit'])}, {neural['epochs']:.1f} epochs" if "epochs" in neural else ""
    lines = [
        line("The whole fit, against one epoch", 5, ours.get("fit"), neural.get("epoch"), None),
        line("Everyone's top 10", 10, ours.get("all"), neural.get("all"), None),
        line("One user; fuzzrec with reasons", 3, *(each.get("one") for each in (ours, neural, ease))),
        ["Trained for", duration(ours["fit"]) if "fit" in ours else "", training, "", "", ""],
        ["nDCG@10 after that", *accuracy, "", "", ""],
    ]
    return table(
        [f"{data} in order", *(each.label for each in entries), "fuzzrec is faster by", "Target"], lines
    )
