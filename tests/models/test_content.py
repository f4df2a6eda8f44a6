import numpy as np
import polars as pl
import pytest
from sklearn.metrics import jaccard_score
from sklearn.metrics.pairwise import cosine_similarity

import fuzzrec
from fuzzrec.fuzzy.aggregation import AGGREGATIONS
from fuzzrec.similarity import attributes
from fuzzrec.similarity.sets import SIMILARITIES
from tests.reference import formulas, generated

RATINGS, CATALOG = generated.ratings(), generated.catalog()
PEOPLE = generated.by_user(RATINGS)
DATA = fuzzrec.read(RATINGS, items=CATALOG)


def vectors(column, **membership):
    lists = [text.split("|") for text in CATALOG[column]]
    vocabulary = sorted({value for values in lists for value in values})
    return np.array(
        [
            [
                formulas.rank_membership(own.index(v) + 1, len(own), **membership) if v in own else 0
                for v in vocabulary
            ]
            for own in lists
        ],
        float,
    )


def scores(model, user):
    return model.recommend(user, n=40, allow_seen=True).sort("item")["score"].to_numpy()


def expected(user, similarity, aggregation, columns):
    def alike(a, b):
        return sum(
            weight * formulas.set_similarity(similarity, table[a], table[b]) for table, weight in columns
        )

    return [
        formulas.aggregate(
            aggregation, [(alike(item - 1, j), (r - 1) / 4) for item, r in PEOPLE[user].items()]
        )
        for j in range(40)
    ]


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_scores_match_the_formulas(similarity, aggregation):
    model = fuzzrec.Content(similarity=similarity, aggregation=aggregation, attributes="genres:3,cast").fit(
        DATA
    )
    columns = [(vectors("genres"), 0.75), (vectors("cast"), 0.25)]
    for user in (1, 2):
        assert scores(model, user) == pytest.approx(
            expected(user, similarity, aggregation, columns), abs=1e-5
        )
        why = model.explain(user, model.recommend(user)["item"][0])
        assert sum(part.contribution for part in why.parts) == pytest.approx(why.score, abs=1e-5)
        assert why.rule == "sum" or len(why.parts) <= 1


@pytest.mark.parametrize("settings", [{}, {"alpha": 2}, {"membership": "reciprocal"}])
def test_ftm_uses_genres_alone(settings):
    model = fuzzrec.model("ftm", **settings).fit(DATA)
    columns = [(vectors("genres", **settings), 1)]
    assert scores(model, 3) == pytest.approx(expected(3, "jaccard", "weighted-sum", columns), abs=1e-5)


def test_ftm_uses_the_attributes_that_are_named():
    model = fuzzrec.model("ftm").fit(fuzzrec.read(RATINGS, items=CATALOG, attributes=["cast:ranked"]))
    assert scores(model, 3) == pytest.approx(
        expected(3, "jaccard", "weighted-sum", [(vectors("cast"), 1)]), abs=1e-5
    )


def test_csm_is_scikit_learns_jaccard_summed_over_liked_items():
    sets = vectors("genres") > 0
    liked = [sets[item - 1] for item, rating in PEOPLE[1].items() if rating > 3]
    reference = [sum(jaccard_score(own, other) for other in liked) for own in sets]
    assert scores(fuzzrec.model("csm").fit(DATA), 1) == pytest.approx(reference, abs=1e-5)


def test_similar_is_scikit_learns_cosine_whatever_the_aggregation():
    model = fuzzrec.model("ftm", similarity="cosine", aggregation="min-max").fit(DATA)
    found = model.similar(1, n=39).sort("item")["score"]
    assert found.to_numpy() == pytest.approx(cosine_similarity(vectors("genres"))[0, 1:], abs=1e-6)


def test_your_own_similarity():
    own = fuzzrec.Content(similarity=lambda pairs: pairs.intersection / pairs.union).fit(DATA)
    assert scores(own, 1) == pytest.approx(scores(fuzzrec.Content().fit(DATA), 1), abs=1e-5)


def test_ties_of_max_min_go_by_weighted_sum_then_id():
    total = scores(fuzzrec.model("ftm").fit(DATA), 1)
    found = fuzzrec.model("ftm", aggregation="max-min").fit(DATA).recommend(1, n=40)
    keys = [(-score, -total[item - 1], item) for item, score in found.select("item", "score").iter_rows()]
    assert found["score"].is_duplicated().any()
    assert keys == sorted(keys)


@pytest.mark.parametrize("similarity", ["jaccard", "proximity"])
def test_a_catalog_too_large_for_a_table_scores_the_same(monkeypatch, similarity):
    with_table = fuzzrec.Content(similarity=similarity).fit(DATA).recommend_all(40).sort("user", "item")
    monkeypatch.setattr(attributes, "LARGEST_TABLE", 0)
    monkeypatch.setattr(attributes, "CELLS_AT_ONCE", 64)
    without = fuzzrec.Content(similarity=similarity).fit(DATA).recommend_all(40).sort("user", "item")
    assert without.equals(with_table)


@pytest.mark.parametrize("aggregation", ["weighted-sum", "min-max"])
def test_an_item_with_no_values_is_not_scored(aggregation):
    catalog = CATALOG.select("item", pl.when(pl.col("item") != 7).then("genres"))
    model = fuzzrec.Content(similarity="correlation", aggregation=aggregation).fit(
        fuzzrec.read(RATINGS, items=catalog)
    )
    assert model.recommend(ratings={1: 5}, among=[7]).select("score", "source").row(0) == (0, "popular")


def test_predictions_are_the_mean_plus_damped_deviations():
    sets, own = vectors("genres"), PEOPLE[1]
    alike = {item: formulas.set_similarity("jaccard", sets[item - 1], sets[8]) for item in own}
    shift = sum(alike[i] * (own[i] - formulas.mean(own)) for i in own) / (sum(alike.values()) + 0.5)
    found = fuzzrec.model("ftm").fit(DATA).predict(pl.DataFrame({"user": [1], "item": [9]}))
    assert found["prediction"][0] == pytest.approx(formulas.mean(own) + shift, abs=1e-5)


def test_it_needs_a_catalog_but_no_ratings():
    with pytest.raises(fuzzrec.FuzzrecError, match="items="):
        fuzzrec.Content().fit(RATINGS)
    alone = fuzzrec.Content().fit(fuzzrec.read(items=CATALOG)).similar(1)
    assert alone.equals(fuzzrec.Content().fit(DATA).similar(1))


def test_without_evidence_any_aggregation_lists_the_popular():
    found = fuzzrec.Content(aggregation="max-min").fit(DATA).recommend()
    assert found["item"].equals(fuzzrec.Popular().fit(DATA).recommend()["item"])
