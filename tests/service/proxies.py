"""A real nginx and a real PgBouncer on 127.0.0.1, from the binaries that the system has."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.postgres import free_port
from tests.service.harness import connect, eventually


@contextmanager
def nginx(location):
    """A client of an nginx whose one site has this `location` block."""
    port = free_port()
    temporary = " ".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }} }}
    """
    with (
        _running("nginx", ["-e", "stderr", "-p", ".", "-c"], settings, port),
        connect(f"http://127.0.0.1:{port}") as client,
    ):
        yield client


@contextmanager
def pgbouncer(postgres, connections):
    """The URL of a pool that lends its connections out for one transaction at a time."""
    port = free_port()
    settings = [
        "[databases]",
        f"postgres = host=127.0.0.1 port={postgres.port} user=postgres",
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        f"listen_port = {port}",
        "unix_socket_dir =",
        "auth_type = any",
        "pool_mode = transaction",
        f"default_pool_size = {connections}",
    ]
    with _running("pgbouncer", ["-q"], "\n".join(settings), port, postgres.owner):
        yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def _running(name, arguments, settings, port, user=None):
    if not (program := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        pytest.skip(f"{name} is not installed (on Debian: apt-get install {name})")

    def listening():
        assert process.poll() is None, f"{name} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory(prefix=f"fuzzrec-{name}-") as folder:
        if user:
            shutil.chown(folder, user)
        (file := Path(folder, "settings")).write_text(settings)
        with subprocess.Popen([program, *arguments, file], cwd=folder, user=user) as process:
            try:
                eventually(listening)
                yield
            finally:
                process.kill()
