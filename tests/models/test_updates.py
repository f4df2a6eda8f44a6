"""Later events count with no refit, and nothing else changes a model."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import FuzzrecError
from fuzzrec.cli import main
from tests.reference import generated
from tests.service.harness import serving

RATINGS = generated.ratings(70).with_columns(time=1_700_000_000 + pl.int_range(pl.len()) * 7919 % 1000)
DATA = fuzzrec.read(RATINGS, generated.catalog(43))
SAID = {RATINGS["item"][0]: 1.0, 41: 5.0, 7: 4.0}
PAIRS = pl.DataFrame({"user": [2, 3, 4], "item": [5, 6, 42]})
KINDS = ["hybrid", "content", "user-neighbors", "item-neighbors", "popular", "fprs"]


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return fuzzrec.model(request.param).fit(DATA)


def events(user, said=SAID):
    return generated.table(*((user, item, rating) for item, rating in said.items()))


def same(left, right):
    assert len(left)
    assert_frame_equal(left, right, rel_tol=1e-5, abs_tol=1e-7)


@pytest.mark.parametrize(("user", "known"), [(1, 1), (500, None)])
def test_an_update_equals_giving_the_ratings(model, user, known):
    updated = model.updated(events(user))
    same(
        updated.recommend(user, 20, reasons=True),
        model.recommend(known, 20, ratings=SAID, goal="next", reasons=True),
    )


@pytest.mark.parametrize("user", [1, 500])
def test_an_update_equals_the_services_live_ratings(model, user, tmp_path):
    updated = model.updated(events(user))
    with serving(model, tmp_path / "feedback.db") as client:
        for item, rating in SAID.items():
            assert client.put(f"/users/{user}/ratings/{item}", json={"rating": rating}).is_success
        live = client.get(f"/users/{user}/recommendations").json()["items"]
        guess = client.post("/predictions", json={"pairs": [{"user": str(user), "item": "9"}]}).json()
    expected = dict(updated.recommend(user)["item", "score"].rows())
    assert {int(row["item"]): row["score"] for row in live} == pytest.approx(expected, abs=1e-5)
    assert guess["items"][0]["prediction"] == pytest.approx(updated.predict([(user, 9)])["prediction"][0])


@pytest.mark.parametrize(("user", "item"), [(1, 7), (500, 7), (1, 900), (500, 900)])
def test_other_people_and_the_original_are_unchanged(model, user, item):
    before = model.recommend_all(5)
    updated = model.updated(events(user, {item: 5.0}))
    assert item not in updated.recommend(user, 99)["item"]
    assert item in updated.recommend(2, 99, allow_seen=True)["item"]
    same(updated.recommend_all(5, users=range(2, 71)), before.filter(pl.col("user") > 1))
    same(updated.predict(PAIRS), model.predict(PAIRS))
    assert model.recommend_all(5).equals(before)
    assert len(model.data.events()) == len(RATINGS)


def test_updating_twice_and_through_a_file(model, tmp_path):
    first, second = events(500, {3: 5.0, 900: 4.0}), pl.concat([events(500, {3: 1.0}), events(1)])
    model.updated(first).save(tmp_path / "model")
    once = model.updated(pl.concat([first, second]).with_row_index("time", 1_700_001_000))
    for twice in (model.updated(first).updated(second), fuzzrec.load(tmp_path / "model").updated(second)):
        same(twice.recommend_all(5, reasons=True), once.recommend_all(5, reasons=True))
        same(twice.predict([(500, 4), (1, 900)]), once.predict([(500, 4), (1, 900)]))


def test_the_option_newer(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.fuzzrec")
    events(500).write_csv("today.csv")
    assert (
        main(["recommend", "model.fuzzrec", "--newer", "today.csv", "--user", "500", "-o", "top.parquet"])
        == 0
    )
    same(pl.read_parquet("top.parquet"), model.recommend(ratings=SAID, goal="next"))


@pytest.mark.parametrize("kind", KINDS)
def test_purchases_and_returns_add_to_the_earlier_ones(kind, tmp_path):
    rows = generated.table((1, 1, 3.0), (1, 2, 1.0), (2, 3, 1.0)).rename({"rating": "quantity"})
    model = fuzzrec.model(kind).fit(fuzzrec.read(rows, generated.catalog(4)))
    (file := tmp_path / "today.csv").write_text("user,item,quantity\n1,1,4\n")
    assert model.updated(file).data.frame().filter(item=1)["rating"].item() == 0.875
    file.write_text("user,item,quantity\n1,2,-1\n")
    assert model.updated(file).data.frame()["item"].to_list() == [1, 3]
    assert set(model.updated(file).recommend(1)["item"]) == {3, 4}
    for nothing in ("user,item,quantity\n", ""):
        file.write_text(nothing)
        assert model.updated(file).recommend_all().equals(model.recommend_all())


def test_a_day_with_nothing_that_counts_changes_nothing():
    model = fuzzrec.Popular().fit({"user": [1, 2], "item": ["tea", "jam"], "event": ["buy", "view"]})
    updated = model.updated({"user": [1], "item": ["jam"], "event": ["impression"]})
    assert updated.recommend_all().equals(model.recommend_all())


@pytest.mark.parametrize("saved", [False, True])
def test_newer_events_are_read_as_the_first_were(saved, tmp_path):
    def log(day):
        return {"wer": ["ann"], "was": ["tea"], "wie": ["share"], "wann": [day]}

    columns = {"user": "wer", "item": "was", "event": "wie", "time": "wann"}
    model = fuzzrec.Popular().fit(
        fuzzrec.read(log("01/02/2024"), columns=columns, events={"share": 3.5}, dates="day-first")
    )
    if saved:
        model.save(tmp_path / "model")
        model = fuzzrec.load(tmp_path / "model")
    assert model.updated(log("02/02/2024")).data.frame().rows() == [("ann", "tea", 0.875, 1_706_832_000)]


def test_the_rows_of_a_newer_file_come_after_the_first_files():
    model = fuzzrec.Popular().fit(fuzzrec.read({"user": [1, 1], "item": ["a", "b"]}, columns="step=row"))
    assert model.updated({"user": [1, 2], "item": ["c", "c"]}).data.events()["step"].to_list() == [1, 2, 3, 4]


def test_the_later_of_two_newer_ratings_counts_in_a_model_without_times():
    model = fuzzrec.Popular().fit(RATINGS.drop("time"))
    newer = {"user": [500, 500], "item": [7, 7], "rating": [5, 1], "time": ["2024-01-02", "2024-01-01"]}
    assert model.updated(newer).data.frame().filter(user=500)["rating"].to_list() == [5]


def test_newer_ratings_are_on_the_models_scale():
    model = fuzzrec.Popular().fit(DATA)
    assert model.updated(events(500, {7: 1.0})).data.frame().filter(user=500)["rating"].to_list() == [1]
    with pytest.raises(FuzzrecError, match="1 to 5"):
        model.updated(events(1, {7: 9.0}))


@pytest.mark.parametrize("kind", KINDS)
def test_settings_are_frozen(kind):
    model = fuzzrec.model(kind).fit(DATA)
    for name in [*model.settings, "data"]:
        with pytest.raises(AttributeError):
            setattr(model, name, -5)


@pytest.mark.parametrize("kind", KINDS)
def test_asking_changes_nothing(kind, tmp_path):
    questions = [
        lambda m: m.recommend(1, reasons=True, variety=0.5).rows(),
        lambda m: m.recommend(ratings=SAID, prefer="genres=Drama", where="year>1960").rows(),
        lambda m: m.predict(PAIRS, parts=True).rows(),
        lambda m: m.recommend_all(3).rows(),
        lambda m: m.similar([1, 42], reasons=True).rows(),
        lambda m: m.explain(2, 41).parts,
        lambda m: m.updated(events(500, {900: 5.0})).recommend(500).rows(),
    ]
    one, other = (fuzzrec.model(kind).fit(DATA) for _ in range(2))
    one.save(tmp_path / "before")
    answers = [ask(one) for ask in questions]
    assert [ask(other) for ask in reversed(questions)] == answers[::-1]
    assert [ask(one) for ask in questions] == answers
    for asked in (one, other):
        asked.save(tmp_path / "after")
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_the_library_names_a_keyword_and_a_command_its_option(tmp_path, capsys):
    (file := tmp_path / "log.csv").write_text("user,item,time\n1,2,01/02/2024\n")
    with pytest.raises(FuzzrecError, match='dates="day-first"') as caught:
        fuzzrec.read(file)
    assert "--dates" not in str(caught.value)
    assert main(["inspect", str(file)]) == 1
    assert "--dates day-first" in capsys.readouterr().err
    assert main(["recommend", "--user", "1", "--set", "ridge=-5"]) == 1
    assert "'ridge' cannot be '-5'" in capsys.readouterr().err
