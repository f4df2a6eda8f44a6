import polars as pl
import pytest

from fuzzrec import read
from fuzzrec.data.titles import find_item, search
from fuzzrec.errors import NotFoundError

TITLES = {
    1: "Aliens (1986)",
    2: "Alien (1979)",
    3: "Matrix, The (1999)",
    4: "Matrix Reloaded, The (2003)",
    5: "Hamlet (1948)",
    6: "Hamlet (1996)",
    7: "300 (2007)",
    8: "Seven (a.k.a. Se7en) (1995)",
    9: "Amélie (2001)",
    10: "Schindler's List (1993)",
    11: "Dune (Book 1)",
    12: "Dune (Book 2)",
    13: "千と千尋の神隠し (2001)",
    14: "1984 (1956)",
    15: "C (1978)",
    16: "C++ (1985)",
    300: "Quiz Show (1994)",
}


@pytest.fixture(scope="module")
def data():
    ratings = [(user, item, 4) for user, item in enumerate([1, 1, 1, 6, 6, 4])]
    return read(ratings, pl.DataFrame({"id": list(TITLES), "title": list(TITLES.values())}))


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("alien", 2),
        (2, 2),
        ("The Matrix", 3),
        ("MATRIX", 3),
        ("Matrix, The (1999)", 3),
        ("the matrix (1999)", 3),
        ("reloaded", 4),
        ("Hamlet (1948)", 5),
        ("hamlet 1996", 6),
        ("300 (2007)", 7),
        ("title:300", 7),
        ("id:300", 300),
        ("se7en", 8),
        ("amelie", 9),
        ("schindlers list", 10),
        ("dune (book 2)", 12),
        ("神隠し", 13),
        ("1984", 14),
        ("c", 15),
        ("C++", 16),
    ],
)
def test_find_item(data, text, item):
    assert data.items.values[find_item(data, text)] == item


@pytest.mark.parametrize(("text", "items"), [("300", (300, 7)), ("Hamlet", (6, 5)), ("dune", (11, 12))])
def test_what_could_mean_two_items_lists_them(data, refusal, text, items):
    message = refusal(find_item, data, text)
    assert all(f"{TITLES[item]!r} (id:{item})" in message for item in items)


@pytest.mark.parametrize(
    ("text", "hint"), [("Ailen", "Alien"), ("matirx", "Matrix"), ("30", "30'.$"), ("", "''.$"), ("(*", "'.$")]
)
def test_an_unknown_item(data, text, hint):
    with pytest.raises(NotFoundError, match=hint):
        find_item(data, text)


@pytest.mark.parametrize(
    ("query", "items"),
    [
        ("ali", [1, 2]),
        ("alien", [2, 1]),
        ("ham", [6, 5]),
        ("rel mat", [4]),
        ("hamlte", [6, 5]),
        ("", [1, 6]),
        ("%", []),
    ],
)
def test_search(data, query, items):
    assert data.items.values.gather(search(data, query)[:2]).to_list() == items


def test_a_year_column_tells_titles_apart():
    data = read(items={"id": ["a", "b"], "title": ["Dune", "Dune"], "year": [1984, 2021]})
    assert (find_item(data, "Dune (1984)"), find_item(data, "dune 2021")) == (0, 1)


def test_attribute_values_match_after_titles():
    titles = ["Emma", "Persuasion", "A Life of Austen", "Dracula"]
    authors = [["Jane Austen"], ["Jane Austen"], ["Anonymous"], ["Bram Stoker"]]
    items = pl.DataFrame({"id": [1, 2, 3, 4], "title": titles, "author": authors})
    data = read([(1, 2, 4)], items, attributes=["author:set"])
    assert data.items.values.gather(search(data, "AUST")).to_list() == [3, 2, 1]
