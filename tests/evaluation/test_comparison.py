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


@pytest.mark.parametrize("method", [method for method in METHODS if method != "baskets"])
def test_the_baseline_and_the_times_are_always_there(data, method):
    report = fuzzrec.evaluate(data, ["content", "user-neighbors k=9"], split=method, seed=2)
    models, trending = report.results[:3], report.results[3:]
    assert models["model"].to_list() == ["content", "user-neighbors k=9", "popular"]
    assert trending["model", "rmse"].rows() == [("trending", None)] * (method == "time")
    assert not any(models.null_count().row(0))
    assert (models["predict_seconds"] > 0).all()
    assert report.record["seed"] == 2
    assert report.record["models"]["user-neighbors k=9"]["k"] == "9"


def test_a_real_lead_and_a_tie_are_told_apart(data):
    report = fuzzrec.evaluate(data, {"one": "content", "twin": "content"}, split="k-fold:3")
    real = {
        (a, b): real
        for a, b, real in report.differences.filter(metric="rmse")["model", "against", "real"].rows()
    }
    assert real == {("one", "twin"): False, ("one", "popular"): True, ("twin", "popular"): True}
    assert "one and twin have the same RMSE: they tie." in str(report)
    assert "its lead is real" in str(fuzzrec.evaluate(data, "content", only="ratings"))


def test_test_ratings_reach_no_model(data):
    """Wild test ratings would move a mean, the scale or a self-chosen setting, and so the lists."""
    folds = fuzzrec.split(data)
    rating = data.rating.copy()
    rating[(folds.fold == 0) & (rating >= 4)] = 100
    wild = replace(data, held=replace(data.log, rating=rating))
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
    ours, outside = (results.filter(model=name).select(FIGURES).row(0) for name in ("content", "x"))
    assert outside == pytest.approx(ours)


def test_missing_predictions_fall_back_and_lower_coverage(data):
    [(_, test)] = fuzzrec.split(data)
    perfect = test.frame().select("user", "item", prediction="rating").head(100)
    baseline, theirs = fuzzrec.evaluate(data, predictions={"x": perfect}, only="ratings").results.to_dicts()
    assert theirs["coverage"] == 100 / len(test)
    assert 0.8 * baseline["rmse"] < theirs["rmse"] < baseline["rmse"]


def test_implicit_feedback_gets_list_metrics_only(tables):
    events = tables[0].select("user", "item")
    report = fuzzrec.evaluate(events, "item-neighbors")
    assert "rmse" not in report.results
    assert report.per_user["user"].n_unique() == len(set(fuzzrec.split(events)[0].test.pairs.user))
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
    assert "0.6667  0.0000 to 1.0000" in str(report)


def words(report):
    return " ".join(str(report).split())


def listing(hits, users):
    """A comparison of programs that each find the one relevant item for their first so many users."""
    train = pl.DataFrame({"user": 0, "item": [1, 2, 3], "rating": [5, 1, 3]})
    test = pl.DataFrame({"user": range(1, users + 1), "item": 2, "rating": 5})
    lists = {name: test.select("user", item=2 + (pl.col("user") > count)) for name, count in hits.items()}
    return fuzzrec.evaluate(train, test=test, lists=lists, n=1, only="lists")


def test_models_that_all_score_nothing_tie():
    shown = words(listing({"a": 0, "b": 0}, 40))
    assert "popular, a and b have the same nDCG: they tie." in shown
    assert "best" not in shown


def test_models_that_all_predict_perfectly_tie():
    train = pl.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "rating": [1, 5, 4, 2]})
    test = pl.DataFrame({"user": [1, 2], "item": 3, "rating": [1, 5]})
    perfect = test.rename({"rating": "prediction"})
    shown = words(
        fuzzrec.evaluate(train, test=test, predictions={"a": perfect, "b": perfect}, only="ratings")
    )
    assert "a and b have the same RMSE: they tie." in shown
    assert "best" not in shown


def test_a_lead_that_could_be_chance_makes_no_winner():
    shown = words(listing({"a": 21, "b": 20}, 40))
    assert "No clear winner on nDCG. The lead of a over b could be chance: +0.0250 (" in shown
    assert "best" not in shown
    assert "too little data" not in shown


@pytest.mark.parametrize("users", [1, 2, 6])
def test_few_users_are_counted_and_warned_of(users, tmp_path):
    report = listing({"a": 1}, users)
    assert report.results["list_users"].to_list() == [users] * 2
    for shown in (words(report), report.save(tmp_path).read_text("utf-8")):
        assert f"only {users} user" in shown
        assert "too little data" in shown
        assert "- to -" not in shown
    bounds = report.differences.filter(metric="ndcg").select("low", "high").row(0)
    assert bounds == {1: (None, None), 2: (-1, 1), 6: pytest.approx((-0.2618, 0.5951), abs=1e-4)}[users]


def test_each_table_counts_its_own_users(data):
    report = fuzzrec.evaluate(data, "content", relevant=5)
    lists, ratings = report.per_user.filter(model="content").select("ndcg", "rmse").count().row(0)
    assert 0 < lists < ratings
    assert report.results.select("list_users", "rating_users").row(0) == (lists, ratings)
    assert f"or more), for {lists} users" in words(report)
    assert f"Predicted ratings, for {ratings} users" in words(report)


def test_the_settings_that_a_model_chose_are_recorded_for_each_fold(data):
    folds = fuzzrec.split(data, "k-fold:2")
    ridges = [f"{fuzzrec.Hybrid(novelty=0).fit(train).recipe.ridge:g}" for train, _ in folds]
    [settings, _] = fuzzrec.evaluate(folds, "hybrid novelty=0", only="lists").record["models"].values()
    assert (settings["ridge"], settings["novelty"]) == (f"{','.join(ridges)} (chosen)", "0")
    assert "none" not in settings.values()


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
