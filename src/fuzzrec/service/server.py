"""Runs the application under Uvicorn, in this process or in several."""

import json
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from fuzzrec.compute import planned_memory
from fuzzrec.errors import FuzzrecError
from fuzzrec.memory import use_one_heap
from fuzzrec.models.base import Model
from fuzzrec.scratch import Scratch
from fuzzrec.service.access import is_loopback
from fuzzrec.service.app import create_app
from fuzzrec.service.live import Live
from fuzzrec.service.refit import Schedule, refitting
from fuzzrec.service.store import Store

KEY_VARIABLE = "FUZZREC_API_KEY"
_WORKER_VARIABLE = "FUZZREC_WORKER"
_PING_SECONDS = 20
"""How long a busy worker may take to answer Uvicorn. One that dies in mid-ping is not replaced sooner."""

UVICORN: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "ws": "none",
    "timeout_graceful_shutdown": 10,
}


def api_key() -> str | None:
    return os.environ.get(KEY_VARIABLE, "").strip() or None


def check_address(host: str, port: int) -> int:
    """Refuse an unsafe or unusable address before any long work. Returns the port, a free one for 0."""
    if not (is_loopback(host) or api_key()):
        raise FuzzrecError(f"Other machines can reach {host!r}, so set an API key in {KEY_VARIABLE} first.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        message = f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        raise FuzzrecError(message) from None


def serve(
    source: Model | Path,
    store: str,
    host: str,
    port: int,
    workers: int,
    tell: Callable[[str], None],
    schedule: Schedule | None = None,
) -> None:
    """Answer requests until interrupted. A model given as a file is replaced when the file is."""
    use_one_heap()
    # The number of workers is always given, or Uvicorn would take it from WEB_CONCURRENCY.
    options: dict[str, Any] = UVICORN | {"host": host, "port": port, "workers": workers}
    memory = max(planned_memory() / workers, 1e6)
    # Uvicorn ends by raising the signal that stopped it, which would leave scratch folders behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    def start(opened: Store, spare: Path | None = None) -> Live:
        live = Live(source, opened, spare, memory)
        tell(f"Feedback is kept in {opened.name}.")
        tell(f"Serving {live.snapshot.model.name} at http://{f'[{host}]' if ':' in host else host}:{port}/")
        return live

    with ExitStack() as stack:
        shared = isinstance(source, Path)
        if workers > 1 or (schedule and not shared):
            stack.callback((scratch := Scratch.new()).remove)
            folder = str(scratch.path)
            if isinstance(source, Model):
                source.save(path := Path(folder, "model.fuzzrec"))
                os.utime(path, (schedule.began, schedule.began) if schedule else None)
                source = path
        if workers == 1:
            app: ASGIApp | str = _app(start(stack.enter_context(closing(Store(store)))))
        else:
            spare = Path(folder, "spare.fuzzrec")
            # Whatever would stop a worker stops here instead, once, and the kernels are compiled once.
            with closing(Store(store)) as opened:
                start(opened, spare)
            os.environ[_WORKER_VARIABLE] = json.dumps([str(source), store, str(spare), memory])
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            app = f"{__name__}:worker"
            options |= {"factory": True, "timeout_worker_healthcheck": _PING_SECONDS}
        if schedule and isinstance(source, Path):
            stack.enter_context(refitting(schedule, source, store, shared, tell))
        uvicorn.run(app, **options)


def worker() -> ASGIApp:
    use_one_heap()
    path, store, spare, memory = json.loads(os.environ[_WORKER_VARIABLE])
    threading.Thread(target=_stop_with_parent, args=[Path(spare).parent], daemon=True).start()
    return _app(Live(Path(path), Store(store), Path(spare), memory))


def _stop_with_parent(folder: Path) -> None:
    """A parent that is killed can neither stop its workers nor remove its copy of the ratings."""
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGTERM)


def _app(live: Live) -> ASGIApp:
    log = logging.getLogger("fuzzrec")
    log.handlers, log.level, log.propagate = [logging.StreamHandler()], logging.INFO, False
    return create_app(live, api_key())
