"""Traits, tastes, groups and audiences."""

import numpy as np
import pytest

import fuzzrec
from fuzzrec import FuzzrecError
from tests import fitted
from tests.reference import generated, words

HORROR, ROMANCE = set(range(1, 13)) | {31}, set(range(13, 25)) | {32}


@pytest.fixture(scope="module")
def model():
    return fitted.with_traits()


def test_traits_give_a_ridge_regression_of_likes(model):
    ratings, _, users = words.two_audiences()
    likes = np.zeros((60, 32))
    for row in ratings:
        likes[row["user"], row["item"] - 1] = row["rating"] == 5
    young, free = np.array(users["age"][:60]) == 20, np.array(users["plan"][:60]) == "free"
    traits = np.column_stack([young, ~young, free, ~free]) * 1.0
    expected = words.trait_shares(traits, likes, np.array([0.8, 0.2, 0, 1]))
    picks = model.recommend(traits={"Age": 30, "plan": "PAID"}, n=32).sort("item")
    assert picks["score"].to_numpy() == pytest.approx(0.15 * expected, abs=1e-4)


def test_traits_serve_until_there_is_a_history_and_are_never_named(model, tmp_path):
    model.save(tmp_path / "model.fuzzrec")
    young = fuzzrec.load(tmp_path / "model.fuzzrec").recommend(60, reasons=True)
    assert young.equals(model.recommend(traits={"age": 20, "plan": "free"}, reasons=True))
    assert young.equals(model.recommend(61, traits={"age": 20}, reasons=True))
    assert not ROMANCE & set(young["item"])
    assert not HORROR & set(model.recommend(61)["item"])
    assert set(young["reason"]) == {"popular with people like you"}
    history = dict.fromkeys(range(5, 26), 4)
    assert model.recommend(60, ratings=history).equals(model.recommend(61, ratings=history))
    later = model.updated({"user": [99], "item": [40], "rating": [5]})
    assert later.recommend(60)["item"].equals(young["item"])
    assert len(later.recommend(99)) == 10


def test_learned_rules_keep_traits_for_someone_with_no_history():
    ratings, films, _ = words.two_audiences(people=500)
    data = fuzzrec.read(ratings, films, users={"user": range(500), "age": [20, 70] * 250})
    assert not ROMANCE & set(fuzzrec.Hybrid().fit(data).recommend(traits={"age": 20})["item"])


def test_a_taste_is_what_sets_someone_apart(model):
    labels = dict(model.taste(0)["value", "label"].rows())
    assert labels["Horror"].endswith("liked")
    assert "dis" not in labels["Horror"]
    assert labels["Romance"].endswith("disliked")
    assert labels["Drama"] == "indifferent"  # They love the dramas, but so does everyone.
    marked = model.taste(ratings=dict.fromkeys(range(1, 13), 5) | dict.fromkeys(range(13, 25), 1), n=2)
    assert marked["value", "label"].rows() == [("Horror", "strongly liked"), ("Romance", "strongly disliked")]
    assert marked["degree"].is_between(-1, 1).all()


def test_passing_something_over_is_no_dislike(model):
    taste = model.taste(ratings=dict.fromkeys(range(1, 13), 5)).filter(value="Romance")
    assert taste["degree"][0] < 0
    assert taste["label"][0] == "indifferent"


@pytest.mark.parametrize("quantifier", ["all", "most"])
def test_a_groups_score_follows_from_its_members_own_lists(quantifier):
    model, group = fitted.sample(), [1, 2, 3, 4]
    lists = [model.recommend(user, n=999)["item", "rank", "score"].rows() for user in group]
    ranks = [{item: (rank, score) for item, rank, score in own} for own in lists]
    size = len(model.data.items)
    expected = {
        item: words.group_degree([own[item] for own in ranks], size, quantifier)
        for item in set.intersection(*map(set, ranks))
    }
    picks = model.recommend(group=group, quantifier=quantifier)
    assert picks["score"].to_list() == pytest.approx(sorted(expected.values())[::-1][:10], abs=1e-6)
    for pick in picks.to_dicts():
        assert pick["score"] == pytest.approx(expected[pick["item"]], abs=1e-6)
        assert pick["degree_3"] == pytest.approx(words.group_degree([ranks[2][pick["item"]]], size, "all"))
    why = model.explain(item=picks["item"][0], group=group, quantifier=quantifier)
    assert sum(part.contribution for part in why.parts) == pytest.approx(picks["score"][0])


def test_a_majority_does_not_outvote_a_dislike(model):
    fans = {name: {1: 5, 2: 5, 3: 5, 25: 5} for name in "abcd"}
    assert model.recommend(group=fans, n=1)["item"][0] in HORROR
    group = fans | {"e": {1: 1, 2: 1, 4: 1, 13: 5, 25: 5}}
    assert not HORROR & set(model.recommend(group=group, quantifier="most", n=3)["item"])
    assert not {1, 2, 4} & set(model.recommend(group=group, allow_seen=True, n=32)["item"])


def test_an_audience_follows_from_each_users_own_list():
    ratings = generated.ratings()
    model = fuzzrec.Hybrid(learn_rules=False).fit(fuzzrec.read(ratings, generated.catalog()))
    likes = {user: sum(r > 3 for r in own.values()) for user, own in generated.by_user(ratings).items()}
    places = model.recommend_all(n=40).filter(item=7)["user", "confidence", "rank"].rows()
    expected = {user: words.interest(likes[user], confidence, rank) for user, confidence, rank in places}
    audience = model.audience(7)
    assert dict(audience["user", "score"].rows()) == pytest.approx(expected, rel=1e-5)
    assert audience["score"].is_sorted(descending=True)
    assert model.audience(7, n=3).equals(audience.head(3))


def test_a_new_items_audience_is_its_kinds(model):
    assert [set(model.audience(item, n=15)["user"] % 2) for item in (31, 32)] == [{0}, {1}]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.recommend(traits={"agee": 3}), "Unknown trait 'agee'. Did you mean 'age'"),
        (lambda model: model.recommend(traits={"age": "old"}), "needs a number"),
        (lambda model: model.recommend(traits={"plan": "payd"}), "Did you mean 'paid'"),
        (lambda model: model.recommend(traits="age=3"), "by name"),
        (lambda model: fitted.sample().recommend(traits={"age": 3}), "users="),
        (lambda model: fuzzrec.Popular().fit(model.data).recommend(traits={"age": 3}), "default model"),
        (lambda model: model.recommend(group=[1, 999]), "No user has the id 999"),
        (lambda model: model.recommend(group=[]), "from 1 to 100"),
        (lambda model: model.recommend(1, group=[2, 3]), "takes no user"),
        (lambda model: model.recommend(group=[2, 3], quantifier="some"), "Unknown quantifier"),
        (lambda model: model.audience(999), "No item"),
        (lambda model: model.audience(1, n=0), "whole number"),
        (lambda model: model.audience(1, goal="again"), "cannot be 'again'"),
        (lambda model: model.taste(), "whose taste"),
        (lambda model: model.taste(999), "No user"),
        (lambda model: fuzzrec.Popular().fit(generated.ratings()).taste(1), "needs a catalog"),
    ],
)
def test_bad_questions(model, ask, message):
    with pytest.raises(FuzzrecError, match=message):
        ask(model)
