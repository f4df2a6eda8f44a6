import inspect
import json
import re
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest

import fuzzrec
from fuzzrec.cli.options import DataOptions
from fuzzrec.service.feedback import Fact
from fuzzrec.service.store import Store


def test_every_keyword_of_read_has_an_option():
    assert {field.name for field in fields(DataOptions)} == set(
        inspect.signature(fuzzrec.read).parameters
    ) - {"source"}


def test_a_saved_model_answers_as_one_fitted_on_the_spot(run, shop):
    options = *shop, "--model", "user-neighbors", "--set", "k=3", "--set", "Min-Overlap=2", "--scale", "0:10"
    assert run("fit", *options, "-o", "shop.model").status == 0
    model = fuzzrec.load("shop.model")
    assert (model.k, model.min_overlap, model.data.scale) == (3, 2, fuzzrec.Scale(0, 10))
    asked = "--all", "--format", "json"
    assert run("recommend", "shop.model", *asked).rows == run("recommend", *options, *asked).rows


def test_a_refit_in_place_keeps_the_data_and_the_other_settings(run, shop):
    run("fit", *shop, "--model", "fprs", "--set", "k=3", "-o", "m.fuzzrec")
    before = fuzzrec.load("m.fuzzrec")
    assert run("fit", "m.fuzzrec", "--set", "min_overlap=2", "-o", "m.fuzzrec").status == 0
    after = fuzzrec.load("m.fuzzrec")
    assert (after.name, after.settings) == ("fprs", before.settings | {"min_overlap": 2})
    assert after.data.frame().equals(before.data.frame())


def test_a_model_option_refits_a_saved_model_and_leaves_its_file(run, films):
    before = films.read_bytes()
    ran = run("recommend", films, "--user", 1, "--model", "ftm", "--format", "json")
    assert {row["source"] for row in ran.rows} == {"ftm"}
    assert "anew" in ran.err
    assert films.read_bytes() == before


@pytest.mark.parametrize("command", [["recommend", "--all"], ["fit", "-o", "m"], ["inspect"]])
@pytest.mark.parametrize(
    "option",
    ["items", "tags", "scale", "attribute", "column", "event", "unrated", "dates", "encoding", "query"],
)
def test_a_data_option_is_refused_with_a_saved_model(run, films, command, option):
    assert f"--{option} cannot apply" in run(*command, films, f"--{option}", "x").error


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "-o", "ratings.csv"],
        ["fit", "-o", "./items.csv"],
        ["fit", "--store", "other.csv", "-o", "other.csv"],
        ["recommend", "--all", "-o", "link.csv"],
        ["recommend", "--all", "--among", "other.csv", "-o", "other.csv"],
        ["similar", "--item", "a", "--exclude", "other.csv", "-o", "other.csv"],
        ["explain", "--user", "u1", "--item", "a", "-o", "items.csv"],
        ["predict", "other.csv", "-o", "other.csv"],
        ["inspect", "--format", "json", "-o", "ratings.csv"],
    ],
)
def test_output_never_replaces_an_input(run, shop, arguments):
    Path("other.csv").write_text("user,item\nu1,a\n")
    Path("link.csv").symlink_to("ratings.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would replace the input" in run(arguments[0], *shop, *arguments[1:]).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_run_that_fails_midway_leaves_the_old_file(run, films, monkeypatch):
    def failing(self, **_):
        yield self.recommend(1)
        raise MemoryError

    monkeypatch.setattr(fuzzrec.Model, "recommend_batches", failing)
    Path("all.csv").write_text("old")
    assert "memory" in run("recommend", films, "--all", "-o", "all.csv").error
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"all.csv": "old"}


def test_rows_left_out_are_noted_in_one_line(run):
    Path("r.csv").write_text("u,i,r\n1,a,4\n1,b,\n2,a,n/a\n2,b,5\n")
    ran = run("recommend", "r.csv", "--user", 1, "--model", "popular", "--format", "json")
    assert ran.items == ["b"]
    assert [line for line in ran.err.splitlines() if "Left out" in line and "2 rows" in line]


def test_inspect_prints_the_librarys_summary(run, shop):
    summary = fuzzrec.read("ratings.csv", "items.csv").summary()
    assert run("inspect", *shop) == (0, f"{summary}\n", "")
    run("inspect", *shop, "-o", "summary.json")
    assert json.loads(Path("summary.json").read_text()) == json.loads(json.dumps(summary.to_dict()))


def test_inspect_shows_a_saved_models_settings(run, films):
    assert "Model: item-neighbors" in run("inspect", films).out
    assert run("inspect", films, "--format", "json").rows["settings"]["k"] == fuzzrec.load(films).k


def test_a_refit_folds_in_stored_feedback(run, shop):
    run("fit", *shop, "--model", "popular", "-o", "m.fuzzrec")
    with closing(Store("s.db")) as store:
        store.write([Fact("rating", "newcomer", "007", 4)])
    assert run("fit", "m.fuzzrec", "--store", "s.db", "-o", "m.fuzzrec").status == 0
    model = fuzzrec.load("m.fuzzrec")
    assert model.name == "popular"
    assert model.data.frame().filter(user="newcomer").select("item", "rating").rows() == [("007", 4)]
    assert "no store" in run("fit", "m.fuzzrec", "--store", "typo.db", "-o", "m.fuzzrec").error


@pytest.fixture
def served(run, shop):
    """m.fuzzrec, whose store has forgotten the user u1."""
    run("fit", *shop, "--model", "popular", "-o", "m.fuzzrec")
    with closing(Store("m.feedback.db")) as store:
        store.claim(fuzzrec.load("m.fuzzrec").data)
        store.write([Fact("forgotten", "u1")])


@pytest.mark.usefixtures("served")
@pytest.mark.parametrize(
    ("source", "output"),
    [("ratings.csv", "m.fuzzrec"), ("m.fuzzrec", "m.fuzzrec"), ("m.fuzzrec", "next.fuzzrec")],
)
def test_the_store_beside_a_model_counts_unless_the_user_says_otherwise(run, source, output):
    command = "fit", source, "--model", "popular", "-o", output
    assert run(*command, "--store", "none").status == 0
    assert "u1" in fuzzrec.load(output).data.users.values
    assert run(*command).err.count("m.feedback.db") == 1
    assert "u1" not in fuzzrec.load(output).data.users.values


def test_a_cut_export_is_blamed_rather_than_the_store(run):
    lines = ["user,item\n", *(f"u{user},i{(user + step) % 30}\n" for user in range(200) for step in range(5))]
    Path("orders.csv").write_text("".join(lines))
    command = "fit", "orders.csv", "--model", "popular", "-o", "m.fuzzrec"
    run(*command)
    with closing(Store("m.feedback.db")) as store:
        store.claim(fuzzrec.load("m.fuzzrec").data)
    Path("orders.csv").write_text("".join(lines[:30]))
    error = run(*command).error
    assert "m.fuzzrec stays as it is" in error
    assert "--store" not in error
    assert "another data set" in run(*command, "--force").error


@pytest.mark.usefixtures("served")
def test_a_store_beside_the_model_that_cannot_be_used_stops_the_fit(run, monkeypatch):
    before = Path("m.fuzzrec").read_bytes()
    assert re.search("--store none.*another data set", run("fit", "-o", "m.fuzzrec", "--force").error)
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    for module in ("store", "folding"):
        monkeypatch.delitem(sys.modules, f"fuzzrec.service.{module}")
    assert re.search("--store none.*'serve' extra", run("fit", "m.fuzzrec", "-o", "m.fuzzrec").error)
    assert Path("m.fuzzrec").read_bytes() == before
    assert run("fit", "m.fuzzrec", "-o", "m.fuzzrec", "--store", "none").status == 0
