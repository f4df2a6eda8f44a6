"""What only a real process shows."""

import os
import signal
import subprocess
import sys
import time

import pytest

import fuzzrec

PROGRAM = [sys.executable, "-m", "fuzzrec"]


def script(text, *arguments, **options):
    command = [
        sys.executable,
        "-c",
        f"import sys; from fuzzrec.cli import main\n{text}",
        *map(str, arguments),
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_version():
    assert subprocess.check_output([*PROGRAM, "--version"], text=True) == f"fuzzrec {fuzzrec.__version__}\n"


@pytest.mark.parametrize("arguments", [[], ["recommend", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    ran = script("main(); sys.exit(sorted({'numba', 'numpy', 'polars'} & set(sys.modules)) or 0)", *arguments)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "Usage: fuzzrec" in ran.stdout


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_reach_polars_and_blas(films, threads):
    report = (
        "import polars, threadpoolctl\n"
        "print(polars.thread_pool_size(), max(p['num_threads'] for p in threadpoolctl.threadpool_info()))"
    )
    ran = script(f"main(); {report}", "similar", films, "--item", "Alien", "--threads", threads)
    polars, blas = map(int, ran.stdout.splitlines()[-1].split())
    assert polars == threads
    assert blas <= threads


def test_ratings_on_standard_input_and_a_terminal_that_lacks_a_letter():
    ratings = "u,i,r\n1,a,4\n2,a,5\n2,é,5\n".encode()
    command = [*PROGRAM, "recommend", "-", "--user", "1", "--model", "popular"]
    shown = subprocess.check_output(command, input=ratings, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert shown.splitlines()[1].split()[:2] == [b"1", b"?"]


@pytest.mark.parametrize(("format", "unbuffered"), [("table", ""), ("csv", ""), ("csv", "1")])
def test_a_closed_pipe_ends_it_quietly(films, format, unbuffered):
    command = [*PROGRAM, "recommend", films, "--all", "--format", format]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout.readline().startswith(b"user")
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 141


STUCK = {
    "writing": "def stuck(self, **_):\n yield self.recommend(1); ready(); time.sleep(100)",
    # One call that never returns to Python, as in a large solve.
    "in one long call": "def stuck(self, **_):\n ready(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**30)",
}


@pytest.mark.parametrize(
    ("where", "number"),
    [("writing", signal.SIGINT), ("writing", signal.SIGTERM), ("in one long call", signal.SIGINT)],
)
def test_a_signal_ends_it_and_leaves_no_file(films, tmp_path, where, number):
    lines = [
        "import hashlib, signal, time, fuzzrec, fuzzrec.cli",
        "signal.signal(signal.SIGINT, signal.default_int_handler)",
        "def ready(): print(flush=True)",
        STUCK[where],
        "fuzzrec.Model.recommend_batches = stuck",
        "fuzzrec.cli.main()",
    ]
    command = [
        sys.executable,
        "-c",
        "\n".join(lines),
        "recommend",
        films,
        "--all",
        "-o",
        tmp_path / "all.csv",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(number)
            assert process.wait(20) == 128 + number
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_only_stable_parts_of_polars_are_used(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating,note\n\nann,a,4,\nbob,a,5,x\nbob,b,3,\n")
    (tmp_path / "items.jsonl").write_text('{"id": "a", "genres": ["X"]}\n{"id": "b", "genres": ["X", "Y"]}')
    code = """
import warnings, fuzzrec, polars
warnings.simplefilter("error", polars.exceptions.UnstableWarning)
for form in "parquet", "ipc", "json", "excel":
    getattr(fuzzrec.read("ratings.csv").frame(), f"write_{form}")("copy.dat")
    assert len(fuzzrec.read("copy.dat")) == 3
sys.exit(main("recommend ratings.csv --items items.jsonl --all --reasons -o out.parquet".split()))
"""
    ran = script(code, cwd=tmp_path, env=os.environ | {"POLARS_WARN_UNSTABLE": "1"})
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_empty_files_in_numbas_cache_are_compiled_again(tmp_path, pattern):
    (tmp_path / "doubling.py").write_text(
        "from fuzzrec.kernels.jit import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    code = "from doubling import twice; print(twice(4), len(twice.stats.cache_hits))"
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    assert script(code, **options).stdout == "8 0\n"
    [cached] = tmp_path.rglob(pattern)
    cached.write_bytes(b"")
    assert [script(code, **options).stdout for _ in range(2)] == ["8 0\n", "8 1\n"]


def test_the_thread_count_is_that_of_polars_which_heeds_a_containers_limit():
    code = "from fuzzrec.compute import thread_count; print(thread_count())"
    assert script(code, env=os.environ | {"POLARS_MAX_THREADS": "37"}).stdout == "37\n"
