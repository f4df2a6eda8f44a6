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


WAYS_IN = {
    "read": lambda model: fuzzrec.read(),
    "load": lambda model: fuzzrec.load("model.fuzzrec"),
    "fit": lambda model: fuzzrec.Hybrid().fit(model.data),
    "recommend": lambda model: model.recommend(1),
    "recommend_all": lambda model: model.recommend_all(),
    "similar": lambda model: model.similar(1),
    "explain": lambda model: model.explain(1, 1),
    "predict": lambda model: model.predict([(1, 1)]),
    "predict for a visitor": lambda model: model.predict([1], ratings={2: 4}),
    "save": lambda model: model.save("copy.fuzzrec"),
    "summary": lambda model: model.data.summary(),
    "split": lambda model: list(fuzzrec.split(model.data)),
    "evaluate": lambda model: fuzzrec.evaluate(model.data, "popular"),
    "tune": lambda model: fuzzrec.tune(model.data, "fprs"),
    "reproduce": lambda model: fuzzrec.reproduce("content", model.data),
}


def enter(way, model):
    WAYS_IN[way](model)


@pytest.mark.parametrize("way", WAYS_IN)
def test_every_way_in_says_to_use_spawn(model, way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.fuzzrec")
    with pytest.raises(fuzzrec.FuzzrecError, match="spawn"):
        in_a_forked_pool(enter, way, model)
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
