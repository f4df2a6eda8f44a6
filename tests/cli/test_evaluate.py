import json
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest

import fuzzrec
from fuzzrec.cli import main
from fuzzrec.evaluation import comparison
from fuzzrec.evaluation.studies import collaborative, content
from fuzzrec.io.sample import tables


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ratings, films = tables()
    ratings.filter(pl.col("user") <= 60).write_csv("my ratings.csv")
    films.write_csv("films.csv")

    def run(command, status=0):
        assert main(shlex.split(command.replace("DATA", "'my ratings.csv' --items films.csv"))) == status
        return capsys.readouterr()

    return run


def test_settings_go_to_the_models_that_have_them(run):
    shown = run('evaluate DATA --model ftm,cbrs --model "fprs k=5" --set k=9 --format json').out
    assert [row["model"] for row in json.loads(shown)] == [
        "ftm",
        "cbrs k=9",
        "fprs k=5",
        "popular",
        "trending",
    ]


def test_a_report_folder(run):
    shown = run("evaluate DATA --model ftm -o out/deep --per-user users.parquet --seed 3")
    assert "seed 3" in shown.out
    assert "report.html" in shown.err
    names = {"report.html", "results.csv", "differences.csv", "per_user.csv", "metrics.svg", "run.json"}
    assert {path.name for path in Path("out/deep").iterdir()} == names
    assert len(pl.read_parquet("users.parquet")) == len(pl.read_csv("out/deep/per_user.csv")) > 100


def test_saved_folds_serve_another_program(run):
    [ours, *_] = json.loads(run("evaluate DATA --model fprs --save-folds folds --format json").out)
    run("predict folds/train-1.csv folds/test-1.csv --items films.csv --model fprs -o theirs.csv")
    run("recommend folds/train-1.csv --all --items films.csv --model fprs -o lists.csv")
    command = "evaluate folds/train-1.csv --test folds/test-1.csv --items films.csv --format json"
    [*_, theirs] = json.loads(run(f"{command} --predictions theirs.csv --lists theirs=lists.csv").out)
    assert (theirs["model"], theirs["rmse"], theirs["ndcg"]) == pytest.approx(
        ("theirs", ours["rmse"], ours["ndcg"])
    )


def test_carts(run):
    lines = [f"{basket},{basket % 3 * 4 + part},{basket}" for basket in range(40) for part in range(4)]
    Path("orders.csv").write_text("\n".join(["user,item,basket", *lines]))
    shown = run("evaluate orders.csv --model item-neighbors --split baskets --only carts --format json").out
    assert json.loads(shown)[0]["ndcg"] == 1


def test_a_saved_model_is_evaluated_with_its_settings(run):
    run("fit DATA --model fprs --set k=6 -o model.fuzzrec")
    assert "fprs k=6" in run("evaluate model.fuzzrec").out


def test_inspect_shows_the_settings_that_a_model_chose(run):
    run("fit DATA --set novelty=0 -o model.fuzzrec")
    ridge = fuzzrec.load("model.fuzzrec").recipe.ridge
    shown = json.loads(run("inspect model.fuzzrec --format json").out)
    assert shown["settings"]["ridge"] == ridge
    assert shown["chosen"] == ["ridge", "sharpness", "half_life", "links"]
    assert f"ridge {ridge:g} (chosen)" in " ".join(run("inspect model.fuzzrec").out.split())


def test_only_a_report_needs_the_extra_and_it_is_missed_early(run, monkeypatch):
    for name in ("matplotlib", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "nDCG" in run("evaluate DATA --model ftm").out
    assert "<table>" in fuzzrec.evaluate("my ratings.csv", "popular")._repr_html_()
    monkeypatch.delattr(comparison, "evaluate")
    assert "'report' extra" in run("evaluate DATA -o out", 1).err
    assert not Path("out").exists()


def test_the_command_that_tune_prints_fits_the_winner(run):
    shown = run("tune DATA --scale 1:5 --model fprs --set k=1 --try k=2,30 --metric coverage").out
    [command] = [line for line in shown.splitlines() if line.startswith("fuzzrec fit")]
    run(command.removeprefix("fuzzrec "))
    model = fuzzrec.load("tuned.fuzzrec")
    assert model.k == 30
    assert (model.name, model.data.declared_scale) == ("fprs", fuzzrec.Scale(1, 5))
    assert model.data.catalog.attributes


@pytest.mark.parametrize("study", ["content", "collaborative"])
def test_a_study_writes_its_folder(run, monkeypatch, study):
    monkeypatch.setattr(content, "RUNS", 1)
    monkeypatch.setattr(collaborative, "GENERATIONS", 0)
    shown = run(f"reproduce {study} DATA --attribute genres:set -o out")
    assert ("unranked" in shown.err) == (study == "content")
    verdicts = pl.read_csv("out/claims.csv")["verdict"]
    assert verdicts.is_in(["held", "not held", "unclear"]).sum() == {"content": 6, "collaborative": 14}[study]
    assert len(pl.read_csv("out/results.csv")) == {"content": 1152, "collaborative": 100}[study]
    assert "http" not in Path("out/report.html").read_text("utf-8").replace("http-equiv", "")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate results.csv -o .", "would replace the input"),
        ("evaluate DATA --per-user films.csv", "would replace the input"),
        ("evaluate train-1.csv --save-folds .", "would replace the input"),
        ("evaluate DATA -o films.csv/out", "not a folder"),
        ("evaluate DATA --model ftm --set alpah=2", "Did you mean 'alpha'"),
        ("evaluate DATA --lists missing.csv", "missing.csv"),
        ("evaluate DATA --split kfolds", "Did you mean 'k-fold'"),
        ("tune DATA --model fprs --try k=", "nothing to try"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(run, command, message):
    for name in ("results.csv", "train-1.csv"):
        Path(name).write_bytes(Path("my ratings.csv").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    [line] = run(command, 1).err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
