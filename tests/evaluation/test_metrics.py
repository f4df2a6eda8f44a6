"""Metrics and tests, against trec_eval, scikit-learn, SciPy, statsmodels and hand-worked cases."""

from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from scipy import stats
from sklearn import metrics

import fuzzrec
from fuzzrec.evaluation.statistics import Estimate, anova, holm


def row(report, model):
    return report.results.row(by_predicate=pl.col("model") == model, named=True)


def judged(relevant, listed, n):
    """Lists by user against relevant items by user, in a catalog of items 0 to 49."""
    train = pl.DataFrame({"user": "other", "item": range(50), "rating": 3})
    test = pl.DataFrame([(u, i, 5) for u, own in relevant.items() for i in own], train.columns, orient="row")
    lists = pl.DataFrame([(u, i) for u, own in listed.items() for i in own], ["user", "item"], orient="row")
    report = fuzzrec.evaluate(train, test=test, lists={"theirs": lists}, n=n)
    return {own["user"]: own for own in report.per_user.filter(model="theirs").to_dicts()}


def test_one_wrong_item_is_no_hit():
    own = judged({"a": [0, 49]}, {"a": [7]}, 5)["a"]
    assert [own[name] for name in ("precision", "recall", "f1", "ndcg", "mrr", "hit_rate")] == [0] * 6


def test_one_hit_in_ten_and_an_empty_list():
    users = judged({"a": [9], "b": [3]}, {"a": range(10)}, 10)
    assert (users["a"]["precision"], users["a"]["recall"], users["a"]["mrr"]) == (0.1, 1, 0.1)
    assert (users["b"]["precision"], users["b"]["recall"], users["b"]["ndcg"]) == (0, 0, 0)


def test_a_perfect_top_ten_of_twenty():
    own = judged({"a": range(20)}, {"a": range(10)}, 10)["a"]
    assert (own["ndcg"], own["recall"]) == pytest.approx((1, 0.5))


def test_an_unknown_item_takes_a_place_and_a_repeat_counts_once():
    own = judged({"a": [49], "b": [1]}, {"b": [999, 1, 1, 1]}, 3)["b"]
    assert (own["mrr"], own["precision"]) == pytest.approx((1 / 2, 1 / 3))


def test_list_metrics_match_trec_eval(data):
    [(train, test)] = fuzzrec.split(data)
    lists = fuzzrec.ItemNeighbors().fit(train).recommend_all(7)
    truth, run = {}, {}
    for user, item in test.frame().filter(pl.col("rating") >= 4).select("user", "item").rows():
        truth.setdefault(str(user), {})[str(item)] = 1
    for user, item, rank in lists.select("user", "item", "rank").rows():
        run.setdefault(str(user), {})[str(item)] = -float(rank)
    names = {"ndcg": "ndcg_cut_7", "precision": "P_7", "recall": "recall_7", "mrr": "recip_rank"}
    names |= {"hit_rate": "success_7", "f1": "set_F"}
    expected = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
    report = fuzzrec.evaluate(data, "item-neighbors", n=7)
    for ours, theirs in names.items():
        mean = np.mean([own[theirs] for own in expected.values()])
        assert mean > 0
        assert row(report, "item-neighbors")[ours] == pytest.approx(mean)


def test_rating_metrics_match_scikit_learn(data):
    [(train, test)] = fuzzrec.split(data)
    made = fuzzrec.model("fprs", k=3).fit(train).predict(test.frame().select("user", "item"))
    ours = row(fuzzrec.evaluate(data, "fprs k=3"), "fprs k=3")
    assert ours["rmse"] == pytest.approx(metrics.root_mean_squared_error(test.rating, made["prediction"]))
    assert ours["mae"] == pytest.approx(metrics.mean_absolute_error(test.rating, made["prediction"]))
    rounded = np.floor(made["prediction"].to_numpy() + 0.5)
    assert ours["pcp"] == pytest.approx(metrics.accuracy_score(test.rating, rounded))
    assert 0 < ours["coverage"] == pytest.approx((made["source"] == "fprs").mean())
    assert ours["coverage"] < 1


def test_pcp_rounds_to_half_stars():
    train = pl.DataFrame({"user": 1, "item": [1, 2, 3], "rating": [0.5, 4, 4.5]})
    test = pl.DataFrame({"user": 2, "item": [1, 2], "rating": [4.0, 4.0]})
    made = test.select("user", "item", prediction=pl.Series([4.2, 4.3]))
    assert row(fuzzrec.evaluate(train, test=test, predictions={"x": made}), "x")["pcp"] == 0.5


def test_novelty_diversity_and_catalog_coverage(tables):
    data = fuzzrec.read(*tables, attributes=["genres:set"])
    [(train, test)] = fuzzrec.split(data)
    users = test.frame().filter(pl.col("rating") >= 4)["user"].unique()
    lists = fuzzrec.ItemNeighbors().fit(train).recommend_all(4, users=users)
    raters = dict(train.frame()["item"].value_counts().rows())
    genres = {item: set(own.split("|")) for item, own in tables[1].select("item", "genres").rows()}
    distances = [
        1 - len(genres[a] & genres[b]) / len(genres[a] | genres[b])
        for own in lists.partition_by("user")
        for a, b in combinations(own["item"], 2)
    ]
    ours = row(fuzzrec.evaluate(data, "item-neighbors", n=4), "item-neighbors")
    assert ours["diversity"] == pytest.approx(np.mean(distances))
    assert ours["novelty"] == pytest.approx(np.mean([-np.log2((raters[i] + 1) / 81) for i in lists["item"]]))
    assert ours["catalog_coverage"] == lists["item"].n_unique() / 90


def test_intervals_and_p_values_match_a_paired_t_test(data):
    report = fuzzrec.evaluate(data, "item-neighbors", split="random")
    gap = report.differences.row(by_predicate=pl.col("metric") == "ndcg", named=True)
    a, b = (report.per_user.filter(model=gap[side])["ndcg"].drop_nulls() for side in ("model", "against"))
    paired = stats.ttest_rel(a, b)
    assert (gap["p"], gap["low"], gap["high"]) == pytest.approx(
        (paired.pvalue, *paired.confidence_interval())
    )
    own = row(report, gap["model"])
    assert (own["ndcg_low"], own["ndcg_high"]) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())


def test_holms_correction_matches_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p = np.random.default_rng(0).random(12).round(1) ** 3
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_a_few_users_who_agree_are_no_proof():
    assert Estimate.ratio(np.ones(3), np.ones(3)).p == pytest.approx(stats.binomtest(3, 3).pvalue)


def test_the_interval_of_a_pooled_rmse_covers_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        counts, variances = random.integers(1, 40, 300), random.uniform(0.2, 1.8, 300)
        low, high = Estimate.ratio(variances * random.chisquare(counts), counts).root().interval()
        covered += low < 1 < high
    assert 930 < covered < 970


def test_anova_matches_statsmodels():
    import pandas as pd
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    random = np.random.default_rng(1)
    level = np.repeat([0, 1, 2], [9, 6, 4])
    x = random.normal(size=len(level)) + level
    y = random.normal(size=(len(level), 3, 2)) + x[:, None, None] + level[:, None, None] * np.arange(2)
    cells = product(range(len(level)), range(3), range(2))
    frame = pd.DataFrame(
        [(y[r, b, c], str(level[r]), str(b), str(c), x[r]) for r, b, c in cells], columns=list("yabcx")
    )
    expected = anova_lm(ols("y ~ a * b * c + x", frame).fit(), typ=2)
    table = anova(y, level, x, list("abcx"))
    assert len(table) == 8
    for effect, df, squares, f, p in table.rows():
        theirs = expected.loc[effect.replace(" x ", ":"), ["df", "sum_sq", "F", "PR(>F)"]]
        assert (df, squares, f, p) == pytest.approx(tuple(theirs))
