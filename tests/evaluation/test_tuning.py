import shlex
from dataclasses import replace

import numpy as np
import pytest

import fuzzrec
from fuzzrec.evaluation.tuning import _search
from fuzzrec.fuzzy.partition import PARTITIONS


def test_a_small_grid_is_tried_whole_and_the_winner_is_tested(data):
    tuned = fuzzrec.tune(data, "user-neighbors k=1", {"k": [2, 30], "power": [1, 3]}, metric="rmse")
    assert len(tuned.trials) == 5
    assert tuned.trials["validation"].is_sorted()
    assert tuned.model.k == 30
    alone = fuzzrec.evaluate(data, tuned.model).results["rmse"][0]
    assert tuned.results["rmse"][0] == alone != tuned.trials["validation"][0]


@pytest.mark.parametrize(
    "method", ["random", "k-fold:2", "time:2023-12-15", "latest:2", "given", "new-items"]
)
def test_the_search_never_sees_the_test_part(data, method):
    held = fuzzrec.split(data, method).fold == 0
    flipped = replace(data, held=replace(data.log, rating=np.where(held, 6 - data.rating, data.rating)))
    one, other = (fuzzrec.tune(each, "content", {"alpha": [2, 9]}, split=method) for each in (data, flipped))
    assert one.trials.equals(other.trials)
    assert one.results["ndcg"][0] != other.results["ndcg"][0]


def test_attribute_weights_find_the_attribute_that_matters(data):
    grid = {"attributes.genres": [0, 1], "attributes.year": [0, 1]}
    tuned = fuzzrec.tune(data, "content", grid, metric="mae")
    assert tuned.model.attributes == {"genres": 1, "year": 0}
    assert "--set attributes=genres:1,year:0" in tuned.command


def test_a_large_grid_is_climbed_within_the_budget():
    def score(model):
        return -abs(model.k - 7) - abs(model.shrinkage - model.k)

    grid = {"k": list(range(1, 11)), "shrinkage": list(range(10)), "min_overlap": [1, 2]}
    tried = _search(grid, lambda trial: fuzzrec.ItemNeighbors(**trial), score, 60)
    assert tried[0][1] > -3
    assert len(tried) < 60
    assert len(_search(grid, lambda trial: fuzzrec.ItemNeighbors(**trial), score, 5)) == 5


@pytest.mark.parametrize("metric", ["ndcg", "rmse"])
@pytest.mark.parametrize("model", ["hybrid", "content", "item-neighbors", "fwrs"])
def test_every_kind_has_settings_to_try(data, model, metric):
    assert len(fuzzrec.tune(data, model, metric=metric, trials=2).trials) == 2


def test_the_search_finds_planted_breakpoints():
    def score(model):
        cores = PARTITIONS.get(model.partition, model.partition).cores
        return -np.abs(np.subtract(cores, (-3, -0.75, 0, 1.5, 3.5))).sum() - abs(model.k - 9)

    grid = {"k": [5, 9], "partition": ["learned"]}
    [(best, value), *_] = _search(grid, lambda trial: fuzzrec.UserNeighbors(**{"k": 1} | trial), score, 80)
    assert (best["k"], best["partition"].cores, value) == (9, (-3, -0.75, 0, 1.5, 3.5), 0)


def test_a_learned_partition_is_in_the_command(data):
    tuned = fuzzrec.tune(data, "fprs", {"partition": ["learned"]}, metric="mae", trials=12)
    assert len(tuned.trials) == 12
    [written] = (word.partition("=")[2] for word in shlex.split(tuned.command) if "partition=" in word)
    assert fuzzrec.model("fprs", partition=written).partition == tuned.model.partition
    assert isinstance(tuned.model.partition, fuzzrec.Partition)


def test_a_model_with_no_partition_can_learn_one(data):
    trials = fuzzrec.tune(data, "cbrs", {"partition": ["learned"]}, metric="mae", trials=4).trials
    assert trials["partition"].str.starts_with("deviation(").sum() == 2


@pytest.mark.parametrize("text", ["rating(1,x)", "rating(1,2", "mood(1,2)", "rating(2,1)", "rating(1,inf)"])
def test_a_badly_written_partition_is_refused(text):
    with pytest.raises(fuzzrec.FuzzrecError, match="partition"):
        fuzzrec.UserNeighbors(partition=text)


def test_a_given_setting_stays(data):
    assert "k" not in fuzzrec.tune(data, "fprs k=7", trials=2).trials


def test_a_function_has_no_command(data):
    model = fuzzrec.Content(similarity=lambda pairs: pairs.dot)
    assert fuzzrec.tune(data, model, {"alpha": [2]}).command is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "popular"}, "nothing to try"),
        ({"model": "fprs", "grid": {"k": [5, "many"]}}, "cannot be 'many'"),
        ({"model": "content", "grid": {"attributes.genre": [1]}}, "Did you mean 'genres'"),
        ({"model": "fprs", "grid": {"attributes.genres": [1]}}, "Unknown setting"),
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
    ],
)
def test_bad_requests(data, arguments, message):
    with pytest.raises(fuzzrec.FuzzrecError, match=message):
        fuzzrec.tune(data, **arguments)


def test_the_gain_from_tuning_is_judged_on_the_metric_tuned(data):
    tuned = fuzzrec.tune(data, "fprs k=1", {"k": [40]}, metric="coverage")
    assert "Yes: tuned beats untuned on Coverage" in " ".join(str(tuned).split())
    with pytest.raises(fuzzrec.FuzzrecError, match="by setting"):
        fuzzrec.tune(data, "fprs", [{"k": [40]}])


def test_tuning_names_one_best_model_and_says_apart_whether_it_helped(data):
    shown = " ".join(str(fuzzrec.tune(data, "fprs k=1", {"k": [60]}, metric="rmse")).split())
    assert shown.count("has the best") + shown.count("No clear winner") == 1
    assert "tuned beats untuned on RMSE" in shown


def test_tuning_that_finds_nothing_better_says_so(data):
    shown = str(fuzzrec.tune(data, "fprs k=60", {"k": [1]}, metric="coverage"))
    assert "No: tuned and untuned tie on Coverage." in shown


@pytest.mark.parametrize("model", ["item-neighbors", "user-neighbors"])
@pytest.mark.parametrize(("setting", "fixed"), [("shrinkage", "power"), ("power", "shrinkage")])
def test_shrinkage_and_power_are_tried_for_lists(data, model, setting, fixed):
    trials = fuzzrec.tune(data, model, fixed=["k", "partition", "distance", fixed]).trials
    assert trials.columns == [setting, "validation"]
    assert trials["validation"].n_unique() > 1


def test_a_metric_that_cannot_be_measured_is_shown_as_missing(data):
    tuned = fuzzrec.tune(data, "fprs", {"k": [5]}, metric="diversity", n=1)
    assert tuned.trials["validation"].is_nan().to_list() == [True, True]
    assert "too little data to compare their Diversity" in str(tuned)
