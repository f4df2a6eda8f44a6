"""Real servers on 127.0.0.1, on a thread or as the command, and a real browser."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx
import uvicorn

from fuzzrec.service.app import create_app
from fuzzrec.service.live import Live
from fuzzrec.service.server import UVICORN
from fuzzrec.service.store import Store


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def kill_amid(process, write, writers, enough):
    """`kill -9` a server once its concurrent writers have done `enough`."""
    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write) for _ in range(writers)]
        try:
            eventually(enough)
        finally:
            process.kill()
        for writer in running:
            writer.result()


def connect(url):
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60)


def ids(response):
    assert response.status_code == 200, response.text
    return [row["item"] for row in response.json()["items"]]


def ratings_of(client, user):
    return {row["item"]: row["rating"] for row in client.get(f"/users/{user}/ratings").json()["items"]}


@contextmanager
def serving(source, store, key=None):
    """A client of a service that runs on a thread."""
    with closing(Store(store)) as opened, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(Live(source, opened), key), **UVICORN))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()
        try:
            with connect(url) as client:
                eventually(lambda: server.started)
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command(*arguments, cwd=None):
    """`fuzzrec serve` as a process, and a client of it."""
    program = [sys.executable, "-c", "import sys, fuzzrec.cli; sys.exit(fuzzrec.cli.main())"]
    process = subprocess.Popen(
        [*program, "serve", "--port", "0", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"FUZZREC_API_KEY": ""},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    said = []
    reader = threading.Thread(target=lambda: said.extend(process.stderr))
    reader.start()

    def address():
        assert reader.is_alive(), said
        return re.search(r"http://\S+", "".join(said))

    def ready():
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    try:
        with connect(eventually(address)[0]) as client:
            eventually(ready)
            yield process, client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        reader.join()
        process.stderr.close()
