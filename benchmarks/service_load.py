"""The service's top 10, with reasons, beside a FastAPI route that returns a constant.

    FUZZREC_TEST_DATA=folder python benchmarks/service_load.py [MODEL]

Without MODEL it fits the default model on MovieLens 1M. Each server is one Uvicorn worker with the
same settings, loaded by wrk over 16 connections. The service keeps lists, so it is measured three ways:

- uncached: every list is computed during its request, as after a new rating. It asks for 11 items, which
  no worker makes ahead, from a server that has only just started;
- first visit: users not yet answered, after the server has had IDLE seconds to make lists ahead;
- returning: the same users again.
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

from fuzzrec.service.shelf import LISTS_KEPT

import fuzzrec

CONNECTIONS = 16
IDLE = 10

CONSTANT = """
import sys, fastapi, uvicorn
from fuzzrec.service.server import UVICORN

app = fastapi.FastAPI()

@app.get("/constant")
async def constant():
    return {"items": []}

uvicorn.run(app, port=int(sys.argv[-1]), **UVICORN)
"""
SERVICE = "import sys, fuzzrec.cli; sys.exit(fuzzrec.cli.main())"

# Asks for each path in turn. With a limit it stops there and interrupts wrk, which would otherwise
# wait out its time; so the script keeps its own clock.
LOAD = """
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int, long *); int getpid(); int kill(int, int);")
local function now()
  local time = ffi.new("long[2]")
  ffi.C.clock_gettime(0, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end
local requests, sent, worker = {}, 0, nil
function setup(thread) worker = thread end
function init(args)
  for path in io.lines(args[1]) do requests[#requests + 1] = wrk.format("GET", path) end
  limit, answered, began = tonumber(args[2]), 0, now()
end
function request() sent = sent + 1; return requests[sent % #requests + 1] end
function response()
  answered, ended = answered + 1, now()
  if answered == limit then wrk.thread:stop(); ffi.C.kill(ffi.C.getpid(), 2) end
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}',
    worker:get("answered") / (worker:get("ended") - worker:get("began")),
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@contextmanager
def server(*arguments: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-c", *arguments, "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"FUZZREC_API_KEY": ""}) as process:
        try:
            while not listening(port):
                if process.poll() is not None:
                    raise RuntimeError("The server did not start.")
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(folder: Path, port: int, paths: list[str], seconds: float, limit: int = 0) -> dict[str, float]:
    (folder / "load.lua").write_text(LOAD)
    (folder / "paths").write_text("\n".join(paths))
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{max(round(seconds), 1)}s", "-s", "load.lua"]
    command = ["wrk", *options, f"http://127.0.0.1:{port}", "--", "paths", str(limit)]
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    if result.pop("errors"):
        raise RuntimeError(f"Some requests failed:\n{output}")
    return result


def measure(model_path: Path, seconds: float = 10) -> dict[str, float]:
    """Requests a second and p99. Bare names are for returning users; the others have a prefix."""
    users = fuzzrec.load(model_path).data.users.texts.shuffle(seed=0).head(LISTS_KEPT)
    paths = [f"/users/{quote(user, safe='')}/recommendations?n=10" for user in users]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with server(CONSTANT) as port:
            constant = load(folder, port, ["/constant"], seconds)
        service = SERVICE, "serve", str(model_path), "--store", str(folder / "store.db")
        with server(*service) as port:
            longer = [path.replace("?n=10", "?n=11") for path in paths]
            uncached = load(folder, port, longer, 600, limit=len(paths))
        with server(*service) as port:
            time.sleep(IDLE)
            first = load(folder, port, paths, 600, limit=len(paths))
            again = load(folder, port, paths, seconds)
    others = {"uncached": uncached, "first": first, "constant": constant}
    return again | {f"{run}_{name}": value for run in others for name, value in others[run].items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(sys.argv[1]) if sys.argv[1:] else Path(folder, "ml-1m.fuzzrec")
        if not sys.argv[1:]:
            fuzzrec.Hybrid().fit(Path(os.environ["FUZZREC_TEST_DATA"], "ml-1m.zip")).save(path)
        found = measure(path)
    print("| Route | Requests a second | Share of the constant's | p99, ms |\n|---|---|---|---|")
    for label, run in {
        "Constant": "constant_",
        "Top 11, uncached": "uncached_",
        "Top 10, first visit": "first_",
        "Top 10, returning": "",
    }.items():
        rate = found[f"{run}rate"]
        print(
            f"| {label} | {rate:,.0f} | {rate / found['constant_rate']:.0%} | {found[f'{run}p99_ms']:.1f} |"
        )


if __name__ == "__main__":
    main()
