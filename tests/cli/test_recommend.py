import csv
import io
from pathlib import Path

import polars as pl
import pytest

import fuzzrec

JSON = "--format", "json"
COLUMNS = ["rank", "item", "title", "score", "confidence", "source"]


@pytest.fixture(scope="module")
def model(films):
    return fuzzrec.load(films)


def id_of(model, title):
    return model.data.catalog.table.filter(title=title)["item"].item()


def as_json(frame):
    return frame.with_columns(pl.col("^(user|item)$").cast(pl.String)).to_dicts()


def test_the_first_command_explains_its_picks_and_says_that_the_sample_is_simulated(run):
    ran = run("recommend", "--like", "Alien", "--like", "Toy Story=2")
    header, *rows = ran.out.splitlines()
    assert (ran.status, len(rows)) == (0, 10)
    assert header.split()[-1] == "reason"
    assert any("Aliens (1986)" in row and "liked Alien (1979)" in row for row in rows)
    assert "simulated" in ran.err


def test_a_users_list_is_the_librarys(run, films, model):
    assert run("recommend", films, "--user", 42, "-n", 5, *JSON).rows == as_json(model.recommend(42, 5))


def test_a_visitors_ratings_and_tastes_reach_the_model(run, films, model):
    ratings = {
        id_of(model, t): r for t, r in [("Alien (1979)", 5), ("Toy Story (1995)", 2.5), ("Aliens (1986)", 1)]
    }
    expected = model.recommend(ratings=ratings, prefer="genres=War", avoid="genres=Comedy", variety=0.5)
    typed = ["--like", "alien", "--like", "Toy Story=2,5", "--dislike", "Aliens", "--variety", 0.5]
    ran = run("recommend", films, *typed, "--prefer", "genres=War", "--avoid", "genres=Comedy", *JSON)
    assert ran.rows == as_json(expected)


@pytest.mark.parametrize(("extra", "columns"), [([], COLUMNS), (["--reasons"], [*COLUMNS, "reason"])])
def test_csv_has_the_librarys_columns(run, films, extra, columns):
    ran = run("recommend", films, "--user", 1, "--format", "CSV", *extra)
    assert next(csv.reader(io.StringIO(ran.out))) == columns


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_everyones_lists_go_to_a_file(run, films, model, name):
    assert run("recommend", films, "--all", "-n", 2, "-o", name)[:2] == (0, "")
    written = pl.read_csv(name) if name.endswith("csv") else pl.read_parquet(name)
    assert written.equals(model.recommend_all(2))
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    "asker", [("recommend", "--user", 1), ("recommend", "--all"), ("similar", "--item", "id:1")]
)
def test_every_list_takes_the_filters(run, films, model, asker):
    Path("stock.csv").write_text("sku,price\n" + "".join(f"{id},9\n" for id in [*range(1, 200), 99999]))
    filters = [
        "--among",
        "stock.csv",
        "--exclude",
        "Alien",
        "--exclude",
        "113,130",
        "--where",
        "genres=Horror",
    ]
    ran = run(*asker, films, *filters, "--allow-seen", "-n", 500, *JSON)
    horror = model.data.catalog.table.filter(pl.col("genres").list.contains("Horror"))["item"]
    assert set(ran.items) == {id for id in horror if int(id) < 200} - {
        id_of(model, "Alien (1979)"),
        "113",
        "130",
    }
    assert "1 of 200" in ran.err


def test_a_file_of_items_may_hold_whole_titles_or_nothing(run, films):
    Path("stock.txt").write_text("aliens (1986)\nThe Thing (1982)\n")
    Path("sold.txt").touch()
    ran = run("recommend", films, "--like", "Alien", "--among", "stock.txt", "--exclude", "sold.txt", *JSON)
    assert {row["title"] for row in ran.rows} == {"Aliens (1986)", "The Thing (1982)"}


def test_a_list_that_the_filters_empty_says_so(run, films):
    ran = run("recommend", films, "--like", "Alien", "--among", "Alien", *JSON)
    assert ran.rows == []
    assert "--allow-seen" in ran.err


def test_a_name_that_is_both_an_item_and_a_file_is_not_guessed(run, films):
    Path("12").write_text("13\n14\n")
    asked = "recommend", films, "--like", "Alien", *JSON, "--among"
    assert "id:12 or ./12" in run(*asked, "12").error
    assert run(*asked, "id:12").items == ["12"]
    assert sorted(run(*asked, "./12").items) == ["13", "14"]


@pytest.mark.parametrize(
    ("typed", "id", "rating"),
    [
        ("2+2=5", "b", 5),
        ("2+2=5=4", "b", 4),
        ("2+2=4", "d", 4),
        ("E=mc2", "c", 5),
        ("=1+1", "7", 5),
        ("007=4", "007", 4),
    ],
)
def test_a_title_may_hold_an_equals_sign(run, shop, typed, id, rating):
    [part] = run("explain", *shop, "--model", "ftm", "--like", typed, "--item", "id:e", *JSON).rows
    assert (part["item"], part["rating"]) == (id, rating)


def test_a_match_on_part_of_a_title_is_said(run, films):
    assert "'Blade Runner (1982)'" not in run("similar", films, "--item", "blade runner").err
    assert "'The Silence of the Lambs (1991)'" in run("similar", films, "--item", "lambs").err


def test_similar_takes_a_basket(run, films, model):
    expected = model.similar([id_of(model, "Alien (1979)"), id_of(model, "Toy Story (1995)")])
    assert run("similar", films, "--item", "Alien", "--item", "Toy Story", *JSON).rows == as_json(expected)


def test_an_explanation_is_prose_or_parts_that_add_up_to_the_listed_score(run, films, model):
    best = run("recommend", films, "--user", 7, *JSON).rows[0]
    asked = "explain", films, "--user", 7, "--item", f"id:{best['item']}"
    assert run(*asked).out == f"{model.explain(7, best['item'])}\n"
    assert sum(part["contribution"] for part in run(*asked, *JSON).rows) == pytest.approx(best["score"], 1e-4)


def test_predict_keeps_the_pairs_and_reports_the_share_of_fallbacks(run, films, model):
    Path("pairs.csv").write_text("user,item\n7,96\nnobody,96\n")
    ran = run("predict", films, "pairs.csv", "--parts", *JSON)
    assert ran.rows == as_json(model.predict("pairs.csv", parts=True))
    fallbacks = sum(row["source"] != model.name for row in ran.rows)
    assert fallbacks > 0
    assert f"{fallbacks} of 2 predictions ({fallbacks / 2:.1%})" in ran.err


def test_reading_options_serve_the_pairs_of_a_saved_model(run, films):
    Path("pairs.csv").write_text("Wer,Was\n7,96\n", encoding="utf-16")
    options = "--encoding", "utf-16", "--column", "user=Wer", "--column", "item=Was"
    assert run("predict", films, "pairs.csv", *options, *JSON).items == ["96"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "--user ID"),
        (["--all", "--user", 1], "--all cannot"),
        (["--user", "nobody"], "--like"),
        (["--like", "Alein"], "Alien (1979)"),
        (["--like", "300"], "id:300"),
        (["--like", "Alien=9"], "1 to 5"),
        (["--like", "Alien=nan"], "1 to 5"),
        (["--like", "Alien=3*"], "a number"),
        (["--like", "Alien", "--dislike", "alien"], "two different"),
        (["--user", 1, "-n", 0], "at least 1"),
        (["--user", 1, "-n", "ten"], "'-n'"),
        (["--user", 1, "--among", "stock.csv"], "No file"),
        (["--user", 1, "--where", "genres=Horor"], "Horror"),
        (["--user", 1, "--set", "kk=3"], "'k'"),
        (["--user", 1, "--set", "k"], "KEY=VALUE"),
        (["--user", 1, "--model", "fprss"], "'fprs'"),
        (["--user", 1, "--format", "xml"], "'csv'"),
        (["--user", 1, "--threads", 0], "--threads"),
        (["--usr", 1], "--user"),
    ],
)
def test_a_mistake_is_one_line_that_helps(run, films, arguments, says):
    assert says in run("recommend", films, *arguments).error


@pytest.mark.parametrize(
    "mistake",
    [
        ["--like", "Alein"],
        ["--user", 0],
        ["--all", "-n", 0],
        ["--all", "-o", "no/x.csv"],
        ["--all", "-o", "x.pdf"],
    ],
)
def test_a_mistake_is_found_before_the_fit(run, monkeypatch, mistake):
    monkeypatch.setattr(fuzzrec.Hybrid, "fit", lambda *_: pytest.fail("It was fitted."))
    assert run("recommend", *mistake).error


@pytest.mark.parametrize("name", ["fprs", "ftm"])
def test_both_papers_models_run_on_movielens(run, real_data, name):
    rows = run("recommend", real_data / "ml-100k.zip", "--user", 42, "--model", name, *JSON).rows
    assert [row["source"] for row in rows] == [name] * 10


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("explain --item Alien --item Aliens --user 1", "--item is given 2 times"),
        ("recommend --user 1 --goal next --goal again", "--goal is given 2 times"),
        ("recommend --user 1 -n 3 -n4", "-n is given 2 times"),
        ("fit -o a.fuzzrec --output=b.fuzzrec", "--output is given 2 times"),
        ("inspect --items a.csv --items b.csv", "--items is given 2 times"),
        ("recommend --user 1 --model fprs --set k=3 --set K=4", "--set gives 'k' two"),
        ("inspect --column time=a --column timestamp=b", "--column gives 'time' two"),
        ("inspect --event buy=1 --event Buy=2", "--event gives 'buy' two"),
        ("inspect --attribute genres:set --attribute Genres:ranked", "--attribute gives 'genres' two"),
    ],
)
def test_no_repeated_option_is_dropped(run, command, words):
    assert words in run(*command.split()).error


def test_a_flag_may_be_repeated(run, films):
    assert len(run("recommend", films, "--user", 1, "--reasons", "--reasons", *JSON).rows) == 10
