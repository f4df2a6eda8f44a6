import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec.evaluation.splits import METHODS

FIGURES = pl.exclude("model", "^.*_seconds$")


@pytest.mark.parametrize("method", METHODS)
def test_the_baseline_and_the_times_are_always_there(data, method):
    report = fuzzrec.evaluate(data, ["content", "user-neighbors k=9"], split=method, seed=2)
    assert report.results["model"].to_list() == ["content", "user-neighbors k=9", "popular"]
    assert not any(report.results.null_count().row(0))
    assert (report.results["predict_seconds"] > 0).all()
    assert report.record["seed"] == 2
    assert report.record["models"]["user-neighbors k=9"]["k"] == "9"


def test_a_real_lead_and_a_tie_are_told_apart(data):
    report = fuzzrec.evaluate(data, {"one": "content", "twin": "content"}, split="k-fold:3")
    real = {
        (a, b): real
        for a, b, real in report.differences.filter(metric="rmse")["model", "against", "real"].rows()
    }
    assert real == {("one", "twin"): False, ("one", "popular"): True, ("twin", "popular"): True}
    assert "over twin could be chance" in str(report)
    assert "its lead is real" in str(fuzzrec.evaluate(data, "content", only="ratings"))


def test_test_ratings_reach_no_model(data):
    """Wild test ratings would move a mean, the scale or a self-chosen setting, and so the lists."""
    folds = fuzzrec.split(data)
    rating = data.rating.copy()
    rating[(folds.fold == 0) & (rating >= 4)] = 100
    wild = replace(data, rating=rating)
    assert fuzzrec.split(wild)[0].train.scale == data.scale
    plain, moved = (fuzzrec.evaluate(each, only="lists").results for each in (data, wild))
    assert_frame_equal(plain.select(FIGURES), moved.select(FIGURES))


def test_a_given_model_is_refitted_on_a_copy(data):
    model = fuzzrec.ItemNeighbors().fit(data)
    fitted, named = (fuzzrec.evaluate(data, each).results for each in (model, "item-neighbors"))
    assert_frame_equal(fitted.select(FIGURES), named.select(FIGURES))
    assert model.data is data


@pytest.mark.parametrize("method", ["k-fold:2", "new-items"])
def test_outside_results_are_judged_as_ours_are(data, tmp_path, method):
    folds, predictions = fuzzrec.split(data, method), []
    for number, (train, test) in enumerate(folds, 1):
        model = fuzzrec.Content().fit(train)
        # Longer than needed, shuffled, and with items that are seen or not on offer.
        lists = model.recommend_all(90, allow_seen=True).sample(fraction=1, shuffle=True, seed=0)
        lists.select("user", "item", "rank").write_csv(tmp_path / f"lists-{number}.csv")
        predictions.append(model.predict(test.frame().select("user", "item")).drop("source"))
    theirs = {"lists": {"x": tmp_path / "lists-{fold}.csv"}, "predictions": {"x": pl.concat(predictions)}}
    results = fuzzrec.evaluate(folds, "content", **theirs).results.select(pl.exclude("^coverage.*$"))
    assert_frame_equal(*(results.filter(model=name).select(FIGURES) for name in ("content", "x")))


def test_missing_predictions_fall_back_and_lower_coverage(data):
    [(_, test)] = fuzzrec.split(data)
    perfect = test.frame().select("user", "item", prediction="rating").head(100)
    baseline, theirs = fuzzrec.evaluate(data, predictions={"x": perfect}).results.to_dicts()
    assert theirs["coverage"] == 100 / len(test)
    assert 0.8 * baseline["rmse"] < theirs["rmse"] < baseline["rmse"]


def test_implicit_feedback_gets_list_metrics_only(tables):
    events = tables[0].select("user", "item")
    report = fuzzrec.evaluate(events, "item-neighbors")
    assert "rmse" not in report.results
    assert report.per_user["user"].n_unique() == len(set(fuzzrec.split(events)[0].test.user))
    with pytest.raises(fuzzrec.FuzzrecError, match="implicit"):
        fuzzrec.evaluate(events, only="ratings")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "fprs 20"}, "name and any settings"),
        ({"models": "fprs kk=20"}, "Did you mean 'k'"),
        ({"n": 0}, "from 1 to 1,000"),
        ({"seed": -1}, "seed"),
        ({"only": "list"}, "Did you mean 'lists'"),
        ({"models": "popular", "only": "lists", "relevant": 9}, "high enough"),
        ({"lists": {"x": pl.DataFrame({"user": ["nobody"], "item": [1]})}}, "No user id"),
        ({"lists": {"x": pl.DataFrame({"user": [1], "item": [1]})}, "split": "k-fold"}, "each of the 5"),
    ],
)
def test_bad_requests(data, arguments, message):
    with pytest.raises(fuzzrec.FuzzrecError, match=message):
        fuzzrec.evaluate(data, **arguments)


def test_a_report_keeps_labels_as_text(data, tmp_path):
    label = "=<script>$\\x$\x1b[31m映画"
    report = fuzzrec.evaluate(data, {label: "content"})
    page = report.save(tmp_path / "new").read_text("utf-8")
    for text in (page, report._repr_html_(), (tmp_path / "new/metrics.svg").read_text("utf-8")):
        assert "&lt;script&gt;" in text
        assert "<script" not in text
    assert "\x1b" not in str(report)
    assert "\n'=<script>" in (tmp_path / "new/results.csv").read_text("utf-8")
    assert json.loads((tmp_path / "new/run.json").read_text())["version"] == fuzzrec.__version__


def test_folds_on_a_cluster_give_the_same_figures(data):
    from distributed import Client, LocalCluster

    local = fuzzrec.evaluate(data, "item-neighbors", split="k-fold:3")
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, fuzzrec.using(cluster=client):
        spread = fuzzrec.evaluate(data, "item-neighbors", split="k-fold:3")
        assert [*client.run(lambda dask_worker: dask_worker.state.executed_count).values()] == [3]
    assert_frame_equal(local.results.select(FIGURES), spread.results.select(FIGURES))


def test_another_librarys_model_is_pointed_to_its_way_in(data):
    for models in (object(), [object()], {"SVD": object()}):
        with pytest.raises(fuzzrec.FuzzrecError, match="predictions="):
            fuzzrec.evaluate(data, models)


def test_a_table_needs_a_label(data):
    with pytest.raises(fuzzrec.FuzzrecError, match="a label"):
        fuzzrec.evaluate(data, predictions=data.frame())


def test_an_interval_stays_within_its_metrics_bounds():
    train = pl.DataFrame({"user": [1, 2, 3, 4, 4], "item": [1, 1, 1, 2, 3], "rating": [5, 5, 5, 1, 3]})
    test = pl.DataFrame({"user": [1, 2, 3], "item": [2, 2, 3], "rating": 5})
    report = fuzzrec.evaluate(train, test=test, lists={"theirs": test.with_columns(item=2)}, n=1)
    assert report.results.filter(model="theirs").select("ndcg_low", "ndcg_high").row(0) == (0, 1)
    assert "0.6667 ±0.6667" in str(report)


def test_the_example_adds_a_similarity(tables, tmp_path):
    example = Path(__file__).parents[2] / "examples/new_similarity.py"
    tables[0].write_csv(tmp_path / "ratings.csv")
    shown = subprocess.check_output([sys.executable, example, tmp_path / "ratings.csv"], text=True)
    rows = [
        line.split()[-4:] for line in shown.splitlines() if line.startswith(("  weighted overlap", "  fprs"))
    ]
    assert len(rows) == 6
    assert rows[0] != rows[1]
    assert len(example.read_text().splitlines()) < 20
