import numpy as np
import polars as pl
import pytest
import surprise
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

import fuzzrec
from fuzzrec.rating.center import DAMPING, Center
from fuzzrec.similarity import ratings as search
from tests.reference import formulas, generated

PRESETS = ["cbrs", "fprs", "fprs1", "cvrs", "fcrs", "fcrs1", "fwrs", "fwrs1", "mdw"]
RATINGS = generated.ratings(step=0)
PEOPLE = generated.by_user(RATINGS)
DATA = fuzzrec.read(RATINGS)
PAIRS = pl.DataFrame(
    [(u, i) for u in range(1, 9) for i in range(1, 41) if i not in PEOPLE[u]], ["user", "item"], orient="row"
)


def nearest(preset, user, people=PEOPLE, **options):
    found = {
        o: formulas.user_similarity(preset, people[user], people[o], **options) for o in people if o != user
    }
    return sorted(((s, other) for other, s in found.items() if s is not None and s > 1e-6), reverse=True)


@pytest.mark.parametrize("choose", ["once", "per-target"])
@pytest.mark.parametrize("preset", PRESETS)
def test_presets_predict_as_specified(preset, choose):
    model = fuzzrec.model(preset, k=3, choose=choose).fit(DATA)
    ranked = {user: [(s, PEOPLE[other]) for s, other in nearest(preset, user)] for user in range(1, 9)}
    found = model.predict(PAIRS)
    assert len(found) == len(PAIRS)
    assert preset in found["source"]
    for user, item, prediction, source in found.iter_rows():
        voters = [voter for voter in ranked[user] if choose == "once" or item in voter[1]][:3]
        expected = formulas.resnick(PEOPLE[user], voters, item)
        assert source == ("user mean" if expected is None else preset)
        assert prediction == pytest.approx(expected or formulas.mean(PEOPLE[user]), abs=1e-5)


@pytest.mark.parametrize("shape", [(60, 40, 0.4), (400, 600, 0.008)], ids=["dense", "sparse"])
@pytest.mark.parametrize("weighting", ["numerator", "factor"])
@pytest.mark.parametrize("preset", ["fprs", "fcrs1"])
def test_similarities_on_whole_stars(preset, weighting, shape):
    table = generated.ratings(*shape)
    model, people = (
        fuzzrec.model(preset, k=500, min_overlap=1, weighting=weighting).fit(table),
        generated.by_user(table),
    )
    for user in list(people)[:8]:
        expected = {o: s for s, o in nearest(preset, user, people, least=1, outside=weighting == "factor")}
        found = {other: s for other, s in model.neighbors(user).iter_rows() if s > 1e-6}
        assert found == pytest.approx(expected, abs=1e-5)


def test_lists_sum_similarity_times_liking():
    voters = nearest("fprs", 1)[:5]
    found = fuzzrec.model("fprs", k=5).fit(DATA).recommend(1)
    assert (found["score"] > 0).sum() == 10
    for item, score in found.select("item", "score").iter_rows():
        assert score == pytest.approx(sum(s * (PEOPLE[o].get(item, 1) - 1) / 4 for s, o in voters), abs=1e-5)


@pytest.mark.parametrize("by_user", [True, False])
def test_surprise_predicts_the_same_where_definitions_coincide(by_user):
    train = surprise.Dataset.load_from_df(RATINGS.to_pandas(), surprise.Reader()).build_full_trainset()
    options = {"name": "cosine", "user_based": by_user, "min_support": 3}
    theirs = surprise.KNNWithMeans(k=7, sim_options=options, verbose=False).fit(train)
    ours = (fuzzrec.UserNeighbors if by_user else fuzzrec.ItemNeighbors)(
        k=7,
        similarity="cosine",
        partition=None,
        min_overlap=3,
        shrinkage=0,
        power=1,
        center="mean",
        damping=0,
    )
    expected = [theirs.predict(user, item).est for user, item in PAIRS.iter_rows()]
    assert ours.fit(DATA).predict(PAIRS)["prediction"].to_list() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("similarity", ["liking", "resource-allocation"])
def test_the_liking_similarities_are_scikit_learns_cosine(similarity):
    table = np.zeros((60, 40))
    table[DATA.pairs.user, DATA.pairs.item] = (DATA.rating - 1) / 4
    model = fuzzrec.ItemNeighbors(similarity=similarity, partition=None, shrinkage=0, power=1)
    found, expected = model.fit(DATA).neighbors(), cosine_similarity(table.T)
    if similarity == "resource-allocation":
        table /= np.linalg.norm(table, axis=0)
        expected = table.T @ (table / DATA.by_user.sizes[:, None])
    assert len(found) == 40 * 39
    expected = expected[found["item"] - 1, found["neighbor"] - 1]
    assert found["similarity"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_default_lists_beat_popular_on_filmtrust(real_data):
    models = ["user-neighbors", "item-neighbors"]
    results = fuzzrec.evaluate(real_data / "filmtrust.txt", models, split="random", only="lists").results
    ndcg = dict(results.select("model", "ndcg").rows())
    assert min(ndcg[name] for name in models) > ndcg["popular"]


def test_biases_are_scikit_learns_ridge():
    design = np.hstack([np.eye(60)[DATA.pairs.user], np.eye(40)[DATA.pairs.item]])
    mean = DATA.rating.mean()
    expected = mean + Ridge(DAMPING, fit_intercept=False).fit(design, DATA.rating - mean).predict(design)
    assert Center.baseline(DATA).expected(DATA.by_user, DATA.pairs.user, DATA.pairs.item) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "settings", [{}, {"center": "mean", "choose": "once", "k": 5}, {"similarity": "mean-weight"}]
)
def test_items_on_a_table_are_users_on_its_transpose(settings):
    swap = {"user": "item", "item": "user"}
    by_item = fuzzrec.ItemNeighbors(**settings).fit(RATINGS).predict(PAIRS)["prediction"]
    by_user = (
        fuzzrec.UserNeighbors(**settings).fit(RATINGS.rename(swap)).predict(PAIRS.rename(swap))["prediction"]
    )
    assert by_item.to_list() == pytest.approx(by_user.to_list(), abs=1e-5)


def test_similar_on_user_neighbors_applies_the_measure_to_items():
    items = generated.by_user(RATINGS.select("item", "user", "rating"))
    found = fuzzrec.model("fprs").fit(DATA).similar(1, n=3)
    assert found["item"].to_list() == [item for _, item in nearest("fprs", 1, items)[:3]]


def test_your_own_similarity_can_restate_fprs():
    def fprs(both):
        x, y = both.deviation_x, both.deviation_y
        return both.sum(both.weight * x * y) / np.sqrt(both.sum(x**2) * both.sum(y**2))

    own, preset = (fuzzrec.model("fprs", **s).fit(DATA).predict(PAIRS) for s in ({"similarity": fprs}, {}))
    assert own["prediction"].to_list() == pytest.approx(preset["prediction"].to_list(), abs=1e-5)
    with pytest.raises(fuzzrec.FuzzrecError, match="one value per"):
        fuzzrec.model("fprs", similarity=lambda both: both.x).fit(DATA).predict(PAIRS)


@pytest.mark.parametrize("level", [3, 0.1])
def test_rounding_gives_a_flat_rater_no_pearson_similarity(level):
    flat = pl.DataFrame({"user": 99, "item": range(1, 31), "rating": float(level)})
    assert (
        fuzzrec.model("cbrs").fit(pl.concat([RATINGS, flat], how="vertical_relaxed")).neighbors(99).is_empty()
    )


@pytest.mark.parametrize("similarity", ["auto", "pearson"])
def test_near_agreement_on_ten_outweighs_one_common_item(similarity):
    mine = [5, 4, 1, 2, 5, 3, 4, 1, 5, 2]
    rows = [("me", i, r) for i, r in enumerate(mine)] + [("ten", i, r) for i, r in enumerate([4, *mine[1:]])]
    table = generated.table(*rows, ("one", 0, 5), ("one", 50, 1))
    assert fuzzrec.UserNeighbors(similarity=similarity).fit(table).neighbors("me")["user"][0] == "ten"


def test_explanations_speak_of_neighbors_only_in_aggregate():
    model = fuzzrec.UserNeighbors().fit(RATINGS.with_columns(user=pl.format("person-{}", "user")))
    why = model.explain("person-1", model.recommend("person-1")["item"][0])
    assert "people with similar taste" in str(why)
    assert "person-" not in str(why) + repr(why.parts)


@pytest.mark.parametrize("name", ["user-neighbors", "fprs", "mdw"])
def test_computing_each_pair_once_finds_the_same_neighbors(monkeypatch, name):
    monkeypatch.setattr(search, "WORK_AT_ONCE", 3000)
    model = fuzzrec.model(name, k=7).fit(DATA)
    everyone = model.neighbors()
    for user in (1, 30, 60):
        own, alone = everyone.filter(user=user), model.neighbors(user)
        assert own["neighbor"].to_list() == alone["user"].to_list()
        assert own["similarity"].to_list() == pytest.approx(alone["similarity"].to_list(), abs=1e-6)
