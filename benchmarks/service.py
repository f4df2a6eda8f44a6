"""The service under load, beside a FastAPI route that returns a constant; and over a long life.

Each server is one Uvicorn worker with the same settings and a SQLite store, loaded by wrk over 16
connections. Every list has reasons, and is computed during its request.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import numpy as np
import psutil

import fuzzrec
from benchmarks import harness
from benchmarks.harness import Record, Results, duration, named, size, table, verdict
from benchmarks.protocols import source
from fuzzrec.service.events import Event
from fuzzrec.service.store import Store

CONNECTIONS, USERS, BATCH, SECONDS = 16, 10_000, 500, 8
STORED = 10_000_000
DATA = {"ML-1M": "ml-1m.zip", "Online Retail": "baskets/online-retail.csv.gz"}
RUNS = {
    "constant": "A constant",
    "plain": "Lists of users with no live event",
    "after": "Lists of users with a live event",
    "pairs": "An event and then its user's list, in turn",
    "single": "Events, one in each request",
    "batches": f"Events, {BATCH} in each request",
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

# wrk's script. Each thread has one connection, so its requests follow one another. In a body, @ becomes a
# number that no other request has.
LOAD = """
local threads, requests, sent = 0, {}, 0
function setup(thread) thread:set("own", threads); threads = threads + 1 end
function init()
  for line in io.lines("requests" .. own) do requests[#requests + 1] = {line:match("([^ ]+) ?(.*)")} end
end
function request()
  local path, body = unpack(requests[sent % #requests + 1])
  sent = sent + 1
  if body == "" then return wrk.format("GET", path) end
  body = body:gsub("@", os.time() .. "." .. own .. "." .. sent)
  return wrk.format("POST", path, {["Content-Type"] = "application/json"}, body)
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}', 1e6 * summary.requests / summary.duration,
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Server(NamedTuple):
    client: httpx.Client
    process: psutil.Process


@contextmanager
def server(*arguments: object) -> Iterator[Server]:
    """Run Python with these arguments and a free port, and wait until it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"FUZZREC_API_KEY": ""}) as process:
        try:
            while not listening(port):
                if process.poll() is not None:
                    raise RuntimeError("The server did not start.")
                time.sleep(0.05)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
                yield Server(client, psutil.Process(process.pid))
        finally:
            process.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def model_file(name: str) -> Iterator[Path]:
    """The default model of a data set, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        fuzzrec.Hybrid().fit(source(DATA[name])).save(path := Path(folder, "model.fuzzrec"))
        yield path


def load(client: httpx.Client, folder: Path, steps: list[list[str]], counts: float = 1) -> Record:
    """Share out the steps among the connections. Each request `counts` as so many lists or events."""
    Path(folder, "load.lua").write_text(LOAD)
    for own in range(CONNECTIONS):
        Path(folder, f"requests{own}").write_text("\n".join(map("\n".join, steps[own::CONNECTIONS])))
    options = [f"-t{CONNECTIONS}", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "--timeout=10s", "-s", "load.lua"]
    command = ["wrk", *options, str(client.base_url)]
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    result = json.loads(output.splitlines()[-1])
    if result.pop("errors"):
        raise RuntimeError(f"Some requests failed:\n{output}")
    return result | {"rate": result["rate"] * counts}


def listing(user: str) -> str:
    return f"/users/{quote(user, safe='')}/recommendations?n=10"


def rates(name: str) -> Record:
    def posting(events: list[Record]) -> str:
        return "/events " + json.dumps({"events": [e | {"id": f"@.{at}"} for at, e in enumerate(events)]})

    with model_file(name) as path:
        data, folder = fuzzrec.load(path).data, path.parent
        users = data.users.texts.shuffle(seed=0).head(USERS).to_list()
        items = data.items.texts.sample(len(users), with_replacement=True, seed=0)
        kind = {"event": "buy"} if data.implicit else {"rating": data.scale.high}
        events = [{"user": user, "item": item} | kind for user, item in zip(users, items, strict=True)]
        lists = [[listing(user)] for user in users]
        with server("-c", CONSTANT) as (client, _):
            found = {"constant": load(client, folder, [["/constant"]] * CONNECTIONS)}
        with server("-m", "fuzzrec", "serve", path) as (client, _):
            found["plain"] = load(client, folder, lists)
            client.post("/events", json={"events": events}).raise_for_status()
            found["after"] = load(client, folder, lists)
            found["pairs"] = load(client, folder, [[posting([e]), listing(e["user"])] for e in events], 0.5)
            found["single"] = load(client, folder, [[posting([event])] for event in events])
            batches = [[posting((events * 2)[at : at + BATCH])] for at in range(0, len(events), 50)]
            found["batches"] = load(client, folder, batches, BATCH)
    return found


def swap(client: httpx.Client, path: Path) -> None:
    """Replace the model's file by a copy, and wait until that is served."""
    loads = client.get("/health").json()["models_loaded"]
    Path(shutil.copy(path, path.with_name("next"))).replace(path)
    while client.get("/health").json()["models_loaded"] == loads:
        time.sleep(0.05)


def longest_wait(client: httpx.Client, paths: list[str], during: Callable[[], Any]) -> float:
    def ask() -> float:
        waits = []
        while not done.is_set():
            seconds, response = harness.timed(client.get, paths[len(waits) % len(paths)])
            waits.append(seconds)
            response.raise_for_status()
        return max(waits)

    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            during()
        finally:
            done.set()
    return asking.result()


def long_life() -> Record:
    """1,000 changes to items, a tenth of them whole descriptions, and 50 swaps, with lists between."""

    def memory() -> int:
        for user in users:
            client.get(listing(user)).raise_for_status()
        time.sleep(2)  # A replaced model's memory is given back within a second.
        return int(process.memory_info().rss)

    with model_file("ML-1M") as path, server("-m", "fuzzrec", "serve", path) as (client, process):
        data = fuzzrec.load(path).data
        users, items = data.users.texts.head(300).to_list(), data.items.texts.to_list()
        start, times = memory(), {"PUT": [], "PATCH": []}
        for change in range(1000):
            method = "PATCH" if change % 10 else "PUT"
            body = {"year": 1900 + change % 100} | ({} if change % 10 else {"genres": ["Horror"]})
            began = time.perf_counter()
            client.request(method, f"/items/{items[change]}", json=body).raise_for_status()
            client.get(listing(users[change % len(users)])).raise_for_status()
            times[method].append(time.perf_counter() - began)
            if change % 20 == 19:
                swap(client, path)
        return {"start": start, "end": memory()} | {
            name: float(np.median(each)) for name, each in times.items()
        }


def large_store() -> Record:
    """Simulated events, none of which the model includes: a hundred for each of 100,000 users."""
    with model_file("ML-1M") as path:
        items, random = fuzzrec.load(path).data.items.texts, np.random.default_rng(0)
        with closing(Store(path.with_name("model.feedback.db"))) as store:
            for _ in range(STORED // 200_000):
                users = random.integers(1, STORED // 100, 200_000).astype(str).tolist()
                chosen, now = items.gather(random.integers(len(items), size=len(users))), time.time()
                store.append(
                    [(None, Event(*pair, rating=4, time=now)) for pair in zip(users, chosen, strict=True)]
                )
        began = time.perf_counter()
        with server("-m", "fuzzrec", "serve", path) as (client, process):
            client.get(listing("1")).raise_for_status()
            ready, paths = time.perf_counter() - began, [listing(user) for user in users]
            wait = longest_wait(client, paths, lambda: [swap(client, path) for _ in range(5)])
            return {"ready": ready, "wait": wait, "resident": process.memory_info().rss}


def report(results: Results) -> None:
    lines = []
    for name in DATA:
        found = results.get(name)
        for run, label in RUNS.items() if "constant" in found else ():
            rate, p99 = found[run]["rate"], found[run]["p99_ms"]
            share = rate / found["constant"]["rate"]
            goal = {
                "pairs": f"a sixth: {verdict(share >= 1 / 6)}; under 20 ms: {verdict(p99 < 20)}",
                "batches": f"10,000: {verdict(rate >= 10_000)}",
            }
            shown = "" if run == "batches" else f"{share:.0%}"
            lines.append([name, label, f"{rate:,.0f}", shown, duration(p99 / 1000), goal.get(run, "")])
    print(table(["Data", "16 connections", "A second", "Share", "p99", "Target"], lines))
    lines = []
    if "end" in (found := results.get("long life")):
        growth = found["end"] / found["start"] - 1
        memory = f"{size(found['start'])} to {size(found['end'])}"
        lines.append(
            ["Memory over 1,000 item changes and 50 swaps", memory, f"20%: {verdict(growth <= 0.2)}"]
        )
        lines += [
            [f"`{name} /items/{{id}}`, and the next list", duration(found[name]), ""]
            for name in ("PATCH", "PUT")
        ]
    if "ready" in (found := results.get("large store")):
        ready, wait = found["ready"], found["wait"]
        lines.append(
            ["Ready, with 10 million stored events", duration(ready), f"10 s: {verdict(ready <= 10)}"]
        )
        lines.append(
            ["The longest wait during five swaps there", duration(wait), f"0.5 s: {verdict(wait < 0.5)}"]
        )
        lines.append(["Memory then", size(found["resident"]), ""])
    print("\n" + table(["ML-1M", "Measured", "Target"], lines), results.footer())


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    results = Results("service", options.redo)
    jobs = [(name, "service.rates", {"name": name}) for name in DATA]
    jobs += [("long life", "service.long_life", {}), ("large store", "service.large_store", {})]
    for key, function, arguments in jobs:
        if not options.show and named(key, options.rows) and results.due(key):
            results.add(key, harness.call(function, arguments, options.threads))
    report(results)


if __name__ == "__main__":
    main()
