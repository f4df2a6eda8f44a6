"""From a large file of simulated ratings to everyone's top 10, and what a cluster adds to the time."""

import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import FUZZREC, Record, Results, duration, named, size, table, timed, verdict

# Ratings, users, items.
SHAPES = {
    "A tenth": (2_500_000, 16_000, 60_000),
    "25 million ratings": (25_000_000, 160_000, 60_000),
    "A million users": (8_000_000, 1_000_000, 20_000),
    "500,000 items": (4_000_000, 100_000, 500_000),
    "Cluster": (1_000_000, 6_000, 4_000),
}
SECONDS, BYTES = 240, 4e9


def everyone(folder: str, users: int) -> Record:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "top.csv")
        source = [Path(folder, "ratings.csv"), "--items", Path(folder, "items.csv")]
        record = harness.command(
            FUZZREC, "recommend", *source, "--all", "-o", output, "--threads", harness.threads()
        )
        with output.open("rb") as file:
            rows = sum(1 for _ in file) - 1
    return record if rows == 10 * users else {"error": f"{rows:,} rows for {users:,} users"}


def cluster(folder: str) -> Record:
    """Each job on threads, then on as many one-thread workers. The first pass warms every process."""
    from distributed import Client, LocalCluster
    from polars.testing import assert_frame_equal

    import fuzzrec

    def jobs() -> dict[str, tuple]:
        found = {}
        for name in ("hybrid", "user-neighbors", "item-neighbors"):
            data = fuzzrec.read(Path(folder, "ratings.csv"), Path(folder, "items.csv"))
            seconds, model = timed(fuzzrec.model(name).fit, data)
            found[f"{name}: fit"] = seconds, None
            found[f"{name}: everyone's top 10"] = timed(model.recommend_all)
            found[f"{name}: predict"] = timed(model.predict, Path(folder, "pairs.csv"))
        return found

    _, local = jobs(), jobs()
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=harness.threads(), threads_per_worker=1, **loopback) as workers,
        Client(workers) as client,
        fuzzrec.using(cluster=client),
    ):
        _, spread = jobs(), jobs()
    for name, (_, answer) in local.items():
        if answer is not None:
            assert_frame_equal(answer, spread[name][1], abs_tol=1e-4)
    return {"jobs": {name: [local[name][0], spread[name][0]] for name in local}}


def report(results: Results, shapes: dict[str, tuple[int, ...]]) -> None:
    found = {name: results.get([name, shape]) for name, shape in shapes.items()}
    spread, lines = found.pop("Cluster"), []
    for name, record in found.items():
        measured = [record.get("error", "not measured"), "", "", verdict(False) if record else ""]
        if "seconds" in record:
            goal = f"fits: {verdict(True)}" * (name != "A tenth")
            if name == "25 million ratings":
                quick, small = record["seconds"] <= SECONDS, record["memory"] <= BYTES
                goal = f"4 minutes: {verdict(quick)}; 4 GB: {verdict(small)}"
            measured = [
                duration(record["seconds"]),
                size(record["memory"]),
                f"{record['co_ratings']:.2g}",
                goal,
            ]
        lines.append([name, *(f"{count:,}" for count in shapes[name]), *measured])
    print(
        table(
            ["Simulated data", "Ratings", "Users", "Items", "Time", "Peak memory", "Co-ratings", "Target"],
            lines,
        )
    )

    tenth, whole = found["A tenth"], found["25 million ratings"]
    if "seconds" in tenth and "seconds" in whole:
        time, pairs = (whole[name] / tenth[name] for name in ("seconds", "co_ratings"))
        growth = f"{pairs:.1f}x the co-ratings and take {time:.1f}x the time"
        print(f"\nTen times the ratings hold {growth}: {verdict(time <= pairs)}.")
    if "jobs" in spread:
        lines = [
            [name, duration(local), duration(far), f"{far - local:+.2f} s", f"{far / local:.1f}x"]
            for name, (local, far) in spread["jobs"].items()
        ]
        title = f"{shapes['Cluster'][0]:,} simulated ratings"
        print("\n" + table([title, "Threads", "Workers on 127.0.0.1", "Overhead", "Ratio"], lines))
    elif spread:
        print(f"\nThe cluster run failed: {spread['error']}.")
    print(results.footer())


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this, for a trial")
    parser.add_argument("--prepare", action="store_true", help="only write the simulated files")
    parser.add_argument("--timeout", type=float, default=900, help="seconds per row")
    options = parser.parse_args()
    results = Results("scale", options.redo)
    shapes = {
        name: (ratings // options.shrink, users // options.shrink, max(items // options.shrink, 1000))
        for name, (ratings, users, items) in SHAPES.items()
    }
    for name, shape in shapes.items():
        if options.show or not named(name, options.rows) or not results.due([name, shape]):
            continue
        facts = harness.simulated(*shape)
        if not options.prepare:
            function, job = ("cluster", {}) if name == "Cluster" else ("everyone", {"users": shape[1]})
            job["folder"] = facts["folder"]
            record = harness.call(f"scale.{function}", job, options.threads, timeout=options.timeout)
            results.add([name, shape], facts | record)
    report(results, shapes)


if __name__ == "__main__":
    main()
