"""Time `fuzzrec.read` against a bare `polars.read_csv` of the same file of simulated ratings.

python benchmarks/reading.py [--rows N] [--runs N] [--profile]
"""

import argparse
import cProfile
import pstats
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import fuzzrec

TARGET = 3


def simulate(rows: int) -> pl.DataFrame:
    """Shuffled, and with some repeated pairs, so that no shortcut for tidy files applies."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "userId": random.integers(1, 70_000, rows),
            "movieId": (random.random(rows) ** 2 * 50_000).astype(int) + 1,
            "rating": random.integers(1, 11, rows) / 2,
            "timestamp": random.integers(900_000_000, 1_600_000_000, rows),
        }
    )


def seconds(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """By the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    reader(path)
    return time.perf_counter() - clock, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--profile", action="store_true", help="also show where the time goes")
    options = parser.parse_args()

    ratings = simulate(options.rows)
    as_text = {"userId": pl.format("U{}", "userId"), "movieId": pl.format("B00{}", "movieId")}
    print(f"{options.rows:,} ratings, median of {options.runs} runs, {pl.thread_pool_size()} threads")
    print(f"| Ids | polars.read_csv | fuzzrec.read | Ratio (target {TARGET}) | Ratio of CPU time |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for ids, changes in {"integer": {}, "text": as_text}.items():
            path = Path(folder, f"{ids}.csv")
            ratings.with_columns(**changes).write_csv(path)
            # Taking turns spreads any change in the machine's speed over both. The first turn warms up.
            turns = [
                [seconds(read, path) for read in (pl.read_csv, fuzzrec.read)] for _ in range(options.runs + 1)
            ]
            bare, ours = np.median(turns[1:], axis=0)
            clock, cpu = ours / bare
            print(f"| {ids} | {bare[0]:.2f} s | {ours[0]:.2f} s | {clock:.1f} | {cpu:.1f} |")
            if options.profile:
                with cProfile.Profile() as profile:
                    fuzzrec.read(path)
                pstats.Stats(profile).sort_stats("cumulative").print_stats("fuzzrec", 15)


if __name__ == "__main__":
    main()
