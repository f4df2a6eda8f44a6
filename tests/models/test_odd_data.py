"""Odd data gives a list for every goal: no error, no NaN, and parts that add up."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fuzzrec
from tests.reference import shop

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_stars(table, stars):
    return table.drop("quantity").with_columns(rating=np.random.default_rng(0).choice(stars, len(table)))


def with_a_bot(table, **columns):
    bot = pl.DataFrame({"user": 1, "quantity": 1, "time": shop.OPENING, "basket": 1} | columns)
    return pl.concat([table, bot.select(table.columns).cast(table.schema)])


MANY = np.arange(50_000)
ODD = {
    "one event each": lambda t: t.unique("user", keep="last", maintain_order=True),
    "one order each": lambda t: t.filter(pl.col("basket") == pl.col("basket").min().over("user")),
    "one item": lambda t: t.with_columns(item=1),
    "two items": lambda t: t.with_columns(pl.col("item") % 2),
    "nobody tries anything new": lambda t: t.with_columns(item=pl.col("user") % 40),
    "one basket": lambda t: t.with_columns(basket=1),
    "a giant basket": lambda t: with_a_bot(t, item=MANY[:1100]),
    "50,000 events of one user": lambda t: with_a_bot(
        t, item=MANY % 97, time=shop.OPENING + MANY, basket=-MANY
    ),
    "all times equal": lambda t: t.with_columns(time=shop.OPENING),
    "most times missing": lambda t: t.with_columns(time=pl.when(pl.col("user") % 9 == 0).then("time")),
    "baskets without times": lambda t: t.drop("time"),
    "steps only": lambda t: t.select("user", "item", step=pl.col("basket") % 50),
    "repeats with no order": lambda t: t.select("user", "item"),
    "ratings with repeats": lambda t: with_stars(t, [1, 2, 3, 4, 5]),
    "only dislikes": lambda t: fuzzrec.read(with_stars(t, [1, 2]), scale=(1, 5)),
    "all returned but one": lambda t: pl.concat(
        [t[:1], t.filter(quantity=1), t.with_columns(-pl.col("quantity").abs())]
    ),
    "a large catalog": lambda t: fuzzrec.read(
        t, pl.DataFrame({"item": MANY[:5000], "brand": MANY[:5000] % 7 + 0.5})
    ),
}


def ask_everything(model):
    user, item = model.data.users.values[0], model.data.items.values[0]
    questions = [
        who | {"goal": goal}
        for goal in ("next", "overall", "again")
        for who in ({}, {"user": user}, {"history": [item]})
    ]
    for question in [*questions, {"cart": [item]}, {"user": user, "cart": [item], "history": [item]}]:
        found = model.recommend(n=3, allow_seen=True, reasons=True, **question)
        assert len(found) or question.get("goal") == "again" or len(model.data.items) == 1, question
        for listed, score, confidence, reason in found["item", "score", "confidence", "reason"].rows()[:1]:
            why = model.explain(item=listed, **question)
            assert sum(part.contribution for part in why.parts) == pytest.approx(score, 1e-3, 1e-4), question
            assert 0 <= confidence <= 1
            assert why.reason == reason
    for goal in ("next", "overall", "again"):
        assert model.recommend_all(3, goal=goal)["score"].is_finite().all()
    assert model.similar_all(2, among=[item])["score"].is_finite().all()


def ask_before_and_after_an_update(model):
    ask_everything(model)
    user, newer = model.data.users.values[0], {"item": [9001, 9002]}
    newer |= {} if model.data.implicit else {"rating": [model.data.scale.high] * 2}
    updated = model.updated({"user": [user, 9000]} | newer)
    ask_everything(updated)
    assert updated.recommend(9000, goal="again")["item"].cast(int).to_list() == [9002]
    assert 9001 in updated.recommend(9000, cart=[9002], among=[9001])["item"].cast(int)


@pytest.mark.parametrize("users", [6, 230], ids=["fixed rules", "enough to learn"])
@pytest.mark.parametrize("name", ODD)
def test_odd_data(name, users):
    table = shop.orders(users).filter(pl.col("basket") % 50 >= 10)
    ask_before_and_after_an_update(fuzzrec.Hybrid().fit(ODD[name](table)))


@pytest.mark.parametrize("name", ["hybrid", "cases/plays", "cases/shop", "content", "user-neighbors"])
def test_a_file_of_release_0_1_0(name):
    ask_before_and_after_an_update(fuzzrec.load(Path(__file__).parent / "version-1" / f"{name}.fuzzrec"))


def test_thirty_rows_give_sensible_lists():
    weeks = [["tent", "pegs"], ["stove"], ["coffee"], ["coffee"], ["coffee"]]
    rows = [
        (user, item, shop.OPENING + 7 * shop.DAY * week, 10 * user + week)
        for user in range(5)
        for week, items in enumerate(weeks)
        for item in items
    ]
    table = pl.DataFrame(rows, ["user", "item", "time", "basket"], orient="row")
    model = fuzzrec.Hybrid().fit(table)

    def top(**question):
        return model.recommend(n=1, reasons=True, **question)["item", "reason"].row(0)

    assert top(history=["stove"]) == ("coffee", "often bought after item stove")
    assert top(cart=["tent"]) == ("pegs", "often bought with item tent")
    assert top(user=1, goal="again") == ("coffee", "you order this about every week")
    assert top()[0] == "coffee"
    assert model.recommend(history=["tent", "pegs"], goal="overall")["score"].min() > 0
