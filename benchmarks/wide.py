"""Every public call and command, for every model, on simulated data of four sizes and of odd shapes."""

import signal
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import FUZZREC, Record, Results, duration, named, size, table, timed

# Ratings, users, items.
SHAPES = {
    "1K": (1_000, 50, 200),
    "100K": (100_000, 1_000, 1_700),
    "1M": (1_000_000, 6_000, 4_000),
    "10M": (10_000_000, 70_000, 11_000),
    "bot": (200_000, 2_000, 100_000),
    "guest": (100_000, 1_000, 1_700),
    "universal-10K": (40_000, 10_000, 1_000),
    "universal-100K": (400_000, 100_000, 10_000),
}
ODDITIES = ("bot", "guest", "universal")
MODELS = ["hybrid", "content", "user-neighbors", "item-neighbors", "popular"]
Steps = dict[str, Callable[[], object]]


def simulated(shape: str, text_ids: bool) -> str:
    """The folder of a shape's data."""
    plain = harness.simulated(*SHAPES[shape], text_ids)["folder"]
    if (oddity := shape.partition("-")[0]) not in ODDITIES:
        return plain
    harness.call(
        "simulate.with_oddity", {"source": plain, "folder": f"{plain}-{oddity}", "oddity": oddity}, 1
    )
    return f"{plain}-{oddity}"


def calls(folder: Path, name: str, ids: Callable[[str, int], object], saved: Path) -> Steps:
    """In running order. A first call pays for what the model derives on demand; "again" does not."""
    import fuzzrec

    model, held = fuzzrec.model(name), {}
    user, items = ids("user", 1), [ids("item", 3), ids("item", 4)]
    newer = {"user": [user], "item": items[:1], "rating": [4], "timestamp": [17 * 10**8]}
    return {
        "read": lambda: held.update(data=fuzzrec.read(folder / "ratings.csv", folder / "items.csv")),
        "fit": lambda: model.fit(held["data"]),
        "recommend": lambda: model.recommend(ids("user", 1)),
        "recommend again": lambda: model.recommend(ids("user", 2)),
        "visitor": lambda: model.recommend(ratings={ids("item", 1): 5, ids("item", 2): 2}),
        "similar": lambda: model.similar(ids("item", 1)),
        "similar again": lambda: model.similar(ids("item", 2)),
        "explain": lambda: str(model.explain(ids("user", 1), ids("item", 1))),
        "explain again": lambda: str(model.explain(ids("user", 2), ids("item", 2))),
        "reasons": lambda: model.recommend(user, reasons=True),
        "cart": lambda: model.recommend(cart=items),
        "about": lambda: model.recommend(user, about="genre 3"),
        "group": lambda: model.recommend(group=[ids("user", number) for number in (1, 2, 3)]),
        "cap and boost": lambda: model.recommend(user, cap={"director": 1}, boost={"year>=2000": 1.2}),
        "taste": lambda: model.taste(user),
        "updated": lambda: model.updated(newer).recommend(user),
        "recommend_all": model.recommend_all,
        "similar_all": model.similar_all,
        "audience": lambda: model.audience(items[0]),
        "rules": model.rules if name == "hybrid" else lambda: None,
        "predict": lambda: model.predict(folder / "pairs.csv"),
        "save": lambda: model.save(saved),
        "load": lambda: fuzzrec.load(saved),
        "evaluate": lambda: fuzzrec.evaluate(held["data"], [name], split="random"),
    }


def commands(folder: Path, name: str, ids: Callable[[str, int], object], saved: Path) -> Steps:
    source, output = [folder / "ratings.csv", "--items", folder / "items.csv"], saved.with_name("out.csv")
    user, item = ["--user", ids("user", 1)], ["--item", "Simulated film 1"]
    lines = {
        "inspect": ["inspect", *source],
        "fit": ["fit", *source, "--model", name, "-o", saved],
        "recommend": ["recommend", saved, *user],
        "similar": ["similar", saved, *item],
        "explain": ["explain", saved, *user, *item],
        "recommend --all": ["recommend", saved, "--all", "-o", output],
        "similar --all": ["similar", saved, "--all", "-o", output],
        "audience": ["audience", saved, *item],
        "taste": ["taste", saved, *user],
        "predict": ["predict", saved, folder / "pairs.csv", "-o", output],
        "evaluate": ["evaluate", *source, "--model", name, "--split", "random"],
    }
    run = partial(subprocess.run, check=True, capture_output=True, text=True)
    return {label: partial(run, [FUZZREC, *map(str, line)]) for label, line in lines.items()}


def measure(way: str, folder: str, warm_up: str, name: str, text_ids: bool, timeout: float) -> Record:
    def ids(kind: str, number: int) -> object:
        return f"{kind}-{number}" if text_ids else number

    def give_up(*_: object) -> None:
        raise TimeoutError

    def cell(step: Callable[[], object], limit: float) -> str:
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            return duration(timed(step)[0])
        except TimeoutError:
            return f"**over {limit:g} s**"
        except Exception as error:
            errors.append(getattr(error, "stderr", None) or repr(error))
            return "**failed**"
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    signal.signal(signal.SIGALRM, give_up)
    errors: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        for step in calls(Path(warm_up), name, ids, Path(scratch, "small.fuzzrec")).values():
            cell(step, 0)
        errors.clear()
        steps = {"calls": calls, "commands": commands}[way](
            Path(folder), name, ids, Path(scratch, "model.fuzzrec")
        )
        cells = dict.fromkeys(steps, "")
        for label, step in steps.items():
            cells[label] = cell(step, timeout)
            if label in ("read", "fit") and "*" in cells[label]:
                break
    if way == "calls":
        cells["peak memory"] = size(harness.peak_memory())
    return {"cells": cells, "errors": errors}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--models", nargs="+", default=MODELS, help="presets too")
    parser.add_argument("--ways", nargs="+", choices=["calls", "commands"], default=["calls", "commands"])
    parser.add_argument("--timeout", type=float, default=60, help="seconds per cell")
    options = parser.parse_args()
    results = Results("wide", options.redo)
    for way in options.ways:
        lines, header, errors = [], [], []
        for shape, name, ids in product(options.sizes, options.models, ("integer", "text")):
            key = [way, shape, name, ids]
            if not options.show and named(" ".join(key), options.rows) and results.due(key):
                text_ids = ids == "text"
                folder, warm_up = simulated(shape, text_ids), simulated("1K", text_ids)
                job = {"way": way, "folder": folder, "warm_up": warm_up, "name": name, "text_ids": text_ids}
                # The outer limit ends a call that never returns to Python, and so misses its alarm.
                limit = 120 + 25 * options.timeout
                results.add(
                    key,
                    harness.call(
                        "wide.measure", job | {"timeout": options.timeout}, options.threads, timeout=limit
                    ),
                )
            if record := results.get(key):
                cells = record.get("cells") or {"": record["error"]}
                header = max(header, list(cells), key=len)
                lines.append([shape, name, ids, *cells.values()])
                errors += [f"- {' '.join(key)}: {error.strip()[-300:]}" for error in record.get("errors", [])]
        print(table(["Simulated ratings", "Model", "Ids", *header], lines), *errors, sep="\n", end="\n\n")
    print(results.footer().strip())


if __name__ == "__main__":
    main()
