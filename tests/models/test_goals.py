"""Under learned rules, every goal finds what was planted, and every way of asking agrees with the others."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec.ranking.learning import LENGTHS
from tests.reference import generated, shop
from tests.reference.shop import COFFEE, MILK, NEW_HIT, OLD_HIT

GOALS = ["next", "overall", "again"]
ORDERS, CATALOG, EVERY = shop.orders(), generated.catalog(shop.ITEMS + 3), 200
QUESTIONS = [
    {},
    {"user": 12},
    {"user": 12, "allow_seen": True},
    {"user": 12, "goal": "overall"},
    {"user": 12, "goal": "overall", "allow_seen": True},
    {"user": 12, "goal": "again"},
    {"user": 12, "goal": "again", "history": [60, 3]},
    {"history": [4]},
    {"history": [4, 60, 5, 4], "allow_seen": True},
    {"history": [4], "goal": "overall"},
    {"user": 12, "history": [3, 4]},
    {"cart": [31]},
    {"cart": [31, 60], "history": [4]},
    {"user": 12, "cart": [31, 33], "allow_seen": True},
    {"user": 12, "prefer": "genres=Drama", "allow_seen": True},
    {"user": 900},
    {"user": 900, "goal": "again"},
    {"user": 900, "cart": [500]},
]


@pytest.fixture(scope="module")
def reviews_model():
    return fuzzrec.Hybrid().fit(fuzzrec.read(shop.reviews(), CATALOG))


@pytest.fixture(scope="module", params=["shop_model", "reviews_model"])
def model(request):
    """Updated with a new user and a new item, and with more events of an old user."""
    fitted = request.getfixturevalue(request.param)
    newer = {"user": [900, 900, 900, 15], "item": [7, 500, 8, 500]}
    return fitted.updated(newer if fitted.data.implicit else newer | {"rating": [5, 4, 5, 5]})


def test_the_rules_are_learned_and_each_moves_one_way(shop_model, reviews_model):
    for fitted in (shop_model, reviews_model):
        goals = {goal: fitted.fitted.ranker(goal) for goal in [*GOALS, "cart"]}
        assert np.array_equal(goals["next"].rules.lengths, LENGTHS)
        for ranker in goals.values():
            for signal, effects in zip(ranker.signals, ranker.rules.effects, strict=True):
                assert (np.diff(np.insert(effects, 1, 0, axis=1)) * signal.sign >= 0).all(), signal.name


def test_the_next_volume_comes_first(shop_model):
    volumes = range(3, 27)
    found = [shop_model.recommend(history=[v - 1, v], n=2)["item"].to_list() for v in volumes]
    assert all(volume + 1 in top for volume, top in zip(volumes, found, strict=True))
    assert np.mean([top[0] == volume + 1 for volume, top in zip(volumes, found, strict=True)]) > 0.8


def test_the_order_of_a_session_matters(shop_model):
    for earlier, latest in ((5, 20), (20, 5)):
        found = shop_model.recommend(history=[earlier, latest], among=[6, 21])
        assert found["item"].to_list() == [latest + 1, earlier + 1]


def test_a_habit_comes_first_when_it_is_due(shop_model):
    buyers = (
        ORDERS.filter(item=COFFEE)
        .group_by("user")
        .agg(pl.col("time").max())
        .filter(pl.col("user") % 3 == 0, pl.col("user") % 4 > 0)
    )
    # Nearly half of the latest orders hold the new hit, so it has a fair claim to first place too.
    lists = shop_model.recommend_all(EVERY, goal="again", exclude=[shop.NEW_HIT])
    lists = lists.filter(item=COFFEE).join(buyers, "user")
    weeks = (ORDERS["time"].max() - pl.col("time")) // (7 * shop.DAY)
    due, fresh = lists.filter(weeks == 2), lists.filter(weeks == 0)
    assert (due["rank"] == 1).mean() > 0.7
    assert due["rank"].max() <= 2
    parts = shop_model.explain(due["user"][0], COFFEE, goal="again").parts
    assert {part.text for part in parts if part.kind == "repeat"} == {"you order this about every 3 weeks"}
    assert due["score"].mean() > fresh["score"].mean()


def test_one_list_holds_habits_and_new_items(shop_model):
    lists = shop_model.recommend_all(3, users=range(4, 321, 4), allow_seen=True)
    assert len(lists.filter(item=MILK)) == 80
    assert len(lists.join(ORDERS, ["user", "item"], how="anti")) > 40


def test_a_stranger_gets_what_sells_now(shop_model):
    top = shop_model.recommend(n=1, reasons=True)
    assert top["item"][0] == NEW_HIT
    assert top["reason"][0].startswith("selling fast")
    assert shop_model.recommend_all(1, users=["nobody"])["item"][0] == NEW_HIT
    assert fuzzrec.Popular().fit(shop_model.data).recommend(n=1)["item"][0] == OLD_HIT


@pytest.mark.parametrize("user", [None, 13])
def test_a_cart_gets_its_partner(shop_model, user):
    for item in shop.PAIRED:
        partner = item + 1 if item % 2 else item - 1
        assert shop_model.recommend(user, 1, cart=[item], allow_seen=True)["item"][0] == partner


def test_the_sample_knows_what_comes_next(sample_model):
    towers, king = 283, 295
    top = sample_model.recommend(history=[towers], n=1, reasons=True)
    assert top["item"][0] == king
    assert top["reason"][0] == "often chosen after The Lord of the Rings: The Two Towers (2002)"
    assert set(sample_model.recommend(reasons=True)["reason"]) == {"popular lately"}


@pytest.mark.parametrize("question", QUESTIONS, ids=str)
def test_an_explanation_is_the_lists_score_in_parts(model, question):
    found = model.recommend(n=EVERY, reasons=True, **question)
    question = {name: value for name, value in question.items() if name != "allow_seen"}
    own = model.data.events().filter(user=question.get("user", 0))["item"]
    sources = {*own, *question.get("history", ()), *question.get("cart", ())}
    for row in pl.concat([found.head(3), found.gather_every(15)]).iter_rows(named=True):
        why = model.explain(item=row["item"], **question)
        assert (why.score, why.source, why.reason) == (row["score"], row["source"], row["reason"])
        assert sum(part.contribution for part in why.parts) == pytest.approx(why.score, abs=2e-4)
        for part in why.parts:
            assert part.item in sources if part.kind in ("sequence", "together", "repeat", "rating") else True
    assert len(found)


@pytest.mark.parametrize("question", QUESTIONS, ids=str)
def test_an_explanation_has_the_lists_confidence(model, question):
    found = model.recommend(n=4, **question)
    question = {name: value for name, value in question.items() if name != "allow_seen"}
    confidences = [model.explain(item=item, **question).confidence for item in found["item"]]
    assert confidences == pytest.approx(found["confidence"].to_list())


@pytest.mark.parametrize("question", QUESTIONS, ids=str)
def test_neither_a_filter_nor_n_changes_a_score(model, question):
    whole = model.recommend(n=EVERY, reasons=True, **question).drop("rank")
    assert whole["score"].is_sorted(descending=True)

    def some(n, **filters):
        return model.recommend(n=n, reasons=True, **question, **filters).drop("rank")

    assert_frame_equal(some(2), whole.head(2), check_exact=True)
    assert_frame_equal(some(3, exclude=whole["item"][0]), whole[1:4], check_exact=True)
    assert_frame_equal(some(5, among=whole["item"].tail(5)), whole.tail(5), check_exact=True)


@pytest.mark.parametrize("allow_seen", [False, True])
@pytest.mark.parametrize("goal", GOALS)
def test_a_batch_is_its_single_lists(model, goal, allow_seen):
    options = {"n": 6, "goal": goal, "allow_seen": allow_seen}
    everyone, few = (
        model.recommend_all(**options),
        model.recommend_all(users=[900, 15, 1], reasons=True, **options),
    )
    for user in (1, 15, 900):
        single = model.recommend(user, reasons=True, **options)
        assert len(single)
        assert_frame_equal(few.filter(user=user).drop("user"), single, check_exact=True)
        assert_frame_equal(everyone.filter(user=user).drop("user"), single.drop("reason"), check_exact=True)


def test_similar_all_is_each_similar(model):
    everything = model.similar_all(5, reasons=True)
    for item in (1, 31, COFFEE, shop.ITEMS + 1, 500):
        own = everything.filter(item=item).drop("item").rename({"similar": "item"})
        assert_frame_equal(own, model.similar(item, 5, reasons=True), check_exact=True)


@pytest.mark.parametrize("goal", GOALS)
def test_an_update_equals_giving_the_history(shop_model, goal):
    newer = {"user": 12, "item": [3, COFFEE, 4], "time": ORDERS["time"].max() + np.arange(1, 4)}
    options = {"n": 20, "goal": goal, "allow_seen": True, "reasons": True}
    assert_frame_equal(
        shop_model.updated(pl.DataFrame(newer)).recommend(12, **options),
        shop_model.recommend(12, history=newer["item"], **options),
    )


def test_later_events_teach_the_rules_nothing(shop_model):
    """Most goals are fitted when first asked for, which here is after the update."""
    newer = shop.orders(60, seed=1).with_columns(
        pl.col("user", "basket") + 10**8, pl.col("time") - shop.DAY, pl.col("item").reverse()
    )
    updated = fuzzrec.Hybrid().fit(shop_model.data).updated(newer)
    assert_frame_equal(answers(updated, QUESTIONS[:-3]), answers(shop_model, QUESTIONS[:-3]))


def answers(model, questions=QUESTIONS):
    return pl.concat([model.recommend(n=30, reasons=True, **question) for question in questions])


def test_saved_and_loaded(model, tmp_path):
    model.save(tmp_path / "model")
    assert_frame_equal(answers(fuzzrec.load(tmp_path / "model")), answers(model), check_exact=True)


def test_neither_the_order_of_rows_nor_the_threads_change_anything(shop_model):
    shuffled = (table.sample(fraction=1, shuffle=True, seed=1) for table in (ORDERS, CATALOG))
    with fuzzrec.using(threads=3):
        found = answers(fuzzrec.Hybrid().fit(fuzzrec.read(*shuffled)), QUESTIONS[:-3])
    assert_frame_equal(found, answers(shop_model, QUESTIONS[:-3]), check_exact=True)


@pytest.mark.parametrize("question", [{"goal": goal} for goal in GOALS] + [{"cart": [31]}], ids=str)
def test_a_dislike_or_a_return_never_counts_in_favor(model, question):
    events = model.data.events()
    if model.data.implicit:
        unwanted = events.group_by("user", "item").agg(pl.col("count").sum()).filter(count=0)
    else:
        unwanted = events.filter(pl.col("rating") <= 2)
    assert model.recommend_all(EVERY, goal="again").join(unwanted, ["user", "item"]).is_empty()
    for user in unwanted["user"].unique().sort()[:3]:
        own = set(unwanted.filter(user=user)["item"]) - {31}
        parts = [p for item in {*own, *range(1, 104, 5)} for p in model.explain(user, item, **question).parts]
        assert any(part.contribution > 0 for part in parts)
        assert [part for part in parts if part.item in own and part.contribution > 0] == []


def test_a_reason_names_the_pattern_that_was_planted(shop_model):
    def reasons(items, question):
        return [shop_model.recommend(among=[i], reasons=True, **question(i))["reason"][0] for i in items]

    assert reasons(range(5, 25), lambda item: {"history": [item - 2, item - 1]}) == [
        f"often bought after Film {item - 1}" for item in range(5, 25)
    ]
    assert reasons(shop.PAIRED[1::2], lambda item: {"user": 13, "cart": [item - 1], "allow_seen": True}) == [
        f"often bought with Film {item}" for item in shop.PAIRED[::2]
    ]
    habit = shop_model.recommend_all(users=range(3, 321, 3), goal="again", among=[COFFEE], reasons=True)
    assert set(habit["reason"]) == {"you order this about every 3 weeks"}


def test_nobody_is_said_to_have_passed_over_what_they_buy(shop_model):
    parts = shop_model.explain(12, MILK, goal="again").parts
    assert parts
    assert [part.text for part in parts if "passed it over" in part.text] == []


def test_a_bestseller_that_was_returned_is_not_offered_again(shop_model):
    model = shop_model.updated({"user": [1, 1], "item": [NEW_HIT] * 2, "quantity": [1, -5]})
    assert NEW_HIT not in model.recommend(1, allow_seen=True)["item"]
    assert [part for part in model.explain(1, NEW_HIT).parts if part.contribution > 0] == []


def test_only_the_carts_own_items_are_left_out(shop_model):
    found = shop_model.recommend(n=EVERY, history=[31], cart=[32], allow_seen=True)["item"]
    assert set(CATALOG["item"]) - set(found) == {32}
