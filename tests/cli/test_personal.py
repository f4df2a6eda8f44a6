"""One person's export from another site leads straight to picks."""

import io
from pathlib import Path

import polars as pl
import pytest

import fuzzrec
from fuzzrec.data.titles import find_titles

LIBRARY = '''Book Id,Title,Author,ISBN,ISBN13,My Rating,Exclusive Shelf
1,Moss Road,Writer A,"=""000000001X""","=""9780000000011""",5,read
2,Fern Gate,Writer A,"=""""","=""""",0,to-read
3,"Reed Hall (Hall, #1)",Writer B,"=""""","=""""",2,read
4,Pine Dock,Writer B,"=""""","=""""",0,to-read
'''
TITLES = ["Moss Road", "Fern Gate", "Reed Hall (Halls #1)", "Reed Hall (Halls #2)", "Elm Yard"]
FILMS = {
    "by name": "Date,Name,Year,Letterboxd URI,Rating\n,Alien,1979,x,5\n,Toy Story,1996,y,1\n,Aliens,2031,z,3",
    "out of ten": "Const,Your Rating,Title,Year\ntt1,10,Alien,1979\ntt2,1,Toy Story,1995\ntt3,6,Unheard Of,",
}


def books(ids):
    ratings = [(user, id, 1 + (user + at) % 5) for user in range(6) for at, id in enumerate(ids)]
    data = fuzzrec.read(pl.DataFrame(ratings, ["u", "i", "r"], orient="row"), {"id": ids, "title": TITLES})
    return fuzzrec.ItemNeighbors().fit(data)


def test_an_export_alone_is_one_user():
    data = fuzzrec.read(io.StringIO(LIBRARY))
    assert (len(data.users), data.rating.tolist(), data.summary().unrated) == (1, [5, 2], 2)
    assert "one person" in data.notes[0]


@pytest.mark.parametrize(
    ("ids", "how"),
    [
        ([1, 2, 3, 8, 9], "3 by id and 0 by title"),
        ([4, 3, 2, 1, 9], "0 by id and 3 by title"),
        (["000000001X", "b", "c", "d", "e"], "1 by id and 2 by title"),
    ],
)
def test_items_are_matched_by_id_or_title_and_counted(caplog, ids, how):
    model = books(ids)
    picks = model.recommend(ratings=io.StringIO(LIBRARY))
    assert picks.equals(model.recommend(ratings={ids[0]: 5, ids[2]: 2}, exclude=[ids[1]]))
    assert "Matched 3 of 4 items" in caplog.text
    assert how in caplog.text
    assert "'Pine Dock'" in caplog.text


@pytest.mark.parametrize("export", FILMS.values(), ids=FILMS)
def test_films_are_matched_by_title_and_year_on_the_models_scale(run, films, export):
    Path("mine.csv").write_text(export)
    scale = fuzzrec.load(films).data.scale
    ran = run("recommend", films, "--ratings", "mine.csv", "--format", "json")
    typed = ["--like", f"Alien={scale.high}", "--like", f"Toy Story={scale.low}"]
    assert ran.rows == run("recommend", films, *typed, "--format", "json").rows
    assert "Matched 2 of 3 items in mine.csv" in ran.err
    assert "Alien" in run("explain", films, "--item", "Aliens", "--ratings", "mine.csv").out


@pytest.mark.parametrize(
    ("title", "year", "item"),
    [
        ("Star Wars", 1977, 1),
        ("The Empire Strikes Back", 1980, 2),
        ("Star Wars", 1978, None),
        ("Star Wars", None, None),
        ("Kill Bill", 2003, None),
        ("Heat", 1995, 6),
    ],
)
def test_a_title_may_lack_its_subtitle_or_series_if_the_year_is_the_same(title, year, item):
    titles = [
        "Star Wars: Episode IV - A New Hope (1977)",
        "Star Wars: Episode V - The Empire Strikes Back (1980)",
        "Kill Bill: Vol. 1 (2003)",
        "Kill Bill: The Making (2003)",
        "Heat: The Making (1995)",
        "Heat (1996)",
    ]
    data = fuzzrec.read(items={"id": [1, 2, 3, 4, 5, 6], "title": titles})
    found = find_titles(data, pl.Series([title]), pl.Series([year]))[0]
    assert found == (data.items.find(item) if item else -1)


def test_a_frame_with_no_ratings_is_a_list_of_likes():
    model, mine = books([1, 2, 3, 8, 9]), pl.DataFrame({"Title": ["the moss road"]})
    assert model.predict([2], ratings=mine).equals(model.predict([2], ratings={1: 4}))


@pytest.mark.parametrize(
    ("export", "words"), [("Title,Rating\nUnheard Of,4", "--items"), ("u,i,r\n1,96,4\n2,96,3", "one person")]
)
def test_an_export_that_cannot_serve(run, films, export, words):
    Path("mine.csv").write_text(export)
    assert words in run("recommend", films, "--ratings", "mine.csv").error
