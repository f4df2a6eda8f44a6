"""A throwaway PostgreSQL server on 127.0.0.1, from the binaries that the system has."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    """A test may `stop` it, and must `start` it again."""

    def __init__(self, binaries, folder):
        self.binaries, self.folder = binaries, folder
        # PostgreSQL refuses to run as root.
        self.owner = "postgres" if os.geteuid() == 0 else None
        if self.owner:
            shutil.chown(folder, self.owner)
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._run(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def start(self):
        if not self._is_running():
            options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
            self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        if self._is_running():
            self._run("pg_ctl", "stop", "--wait", "-m", mode)

    def _is_running(self):
        return (self.folder / "data" / "postmaster.pid").exists()

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self.owner, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres():
    """The running server."""
    pg_ctl = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not pg_ctl:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    # pytest's own temporary folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="fuzzrec-postgres-") as folder:
        server = Postgres(Path(pg_ctl).resolve().parent, Path(folder))
        server.start()
        yield server
        server.stop("immediate")


@pytest.fixture(scope="session")
def postgres_url(postgres):
    return postgres.url
