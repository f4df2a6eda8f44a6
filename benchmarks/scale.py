"""From large simulated files to everyone's top 10, on one machine and on a cluster, within a memory limit."""

import hashlib
import shutil
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from benchmarks.harness import FUZZREC, Record, Results, duration, named, size, table

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


class Row(NamedTuple):
    events: int
    users: int
    items: int = 60_000
    limit: float = 4e9
    """For each process, which is killed if it goes past it."""
    workers: int = 0
    model: str = "hybrid"
    ratings: bool = False
    """Whether the data is one CSV file of ratings, and not Parquet files of clicks."""


ROWS = {
    "25 million ratings": Row(25_000_000, 160_000, ratings=True),
    "25 million clicks": Row(25_000_000, 250_000),
    "50 million clicks": Row(50_000_000, 500_000),
    "200 million clicks": Row(200_000_000, 2_000_000),
    "50 million on three workers": Row(50_000_000, 500_000, limit=1.5e9, workers=3),
    "25 million by item neighbors": Row(25_000_000, 250_000, model="item-neighbors"),
}


def everyone(folder: str, shape: list) -> Record:
    """The command's time and peak memory, the most disk that it took, and a digest of its lists."""
    import polars as pl

    row = Row(*shape)
    with tempfile.TemporaryDirectory(dir=harness.HOME) as scratch, ExitStack() as stack:
        output, source = (
            Path(scratch, "top.parquet"),
            Path(folder, "ratings.csv" if row.ratings else "events"),
        )
        line = [FUZZREC, "recommend", source, "--items", Path(folder, "items.csv"), "--all", "-o", output]
        line += ["--model", row.model, "--threads", harness.threads()]
        workers = []
        if row.workers:
            address, workers = _cluster(stack, row)
            line += ["--cluster", address, "--memory", f"{row.limit:.0f}"]
        free, done = [shutil.disk_usage(scratch).free], threading.Event()
        stack.callback(done.set)

        def watch_disk() -> None:
            while not done.wait(1):
                free.append(shutil.disk_usage(scratch).free)

        threading.Thread(target=watch_disk, daemon=True).start()
        record = harness.command(*line, limit=row.limit, TMPDIR=scratch)
        # This fails if a worker was killed, though the job would have gone on without it.
        record |= {"workers": max(map(harness.high_water, workers), default=0), "disk": free[0] - min(free)}
        lists = pl.read_parquet(output, columns=["user", "item", "score"])
    if len(lists) != 10 * row.users:
        return {"error": f"{len(lists):,} rows for {row.users:,} users"}
    return record | {"digest": hashlib.sha256(lists.to_numpy().tobytes()).hexdigest()[:8]}


def _cluster(stack: ExitStack, row: Row) -> tuple[str, list[int]]:
    from distributed import LocalCluster

    cluster = LocalCluster(n_workers=row.workers, threads_per_worker=1, memory_limit=row.limit, **LOOPBACK)
    processes = [nanny.pid for nanny in stack.enter_context(cluster).workers.values()]
    for process in processes:
        stack.enter_context(harness.killed_above(row.limit, process))
    return cluster.scheduler_address, processes


def report(results: Results, rows: dict[str, Row]) -> None:
    found, lines = {name: results.get([name, row]) for name, row in rows.items()}, []
    for name, record in found.items():
        row, measured = rows[name], [record.get("error", "not measured"), "", "", ""]
        if "seconds" in record:
            peak = size(record["memory"]) + f"; a worker {size(record['workers'])}" * bool(row.workers)
            measured = [duration(record["seconds"]), peak, f"{record['disk'] / 1e9:.1f} GB", record["digest"]]
        lines.append([name, f"{row.users:,}", f"{row.items:,}", size(row.limit), *measured])
    print(
        table(
            ["Simulated data", "Users", "Items", "Limit", "Time", "Peak memory", "Disk", "Lists' digest"],
            lines,
        )
    )
    small, large = found["25 million clicks"], found["200 million clicks"]
    if "seconds" in small and "seconds" in large:
        print(f"\nEight times the clicks take {large['seconds'] / small['seconds']:.1f} times as long.")
    print(results.footer())


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this, for a trial")
    parser.add_argument("--prepare", action="store_true", help="only write the simulated files")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds per row")
    options = parser.parse_args()
    results, shrink = Results("scale", options.redo), options.shrink
    rows = {
        name: row._replace(
            events=row.events // shrink, users=row.users // shrink, items=max(row.items // shrink, 1000)
        )
        for name, row in ROWS.items()
    }
    for name, row in rows.items():
        if options.show or not named(name, options.rows) or not results.due([name, row]):
            continue
        folder = harness.simulated(*row[:3])["folder"] if row.ratings else harness.simulated_log(*row[:3])
        if not options.prepare:
            job = {"folder": folder, "shape": row}
            results.add(
                [name, row], harness.call("scale.everyone", job, options.threads, timeout=options.timeout)
            )
    report(results, rows)


if __name__ == "__main__":
    main()
