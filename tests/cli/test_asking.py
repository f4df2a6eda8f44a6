"""Goals, sessions, carts, every item's similar ones, and rules."""

from pathlib import Path

import polars as pl
import pytest

from tests import fitted
from tests.cli.test_recommend import JSON, as_json


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    fitted.orders().save(path := tmp_path_factory.mktemp("orders") / "orders.fuzzrec")
    return path


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ("--user 3 --goal Again", {"user": 3, "goal": "again"}),
        ("--user 3 --goal overall", {"user": 3, "goal": "overall"}),
        ("--history 20,4 --history 11", {"history": [20, 4, 11]}),
        ("--user 3 --history 20 --cart 11,12", {"user": 3, "history": [20], "cart": [11, 12]}),
        ("--cart 11 --goal cart", {"cart": [11]}),
    ],
)
def test_lists_and_explanations_are_the_librarys(run, orders, options, asked):
    rows = run("recommend", orders, *options.split(), *JSON).rows
    assert rows == as_json(fitted.orders().recommend(**asked))
    parts = run("explain", orders, *options.split(), "--item", rows[0]["item"], *JSON).rows
    assert sum(part["contribution"] for part in parts) == pytest.approx(rows[0]["score"], rel=1e-4)


def test_a_history_takes_titles(run, films):
    by_title = run("recommend", films, "--history", "Alien", "--history", "Toy Story", *JSON)
    assert by_title.rows == run("recommend", films, "--history", "96,211", *JSON).rows


def test_a_cart_keeps_out_only_its_own_items(run, orders):
    items = run("recommend", orders, "--history", 10, "--cart", 11, "--allow-seen", "-n", 30, *JSON).items
    assert set(items) == set(map(str, range(30))) - {"11"}


def test_lists_for_every_user_and_every_item(run, orders):
    model = fitted.orders()
    again = run("recommend", orders, "--all", "--goal", "again", *JSON)
    assert again.rows == as_json(model.recommend_all(goal="again"))
    assert run("similar", orders, "--all", "-n", 2, "-o", "similar.parquet").status == 0
    assert pl.read_parquet("similar.parquet").equals(model.similar_all(n=2))
    assert isinstance(run("similar", orders, "--all", *JSON).rows[0]["similar"], str)


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("recommend --history 1,999", "No item has the id '999'"),
        ("recommend --cart 999", "'999'"),
        ("recommend --cart=", "No item"),
        ("recommend --cart 1 --goal again", "cannot go with --cart"),
        ("recommend --user 1 --goal cart", "needs --cart"),
        ("recommend --user 1 --goal soon", "'next'"),
        ("recommend --goal next", "Say for whom"),
        ("recommend --all --history 1", "--all cannot go"),
        ("similar", "--item ITEM or --all"),
        ("similar --all --item 1", "--item ITEM or --all"),
        ("rules -n 0", "-n"),
        ("rules -o folder", ".svg, .png, .pdf, .html for a drawing"),
        ("rules -o nowhere/rules.svg", "no folder"),
        ("rules -o rules.svg -n 3", "leave out -n"),
    ],
)
def test_a_bad_question_gets_one_line(run, orders, command, error):
    assert error in run(*command.split(), orders).error


def test_rules_are_printed(run, orders):
    table = fitted.orders().rules()
    assert run("rules", orders, *JSON).rows == table.to_dicts()
    assert run("rules", orders, "--goal", "cart", "-n", 2, "-o", "rules.csv").status == 0
    assert pl.read_csv("rules.csv").equals(table.filter(goal="cart").head(2))
    assert len(run("rules", orders, "-n", 1).out.splitlines()) == 1 + 4


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("SVG", b"<?xml")])
def test_rules_are_drawn(run, orders, ending, start):
    assert run("rules", orders, "--goal", "overall", "-o", f"rules.{ending}").status == 0
    assert Path(f"rules.{ending}").read_bytes().startswith(start)


def test_a_page_has_the_learned_sets_and_the_rules(run):
    fitted.sample().save("sample.fuzzrec")
    assert run("rules", "sample.fuzzrec", "--goal", "overall", "-o", "rules.html").status == 0
    page, rules = Path("rules.html").read_text(encoding="utf-8"), fitted.sample().rules("overall")["rule"]
    assert ">very strong</text>" in page
    assert page.count("<li>") == len(rules)


def test_a_model_with_no_rules_says_so(run, films):
    assert "has no rules" in run("rules", films).error
