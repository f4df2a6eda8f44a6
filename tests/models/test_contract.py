"""What every model promises."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec import FuzzrecError
from fuzzrec.io.inference.descriptions import catalog_row
from fuzzrec.models.copies import with_items
from fuzzrec.models.presets import PRESETS
from tests.reference import generated

RATINGS, CATALOG = generated.ratings(90), generated.catalog(43)
PEOPLE = generated.by_user(RATINGS)
PAIRS = pl.DataFrame({"user": np.arange(120) % 90 + 1, "item": np.arange(120) % 43 + 1})
COLUMNS = ["rank", "item", "title", "score", "confidence", "source"]


@pytest.fixture(scope="module", params=PRESETS)
def name(request):
    return request.param


def fitted(name, ratings=RATINGS, catalog=CATALOG, **options):
    if name == "trending":  # It needs a clock.
        ratings = ratings.with_columns(time=10**9 + 86_400 * ((pl.col("user") * 7 + pl.col("item")) % 50))
    return fuzzrec.model(name).fit(fuzzrec.read(ratings, items=catalog, **options))


@pytest.fixture(scope="module")
def model(name):
    return fitted(name)


def test_a_list(model):
    found = model.recommend(1, n=8)
    assert found.columns == COLUMNS
    assert found["rank"].to_list() == list(range(1, 9))
    assert found["title"].to_list() == [f"Film {item}" for item in found["item"]]
    assert found["score"].is_sorted(descending=True)
    assert found["confidence"].to_list() == pytest.approx(
        (found["score"].clip(0) / found["score"][0]).to_list()
    )
    assert found["source"][0] == model.name
    assert not set(found["item"]) & PEOPLE[1].keys()


def test_ids_are_compared_as_text(model):
    assert model.recommend("1").equals(model.recommend(1))
    assert model.similar("3").equals(model.similar(3))
    assert model.predict(PAIRS.cast(pl.String))["prediction"].equals(model.predict(PAIRS)["prediction"])
    with pytest.raises(FuzzrecError, match="'01'"):
        model.recommend("01")


def test_a_batch_is_its_single_lists(model):
    everyone = model.recommend_all(5, exclude=[2], reasons=True)
    assert everyone.columns == ["user", *COLUMNS, "reason"]
    for user in (1, 45, 90):
        assert len(everyone.filter(user=user)) == 5
        assert (
            everyone.filter(user=user)
            .drop("user")
            .equals(model.recommend(user, 5, exclude=[2], reasons=True))
        )


def test_predictions_do_not_depend_on_the_other_pairs(model):
    together = model.predict(PAIRS, parts=True)
    assert model.predict(PAIRS[::-7])["prediction"].to_list() == pytest.approx(
        together["prediction"][::-7].to_list(), abs=1e-5
    )
    total = together.drop("user", "item", "prediction", "source").sum_horizontal().clip(1, 5)
    assert total.to_list() == pytest.approx(together["prediction"].to_list())


def test_a_visitor_is_served_as_a_known_user_is(model):
    if model.kind == "user-neighbors":  # The visitor would rightly find the known user as a neighbor.
        assert model.recommend(ratings=PEOPLE[1])["source"][0] == model.name
        return
    assert model.recommend(ratings=PEOPLE[1]).equals(model.recommend(1))
    known = model.predict(pl.DataFrame({"user": 1, "item": [3, 4]}))
    assert model.predict([3, 4], ratings=PEOPLE[1]).equals(known.drop("user"))


def test_new_ratings_on_top_of_a_known_users(model):
    top, rated = model.recommend(1)["item"][0], next(iter(PEOPLE[1]))
    found = model.recommend(1, n=43, ratings={top: 5, rated: None})["item"]
    assert top not in found
    assert rated in found


@pytest.mark.parametrize(
    "who",
    [
        {"user": 2},
        {"ratings": {1: 5, 2: 1, 3: 4}},
        {"user": 2, "prefer": "genres=Drama", "avoid": {"genres": "Horror"}},
    ],
)
def test_parts_reproduce_every_score(model, who):
    found = model.recommend(n=43, reasons=True, **who)
    assert len(found) == 43 - len(who.get("ratings", PEOPLE[2]))
    for row in found.gather_every(4).iter_rows(named=True):
        why = model.explain(item=row["item"], **who)
        assert (why.score, why.source, why.reason) == (row["score"], row["source"], row["reason"])
        assert why.confidence == pytest.approx(row["confidence"])
        assert sum(part.contribution for part in why.parts) == pytest.approx(why.score, abs=1e-5)
        assert row["title"] in str(why)


def test_a_dislike_is_never_a_reason_in_favor(model):
    ratings = PEOPLE[2]  # The papers' presets say nothing of a short history.
    parts = [part for item in range(1, 44) for part in model.explain(item=item, ratings=ratings).parts]
    assert any(part.contribution > 0 for part in parts)
    traced = [part for part in parts if part.item is not None]
    assert bool(traced) == (model.kind not in ("user-neighbors", "popular", "trending"))
    from_dislikes = {part.contribution > 0 for part in traced if ratings[part.item] <= 2}
    assert from_dislikes == ({False} if model.kind == "hybrid" else set())


def test_stated_tastes(model):
    found = model.recommend(n=5, prefer="genres=Horror", avoid="genres=Comedy").join(CATALOG, on="item")
    assert len(found) == 5
    assert all("Horror" in genres and "Comedy" not in genres for genres in found["genres"])


def test_zero_is_a_rating(name):
    model = fitted(name, pl.concat([RATINGS, generated.table((99, 1, 0.0), (99, 2, 4.0))]), scale=(0, 5))
    assert 1 not in model.recommend(99, n=43)["item"]
    guess = model.predict(pl.DataFrame({"user": [99], "item": [12345]})).row(0, named=True)
    assert (
        guess["prediction"] == 2
        if guess["source"] == "user mean"
        else guess["prediction"] < RATINGS["rating"].mean()
    )


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-10, 10)])
def test_another_scale(name, model, low, high):
    stretched = fitted(name, RATINGS.with_columns(rating=low + (pl.col("rating") - 1) / 4 * (high - low)))
    predictions = stretched.predict(PAIRS)["prediction"]
    assert predictions.is_between(low, high).sum() == len(PAIRS)
    if (
        model.settings.get("similarity") != "cosine" or model.kind == "content"
    ):  # Raw cosine depends on where 0 is.
        assert stretched.recommend(1)["item"].equals(model.recommend(1)["item"])
        back = 1 + (predictions - low) / (high - low) * 4
        assert back.to_list() == pytest.approx(model.predict(PAIRS)["prediction"].to_list(), abs=1e-3)


@pytest.mark.parametrize("level", [3.0, 0.1])
def test_everyone_rates_everything_the_same(name, level):
    model = fitted(name, RATINGS.with_columns(rating=level))
    assert model.predict(PAIRS)["prediction"].to_list() == pytest.approx([level] * len(PAIRS), abs=1e-5)
    assert model.recommend_all(3)["score"].is_finite().sum() == 3 * len(PEOPLE)


def test_unknown_users_and_items_in_a_batch(model):
    found = model.predict(
        pl.DataFrame({"user": ["nobody", "1", "nobody"], "item": ["1", "nothing", "nothing"]})
    )
    assert found["prediction"].is_between(1, 5).sum() == 3
    assert model.name not in found["source"]
    baseline = model if isinstance(model, fuzzrec.Popular) else fitted("popular")
    lists = model.recommend_all(3, users=["nobody", 1], exclude=[baseline.recommend()["item"][0]])
    fallback = lists.filter(user="nobody")
    assert fallback["item"].equals(baseline.recommend(n=4)["item"][1:])
    assert set(fallback["source"]) == {baseline.name}


def test_only_one_item_is_left(name):
    table = generated.table(*[(1, item, 4.0) for item in range(1, 5)], (2, 5, 3.0))
    assert fitted(name, table, CATALOG.head(5)).recommend(1, n=3)["item"].to_list() == [5]


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "trending"])  # It needs two times.
def test_one_rating(name):
    model = fitted(name, generated.table((1, 1, 5.0)), CATALOG.head(9))
    assert len(model.recommend(1)) == 8
    assert model.predict(PAIRS)["prediction"].is_finite().sum() == len(PAIRS)


def test_filters_keep_scores_and_order(model):
    whole = model.recommend(1, n=43).drop("rank")
    items, seen = whole["item"].to_list(), next(iter(PEOPLE[1]))
    assert model.recommend(1, n=3, exclude=items[:2]).drop("rank").equals(whole[2:5])
    assert (
        model.recommend(1, among=[items[6], seen, items[1], "not stocked"]).drop("rank").equals(whole[[1, 6]])
    )
    recent = whole.filter(pl.col("item").is_in(CATALOG.filter(pl.col("year") >= 1990)["item"].to_list()))
    assert model.recommend(1, n=43, where="year>=1990").drop("rank").equals(recent)
    assert model.recommend(1, among=[seen], allow_seen=True)["item"].to_list() == [seen]
    assert model.recommend(1, among=[]).is_empty()


def test_similar_lists_are_filtered_and_refilled(model):
    whole = model.similar([1, 2], n=4, reasons=True)
    assert len(whole) == 4
    assert not {1, 2} & set(whole["item"])
    assert model.similar([1, 2], n=3, exclude=whole["item"][0])["item"].equals(whole["item"][1:])


def test_seen_but_unrated_items_are_not_listed(name):
    model = fitted(name, pl.concat([RATINGS, generated.table((1, 41, 0.0))]), unrated=0)
    assert set(model.recommend(1, n=43)["item"]) == set(range(1, 44)) - {41, *PEOPLE[1]}
    assert 41 not in model.recommend(1, n=43, ratings={42: 5})["item"]
    assert 41 in model.recommend(2, n=43)["item"]


def test_variety_trades_score_for_unlike_items(model):
    def likeness(variety):
        lists = model.recommend_all(4, variety=variety)
        pairs = lists.join(lists, on="user").filter(pl.col("item") < pl.col("item_right"))
        assert len(pairs) == 90 * 6
        assert lists.filter(rank=1)["item"].equals(model.recommend_all(1)["item"])
        return model.fitted.known.similarities(
            pairs["item"].to_numpy() - 1, pairs["item_right"].to_numpy() - 1
        ).mean()

    assert likeness(0.9) < likeness(0.3) < likeness(0)


def test_identical_items_and_shuffled_rows(name):
    twins = [RATINGS.filter(item=1).with_columns(item=pl.lit(item, pl.Int64)) for item in range(101, 106)]
    ratings = pl.concat([RATINGS, *twins])
    catalog = pl.concat(
        [CATALOG, *(CATALOG.head(1).with_columns(item=pl.lit(i, pl.Int64)) for i in range(101, 106))]
    )
    with fuzzrec.using(threads=1):
        plain = fitted(name, ratings, catalog).recommend_all(48)
    with fuzzrec.using(threads=3):
        shuffled = fitted(name, *(t.sample(fraction=1, shuffle=True, seed=1) for t in (ratings, catalog)))
        assert shuffled.recommend_all(48).equals(plain)


def test_another_hash_seed():
    program = (
        "import fuzzrec; from tests.reference import generated, shop\n"
        "data = fuzzrec.read(shop.reviews(210), generated.catalog(shop.ITEMS))\n"
        "for name in ('hybrid', 'content', 'fprs', 'item-neighbors'):\n"
        "    print(fuzzrec.model(name).fit(data).recommend_all(users=range(1, 50), reasons=True).write_csv())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("kind", ["hybrid", "content", "user-neighbors", "item-neighbors"])
def test_memory_grows_with_ratings_not_with_users_squared(kind):
    random, users = np.random.default_rng(0), 150_000
    items = (
        random.integers(0, 1000, (users, 1)) + random.integers(1, 300, (users, 3)).cumsum(axis=1)
    ) % 1000 + 1
    table = pl.DataFrame(
        {
            "user": np.repeat(np.arange(users), 3),
            "item": items.ravel(),
            "rating": random.integers(1, 6, 3 * users),
        }
    )
    data = fuzzrec.read(table, items=generated.catalog(1000))
    tracemalloc.start()
    try:
        with fuzzrec.using(threads=2):
            assert len(fuzzrec.model(kind).fit(data).recommend_all(1)) == users
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


def test_implicit_feedback_gives_lists_and_no_ratings(name):
    model = fitted(name, RATINGS.rename({"rating": "plays"}))
    assert len(model.recommend(1)) == 10
    with pytest.raises(FuzzrecError, match="implicit"):
        model.predict(PAIRS)


def test_an_item_added_after_fitting(model):
    model.predict(PAIRS)
    grown = with_items(model, catalog_row(model.data.catalog, "new", "New", {"genres": CATALOG["genres"][0]}))
    assert grown.recommend(1, among=["new"])["title"].to_list() == ["New"]
    assert grown.predict(pl.DataFrame({"user": [1], "item": ["new"]}))["prediction"].is_between(1, 5).item()
    assert len(grown.recommend(ratings={"new": 5})) == 10
    assert "new" not in model.recommend(1, n=99)["item"].cast(pl.String)


def test_concurrent_callers(name, model):
    fresh = fitted(name)
    assert len(model.recommend_all()) == 10 * len(PEOPLE)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            found.equals(model.recommend_all())
            for found in pool.map(lambda _: fresh.recommend_all(), range(4))
        )


def test_a_refit_forgets_the_old_data(name, model):
    again = fitted(name, generated.ratings(seed=5))
    again.recommend(1)
    assert again.fit(model.data).recommend(1).equals(model.recommend(1))


def test_saved_and_loaded(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = fuzzrec.load(tmp_path / "model")
    assert (type(loaded), loaded.name, loaded.settings) == (type(model), model.name, model.settings)
    assert loaded.recommend_all(reasons=True).equals(model.recommend_all(reasons=True))
    assert loaded.predict(PAIRS).equals(model.predict(PAIRS))


def test_a_title_stays_text(name):
    model = fitted(name, catalog=CATALOG.with_columns(title=pl.lit("<script>\x1b[31m")))
    why = model.explain(1, model.recommend(1)["item"][0])
    assert "\x1b" not in str(why)
    assert "<script>" not in why._repr_html_()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"user": 999}, "999"),
        ({"ratings": {999: 5}}, "999"),
        ({"ratings": {1: 6}}, "1 to 5"),
        ({"ratings": {1: float("nan")}}, "1 to 5"),
        ({"ratings": {1: "good"}}, "1 to 5"),
        ({"ratings": [1, 2]}, "by item"),
        ({"user": 1, "n": 0}, "at least 1"),
        ({"user": 1, "variety": 2}, "0 to 1"),
        ({"user": 1, "exlude": [1]}, "'exclude'"),
        ({"user": 1, "among": ["x"]}, "known item"),
        ({"prefer": "genres=Horor"}, "Horror"),
    ],
)
def test_a_bad_request_names_its_cause(request_, message):
    with pytest.raises(FuzzrecError, match=message):
        fitted("popular").recommend(**request_)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fprz", {}, "'fprs'"),
        ("content", {"alpah": 2}, "'alpha'"),
        ("content", {"similarity": "jacard"}, "'jaccard'"),
        ("content", {"alpha": 1}, "greater than 1"),
        ("fprs", {"k": 0}, "'k'"),
        ("fprs", {"partition": "deviaton"}, "'deviation'"),
        ("fwrs", {"partition": None}, "partition"),
        ("hybrid", {"ridge": float("nan")}, "'ridge'"),
    ],
)
def test_a_bad_setting_is_refused_at_once(name, settings, message):
    with pytest.raises(FuzzrecError, match=message):
        fuzzrec.model(name, **settings)


def test_asking_before_fitting(name):
    with pytest.raises(FuzzrecError, match="fit"):
        fuzzrec.model(name).recommend(1)


def test_arguments_in_other_forms(model):
    assert model.predict(PAIRS.to_numpy()).equals(model.predict(PAIRS))
    assert model.predict(PAIRS.clear()).columns == model.predict(PAIRS).columns
    top = model.recommend(1, 3)["item"].to_list()
    users = pl.DataFrame({"user": [1], "item": [2]})
    found = model.recommend_all(3, users=users, exclude=iter(top), where=np.array(["year>0", "year<3000"]))
    assert found.drop("user").equals(model.recommend(1, 3, exclude=top))
    assert model.recommend(prefer=pl.Series(["Genres==drama"])).equals(model.recommend(prefer="genres=Drama"))
