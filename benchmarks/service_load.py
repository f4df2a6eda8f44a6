"""The service's top 10, with reasons, beside a FastAPI route that returns a constant.

    FUZZREC_TEST_DATA=folder python benchmarks/service_load.py [MODEL]

Without MODEL it fits the default model on MovieLens 1M. Each server is one Uvicorn worker with the
same settings, loaded by wrk over 16 connections. Every list is computed during its request. Half of the
users first get a stored rating that is newer than the model, and the two halves are measured apart.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx

import fuzzrec

CONNECTIONS, USERS = 16, 10_000
RUNS = {
    "constant": "A constant",
    "event": "Top 10, after a new rating",
    "plain": "Top 10, with no new rating",
}

CONSTANT = """
import sys, fastapi, uvicorn
from fuzzrec.service.server import UVICORN

app = fastapi.FastAPI()

@app.get("/constant")
async def constant():
    return {"items": []}

uvicorn.run(app, port=int(sys.argv[-1]), **UVICORN)
"""

# wrk's script: it asks for each path in turn, and prints the figures as JSON.
LOAD = """
local requests, sent = {}, 0
function init()
  for path in io.lines("paths") do requests[#requests + 1] = wrk.format("GET", path) end
end
function request() sent = sent + 1; return requests[sent % #requests + 1] end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}', 1e6 * summary.requests / summary.duration,
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@contextmanager
def server(*arguments: str) -> Iterator[str]:
    """Run Python with these arguments and a free port. Gives the server's address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *arguments, "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"FUZZREC_API_KEY": ""}) as process:
        try:
            while not listening(port):
                if process.poll() is not None:
                    raise RuntimeError("The server did not start.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(folder: str, url: str, paths: list[str], seconds: float) -> dict[str, float]:
    Path(folder, "load.lua").write_text(LOAD)
    Path(folder, "paths").write_text("\n".join(paths))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{max(round(seconds), 1)}s", "-s", "load.lua", url]
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    if result.pop("errors"):
        raise RuntimeError(f"Some requests failed:\n{output}")
    return result


def measure(model_path: Path, seconds: float = 10) -> dict[str, float]:
    """Requests a second and p99 for each of `RUNS`, as `event_rate`, `event_p99_ms` and so on."""
    data = fuzzrec.load(model_path).data
    users = data.users.texts.shuffle(seed=0).head(USERS).to_list()
    paths = [f"/users/{quote(user, safe='')}/recommendations?n=10" for user in users]
    items = data.items.texts.sample(len(users), with_replacement=True, seed=0)
    ratings = [{"user": u, "item": i, "rating": data.scale.high} for u, i in zip(users, items, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        with server("-c", CONSTANT) as url:
            found = {"constant": load(folder, url, ["/constant"], seconds)}
        with server("-m", "fuzzrec", "serve", str(model_path), "--store", f"{folder}/store.db") as url:
            httpx.post(f"{url}/ratings", json={"ratings": ratings[::2]}, trust_env=False).raise_for_status()
            found["event"] = load(folder, url, paths[::2], seconds)
            found["plain"] = load(folder, url, paths[1::2], seconds)
    return {f"{run}_{name}": value for run in found for name, value in found[run].items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "ml-1m.fuzzrec")
        if not sys.argv[1:]:
            fuzzrec.Hybrid().fit(Path(os.environ["FUZZREC_TEST_DATA"], "ml-1m.zip")).save(path)
        found = measure(path)
    print("| Route | Requests a second | Share of the constant's | p99, ms |\n|---|---|---|---|")
    for run, label in RUNS.items():
        rate, p99 = found[f"{run}_rate"], found[f"{run}_p99_ms"]
        print(f"| {label} | {rate:,.0f} | {rate / found['constant_rate']:.0%} | {p99:.1f} |")


if __name__ == "__main__":
    main()
