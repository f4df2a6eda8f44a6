"""Runs each job in a process of its own, keeps the results, and prints tables."""

import argparse
import json
import os
import platform
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
HOME = Path(os.environ.get("FUZZREC_BENCH", Path.home() / ".cache" / "fuzzrec-bench"))
FUZZREC = str(Path(sys.executable).with_name("fuzzrec"))

PEER_PYTHON = "3.13"
# RecTools brings its own fork of implicit, and SASRec and LensKit bring PyTorch, so each lives apart.
ENVIRONMENTS = {
    "peers": ["scikit-surprise", "cornac", "implicit", "similaripy", "myfm", "scikit-learn", "pandas"],
    "rectools": ["rectools", "threadpoolctl"],
    "sasrec": ["rectools[torch]", "threadpoolctl"],
    "lenskit": ["lenskit", "threadpoolctl"],
    "embedding": ["sentence-transformers", "threadpoolctl"],
}
THREAD_VARIABLES = [
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"),
    *("RAYON_NUM_THREADS", "LK_NUM_THREADS", "LK_NUM_BACKEND_THREADS"),
]

Record = dict[str, Any]


def threads() -> int:
    """How many threads this job was given."""
    return int(os.environ["OMP_NUM_THREADS"])


def python(environment: str | None) -> str:
    """An environment's interpreter, installed on first use. None is the one that holds fuzzrec."""
    if environment is None:
        return sys.executable
    folder, uv = HOME / "envs" / environment, [sys.executable, "-m", "uv"]
    if not (folder / "installed").exists():
        subprocess.run([*uv, "venv", "--allow-existing", "--python", PEER_PYTHON, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", folder, *ENVIRONMENTS[environment]], check=True)
        (folder / "installed").touch()
    return str(folder / "bin" / "python")


def call(
    function: str,
    arguments: Record,
    threads: int,
    environment: str | None = None,
    timeout: float | None = None,
) -> Record:
    """What "module.function" of this package returns in a new process, or an `error`."""
    variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every import would be timed with its compilation.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the job ends with this process.
    with tempfile.NamedTemporaryFile("r") as result, tempfile.TemporaryFile("w+") as log:
        line = [python(environment), "-m", __name__, function, json.dumps(arguments), result.name]
        job = subprocess.Popen(line, cwd=ROOT, env=variables, stdout=log, stderr=log, process_group=0)
        try:
            if job.wait(timeout) == 0:
                return json.load(result)
        except subprocess.TimeoutExpired:
            return {"error": f"over {timeout:g} s"}
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
        log.seek(0)
        print(log.read()[-2000:], file=sys.stderr)
        return {"error": f"exit code {job.returncode}"}


def simulated(ratings: int, users: int, items: int, text_ids: bool = False) -> Record:
    """The `folder` of a simulated data set, written on first use, and its number of `co_ratings`."""
    folder = HOME / "simulated" / f"{ratings}-{users}-{items}{'-text' * text_ids}"
    if not (facts := folder / "facts.json").exists():
        job = {
            "folder": str(folder),
            "ratings": ratings,
            "users": users,
            "items": items,
            "text_ids": text_ids,
        }
        facts.write_text(json.dumps({"co_ratings": call("simulate.write", job, threads=1)["co_ratings"]}))
    return json.loads(facts.read_text()) | {"folder": str(folder)}


def simulated_log(events: int, users: int, items: int) -> str:
    """The folder of a simulated log of clicks, written on first use."""
    folder = HOME / "simulated" / f"log-{events}-{users}-{items}"
    if not (folder / "items.csv").exists():
        call(
            "simulate.write_log", {"folder": str(folder), "events": events, "users": users, "items": items}, 1
        )
    return str(folder)


@contextmanager
def killed_above(limit: float | None, process: int) -> Iterator[None]:
    """Kill a process as soon as it has ever held more than this many bytes, as a container's limit would.

    On Linux the kernel's own high-water mark is read, so no brief peak is missed.
    """
    import psutil

    done = threading.Event()

    def watch() -> None:
        with suppress(psutil.Error, OSError, TypeError):  # It has ended.
            watched = psutil.Process(process)
            while not done.wait(0.1):
                if high_water(process) > limit:
                    watched.kill()

    threading.Thread(target=watch if limit else None, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def high_water(process: int) -> int:
    import psutil

    if sys.platform != "linux":
        return psutil.Process(process).memory_info().rss
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def command(*line: object, limit: float | None = None, **variables: str) -> Record:
    """Run a program to its end: `seconds`, peak `memory`, and its `notes` on standard error."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        job = subprocess.Popen(
            list(map(str, line)), env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=log
        )
        with killed_above(limit, job.pid):
            _, status, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            raise RuntimeError(f"{line} failed, with a peak of {size(_peak(usage))}: {log.read()[-2000:]}")
        return {"seconds": seconds, "memory": _peak(usage), "notes": log.read()}


def peak_memory() -> int:
    return _peak(resource.getrusage(resource.RUSAGE_SELF))


def timed(function: Any, *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


class Results:
    """One command's records, appended to a file so that a run can stop and resume."""

    def __init__(self, name: str, redo: bool = False) -> None:
        self.path, self.redo = HOME / "results" / f"{name}.jsonl", redo
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.records = {record["key"]: record for record in map(json.loads, lines)}
        self.shown: list[Record] = []
        self.added: set[str] = set()

    def due(self, key: object) -> bool:
        if (text := json.dumps(key)) in self.added:
            return False
        return self.redo or text not in self.records or "error" in self.records[text]

    def add(self, key: object, record: Record) -> None:
        describe = ["git", "describe", "--always", "--dirty"]
        commit = subprocess.run(describe, cwd=ROOT, capture_output=True, text=True).stdout.strip()
        record = {**record, "key": json.dumps(key), "commit": commit, "date": time.strftime("%F %T")}
        self.records[record["key"]] = record
        self.added.add(record["key"])
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)
        print(record["date"], record["key"], record.get("error", ""), file=sys.stderr)

    def get(self, key: object) -> Record:
        """The latest record, empty if there is none. The footer describes those that were asked for."""
        self.shown.append(record := self.records.get(json.dumps(key), {}))
        return record

    def footer(self) -> str:
        def every(field: str, records: Iterable[Record] = self.shown) -> str:
            return "; ".join(sorted({str(record[field]) for record in records if record.get(field)}))

        ours = [record for record in self.shown if record.get("library", "").startswith("fuzzrec")]
        return (
            f"\nMeasured on {every('machine')}. Threads: {every('threads')}. BLAS kernels: {every('blas')}.\n"
            f"Versions: {every('library')}. Commit: {every('commit', ours)}."
        )


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every command has."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--rows", nargs="+", metavar="WORD", help="run only rows with one of these in their name"
    )
    made.add_argument("--redo", action="store_true", help="measure again what already has a result")
    made.add_argument("--show", action="store_true", help="run nothing; print the results so far")
    made.add_argument("--threads", type=int, default=os.cpu_count())
    return made


def named(name: str, words: Sequence[str] | None) -> bool:
    return words is None or any(word.lower() in name.lower() for word in words)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.9995 else (seconds * 1000, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def size(count: float) -> str:
    return f"{count / 1e9:.2f} GB"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _peak(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _surroundings(package: str) -> Record:
    from threadpoolctl import threadpool_info

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return {
        "machine": f"{cpu}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}",
        "threads": threads(),
        "blas": next((pool["architecture"] for pool in threadpool_info() if "architecture" in pool), None),
        "library": f"{package} {metadata.version(package)} (Python {platform.python_version()})",
    }


if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    found = getattr(import_module(f"benchmarks.{module}"), name)(**json.loads(sys.argv[2]))
    found.setdefault("memory", peak_memory())
    Path(sys.argv[3]).write_text(json.dumps(found | _surroundings(found.get("package", "fuzzrec"))))
