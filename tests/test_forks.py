"""A forked child works, or says at once to use spawn. It never waits forever."""

import multiprocessing
import subprocess
import sys

import pytest

import fuzzrec

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_a_forked_pool(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(30)


@pytest.fixture(scope="module")
def model():
    return fuzzrec.Popular().fit(fuzzrec.read())


def test_reading_says_to_use_spawn(model):
    with pytest.raises(fuzzrec.FuzzrecError, match="spawn"):
        in_a_forked_pool(fuzzrec.read)
    assert len(model.recommend(1)) == 10


def test_a_child_that_was_forked_before_any_work_works():
    code = """
import multiprocessing, fuzzrec
from fuzzrec import read
def count(): return len(read([(1, 7, 4), (2, 7, 5)]))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(count).get(60))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2\n"
