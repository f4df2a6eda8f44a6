import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

import fuzzrec
from fuzzrec.evaluation.statistics import Estimate
from fuzzrec.evaluation.studies import collaborative, content
from fuzzrec.evaluation.studies.claims import Check, verdicts


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(content, "RUNS", 2)
    monkeypatch.setattr(collaborative, "GENERATIONS", 1)
    monkeypatch.setattr(collaborative, "SAMPLES", 3)


def by_id(data, rows, row):
    span = rows.span(row)
    return dict(zip(data.items.values.gather(rows.column[span]), rows.value[span].tolist(), strict=True))


@pytest.mark.parametrize("name", ["fprs", "cvrs", "fwrs1", "mdw", "user-neighbors"])
def test_one_search_predicts_as_the_model_does_at_each_k(data, name):
    train = data.subset(data.pairs.user >= 5)
    known, test = collaborative._hidden(data.by_user, np.arange(5), np.random.default_rng(0))
    assert known.sizes[:5].tolist() == [round(0.34 * size) for size in data.by_user.sizes[:5]]
    ks = (1, 4, 30)
    shared = collaborative.predictions(fuzzrec.model(name).fit(train), known, test, ks)
    for k, (predicted, covered) in zip(ks, shared, strict=True):
        model = fuzzrec.model(name, k=k).fit(train)
        made = pl.concat(
            model.predict(list(by_id(data, test, r)), ratings=by_id(data, known, r)) for r in range(5)
        )
        assert predicted == pytest.approx(made["prediction"].to_numpy())
        assert covered.tolist() == (made["source"] == name).to_list()
        assert covered.any()


def test_each_sample_is_stratified_and_so_is_each_fold():
    rated = np.random.default_rng(0).integers(20, 600, 3000)
    samples, fold, _ = collaborative._samples(rated, 500, np.random.default_rng(1))
    assert len(set(samples[0]) & set(samples[1])) < 250
    for users in samples:
        assert len(set(users)) == 500
        for number in range(5):
            own = rated[users[fold[users] == number]]
            assert [(own <= 100).sum(), (own > 400).sum(), len(own)] == [50, 10, 100]


def test_a_collaborative_interval_is_students_over_samples():
    ours, theirs = np.random.default_rng(0).random((2, 6, 10, 3))
    lead = collaborative.Figures({"a": ours, "b": theirs}).lead("a", "b", "mae", [20])
    assert lead.interval() == pytest.approx(ttest_rel(theirs[:, 1, 2], ours[:, 1, 2]).confidence_interval())


def test_a_samples_figures_are_pooled_except_for_mae(data):
    users, fold = np.arange(80), np.arange(80) % 5
    systems = [{"mdw": fuzzrec.model("mdw")}] * 5
    figures = collaborative._experiment(data, fold, systems, (users, np.random.default_rng(0)))
    random, parts = np.random.default_rng(0), []
    for number in range(5):
        known, test = collaborative._hidden(data.by_user, users[fold == number], random)
        model = fuzzrec.model("mdw", k=20).fit(data.subset(fold[data.pairs.user] != number))
        for user in users[fold == number]:
            truth = by_id(data, test, user)
            made = model.predict(list(truth), ratings=by_id(data, known, user))
            parts.append(made.with_columns(fold=number, truth=pl.Series(truth.values())))
    tested = pl.concat(parts)
    made = tested.filter(source="mdw").with_columns(error=(pl.col("prediction") - pl.col("truth")).abs())
    right = ((made["prediction"] + 0.5).floor() == made["truth"]).sum()
    mae = made.group_by("fold").agg(pl.mean("error"))["error"].mean()
    assert figures["mdw"][1] == pytest.approx([right / len(tested), len(made) / len(tested), mae])


def test_the_collaborative_study(data):
    study = fuzzrec.reproduce("collaborative", data, {"twin": "fprs"})
    results = study.results
    assert results.columns == ["system", "k", "pcp", "coverage", "mae"]
    assert len(results) == 11 * 10
    assert ((results["pcp"] > 0) & (results["pcp"] < results["coverage"]) & (results["coverage"] <= 1)).all()
    systems = results.partition_by("system", as_dict=True, include_key=False)
    assert systems["twin",].equals(systems["fprs",])
    with fuzzrec.using(threads=1):
        assert fuzzrec.reproduce("collaborative", data, {"twin": "fprs"}).results.equals(results)


def test_the_study_of_every_measure(data, monkeypatch):
    monkeypatch.setattr(collaborative, "PARTITIONS_TRIED", 4)
    monkeypatch.setattr(collaborative, "SAMPLES", 2)
    study, usual = (fuzzrec.reproduce("collaborative", data, users=40, measures=m) for m in (True, False))
    assert study.claims.equals(usual.claims)
    mae = dict(study.results.group_by("system").agg(pl.mean("mae")).rows())
    assert (mae["pearson"], mae["cosine numerator"]) == pytest.approx((mae["cbrs"], mae["fcrs"]))
    assert mae["fwrs learned"] != pytest.approx(mae["fwrs"])
    rows = study.weights.filter(metric="mae")
    assert {"nhsm", "spearman", "fwrs"} < set(rows["system"])
    for system, change, _, before, difference, low, high, verdict in rows.rows():
        assert (before, before + difference) == pytest.approx((mae[system], mae[f"{system} {change}"]))
        assert verdict == ("better" if high < 0 else "worse" if low > 0 else "unclear")
    with pytest.raises(fuzzrec.FuzzrecError, match="Only the collaborative"):
        fuzzrec.reproduce("content", data, measures=True)


@pytest.mark.parametrize("aggregation", content.AGGREGATIONS)
@pytest.mark.parametrize("name", ["ftm", "csm"])
def test_a_content_run_ranks_by_the_scores_that_recommend_gives(data, name, aggregation):
    ratings = data.by_user.take(np.arange(6))
    figures, usable = content._run(data, ratings, {"jaccard": fuzzrec.model(name)}, np.random.default_rng(0))
    assert usable.sum() > 20
    cases, random = ratings.take(np.repeat(np.arange(6), 6)), np.random.default_rng(0)
    draws = random.random(len(cases.value))
    models = [fuzzrec.model(name, aggregation=each).fit(data) for each in (aggregation, "weighted-sum")]
    for case in range(36):
        user, size = divmod(case, 6)
        rated = by_id(data, cases, case)
        known = [list(rated)[at] for at in np.argsort(draws[cases.span(case)])[: content.SIZES[size]]]
        train = {item: rated[item] for item in known}
        luck = {item: random.random() for item in rated if item not in train}
        relevant = {item for item in luck if rated[item] >= 4}
        assert usable[user, size] == (bool(relevant) and max(train.values()) > 3)
        if usable[user, size]:
            first, second = (dict(m.recommend(ratings=train, n=90)["item", "score"].rows()) for m in models)
            top = sorted(luck, key=lambda item: (-first[item], -second[item], luck[item]))[:5]
            precision, recall = (len(relevant & set(top)) / len(whole) for whole in (top, relevant))
            expected = precision, recall, 2 * precision * recall / (precision + recall or 1)
            ours = figures[:, user, size, 0, content.AGGREGATIONS.index(aggregation), 2]
            assert tuple(ours) == pytest.approx(expected)


def test_the_content_study(data):
    study = fuzzrec.reproduce("content", data, ["ftm alpha=3"])
    results = study.results
    assert results.columns == ["similarity", "aggregation", "training_size", "n", "precision", "recall", "f1"]
    assert len(results) == 9 * 2 * 6 * 12
    precision = dict(results.filter(n=3).group_by("similarity").agg(pl.mean("precision")).rows())
    assert precision["jaccard"] > precision["shuffled"] > precision["random"]
    assert study.anova.filter(metric="f1")["df"].sum() == 2 * 5 * 6 * 12
    assert "unranked" not in str(study)
    assert str(study).startswith("The content study")


def test_unranked_genres_are_pointed_out(tables):
    study = fuzzrec.reproduce("content", fuzzrec.read(*tables, attributes=["genres:set"]), users=20)
    assert "--attribute genres:ranked" in " ".join(str(study).split())


def test_shuffling_keeps_each_items_values(data):
    before = data.catalog.table["genres"]
    after = content._shuffled(data, np.random.default_rng(0)).catalog.table["genres"]
    assert before.list.sort().equals(after.list.sort())
    assert not before.equals(after)


def test_verdicts():
    noise = np.tile([-1.0, 1.0], 50)

    def check(mean, *bounds):
        return Check("", *(Estimate.ratio(each, np.ones(100)) for each in (noise + mean, 0 * noise)), *bounds)

    def verdict(checks):
        return verdicts({"": checks})["verdict"].item()

    assert verdict([check(0.3), check(1)]) == "held"
    assert verdict([check(0.1), check(1)]) == "unclear"
    assert verdict([check(-0.22)]) == "not held"
    assert verdict([check(-0.22)] + [check(1)] * 20) == "unclear"
    assert [verdict([check(mean, -0.3, 0.3)]) for mean in (0, 0.2, 0.6)] == ["held", "unclear", "not held"]


@pytest.mark.parametrize("name", ["content", "collaborative"])
def test_each_verdict_follows_from_its_own_row(data, name):
    study = fuzzrec.reproduce(name, data)
    row = r": (held|not held|unclear)\n.+?(\S+) minus (\S+) is (\S+); "
    row += r"\S+ interval (\S+) to (\S+); must be (\w+) ±?(\S+)"
    rows = re.findall(row, str(study), re.DOTALL)
    assert [verdict for verdict, *_ in rows] == study.claims["verdict"].to_list() != []
    for verdict, *figures, side, bound in rows:
        first, second, difference, low, high = map(float, figures)
        least, most = (float(bound), np.inf) if side == "above" else (-float(bound), float(bound))
        assert first - second == pytest.approx(difference, abs=1.1e-4)
        inside, outside = least < low and high < most, high < least or low > most
        assert verdict == ("held" if inside else "not held" if outside else "unclear")


def test_an_unclear_claim_shows_the_widened_interval_that_spared_it():
    noise, ones = np.tile([-1.0, 1.0], 50), np.ones(100)
    checks = [
        Check("", Estimate.ratio(noise + gap, ones), Estimate.ratio(ones, ones)) for gap in [0.78] + [2] * 9
    ]
    [claim] = verdicts({"": checks}).to_dicts()
    assert (claim["verdict"], claim["confidence"]) == ("unclear", 0.995)
    assert claim["low"] < 0 < claim["high"]


def test_an_exact_tie_refutes_nothing_and_an_error_is_compared_as_worded(data):
    """Among 40 users, 50 and 100 neighbors are the same neighbors."""
    study = fuzzrec.reproduce("collaborative", data, users=40)
    claims = {row["claim"][:2]: row for row in study.claims.to_dicts()}
    assert claims["5a"]["verdict"] == "unclear"
    mae = dict(study.results.group_by("system").agg(pl.mean("mae")).rows())
    first, second = re.fullmatch(r"MAE, (\w+) minus (\w+)", claims["1b"]["weakest"]).groups()
    assert claims["1b"]["difference"] == pytest.approx(mae[first] - mae[second])
    assert second == "fprs"


def test_ties_on_filmtrust_are_called_ties(real_data):
    claims = fuzzrec.reproduce("collaborative", real_data / "filmtrust.txt", users=50).claims
    rising = claims.filter(pl.col("claim").str.starts_with("5"))
    assert rising["verdict"].to_list() == ["unclear", "unclear"]
    assert rising["weakest"][1].endswith("an exact tie")


def test_the_claim_on_training_size_says_whose_figures_it_compares(data):
    claim = fuzzrec.reproduce("content", data).claims.row(4, named=True)
    users = int(re.search(r"only the (\d+) users", claim["weakest"])[1])
    assert 0 < users <= (data.by_user.sizes > 30).sum() < len(data.users)


def test_what_a_study_cannot_run_is_refused(data, tables):
    for study, source, models, message in [
        ("contnet", data, (), "Did you mean 'content'"),
        ("content", data, "fprs", "takes content models"),
        ("content", tables[0], (), "needs a catalog"),
        ("content", data.subset(data.pairs.item < 20), (), "more than 30 ratings"),
        ("collaborative", data, "fprs", "already runs"),
        ("collaborative", data.subset(data.pairs.user < 9), (), "at least 20 users"),
        ("collaborative", data.subset(data.pairs.item < 8), (), "five items in common"),
        ("collaborative", replace(data, implicit=True), (), "need ratings"),
    ]:
        with pytest.raises(fuzzrec.FuzzrecError, match=message):
            fuzzrec.reproduce(study, source, models)


def test_the_documented_findings_on_movielens(real_data, monkeypatch):
    monkeypatch.setattr(content, "RUNS", 10)
    monkeypatch.setattr(collaborative, "SAMPLES", 10)
    films = fuzzrec.read(real_data / "ml-100k.zip", real_data / "catalogs/ml-100k.csv")
    studies = fuzzrec.reproduce("content", films), fuzzrec.reproduce("collaborative", real_data / "ml-1m.zip")
    first, second = ({c.split(".")[0]: v for c, v in s.claims["claim", "verdict"].rows()} for s in studies)
    assert (first["1a"], first["2"], first["4b"]) == ("unclear", "held", "held")
    assert (second["1b"], second["3c"], second["6b"]) == ("not held", "held", "held")
