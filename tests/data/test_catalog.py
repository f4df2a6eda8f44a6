import pickle

import polars as pl
import pytest

from fuzzrec import read
from fuzzrec.data.catalog import Attribute
from fuzzrec.io.inference.descriptions import catalog_row


@pytest.fixture
def catalog(file):
    return lambda content, **options: read(items=file(content, "items.csv"), **options).catalog


def kinds(catalog):
    return {attribute.name: (attribute.kind, attribute.weight) for attribute in catalog.attributes}


@pytest.mark.parametrize(
    "cells",
    [
        ["Drama|Sci Fi", "drama ", "(no genres listed)"],
        ["Drama, Sci Fi", "Drama", ""],
        ["Drama; Sci Fi;", "Drama", "n/a"],
        ["Drama|Sci Fi|DRAMA", "Drama", None],
        ['["Drama","Sci Fi"]', '["Dr\\u0061ma"]', "[]"],
        ["['Drama', 'Sci Fi']", "Drama", "[]"],
        ["['Drama' 'Sci Fi']", "['Drama']", "[]"],
        ['{Drama,"Sci Fi"}', "{Drama}", "{}"],
        ['c("Drama", "Sci Fi")', "Drama", "character(0)"],
        ["[{'id': 1, 'name': 'Drama'}, {'id': 2, 'name': 'Sci Fi'}]", '[{"name": "Drama"}]', "[]"],
        [["Drama", "Sci Fi"], ["drama "], []],
        [[{"name": "Drama"}, {"name": "Sci Fi"}], [{"name": "Drama"}], None],
    ],
)
def test_every_way_to_write_a_list(cells):
    catalog = read(items=pl.DataFrame({"id": [1, 2, 3], "genres": cells})).catalog
    assert catalog.table["genres"].to_list() == [["Drama", "Sci Fi"], ["Drama"], None]
    assert kinds(catalog) == {"genres": ("set", 1)}


@pytest.mark.parametrize(
    "text",
    [
        "id,Drama,Sci Fi,in_stock / 1,1,1,1 / 2,1,0,0 / 3,0,0,1",
        "id,genres_Sci Fi,genres_Drama / 1,True,True / 2,False,True / 3,False,False",
        "id,is_Drama,is_Sci Fi,is_active / 1,1,1,1 / 2,1,0,0 / 3,0,0,1",
        "id,Drama,Sci Fi / 1,x,x / 2,x, / 3,,",
    ],
)
def test_a_column_per_genre(catalog, text):
    assert catalog(text).table["genres"].to_list() == [["Drama", "Sci Fi"], ["Drama"], None]


def test_commas_that_separate_nothing(catalog):
    table = catalog(
        'id,author,cast,genres / 1,"Austen, Jane","Al Bo, Jr., Cy Do",A|B / 2,"Eco, Umberto",Cy Do,"B, A" / '
        '3,"Le Guin, Ursula",,"Food, Drink|A"'
    ).table
    assert table["author"].to_list() == [["Austen, Jane"], ["Eco, Umberto"], ["Le Guin, Ursula"]]
    assert table["cast"][0].to_list() == ["Al Bo, Jr.", "Cy Do"]
    assert table["genres"].to_list() == [["A", "B"], ["B", "A"], ["Food, Drink", "A"]]


def test_kinds_are_inferred_and_ids_and_links_set_aside():
    count = range(30)
    frame = pl.DataFrame(
        {
            "Book ID": list(count),
            "Title": [f"Book {n}" for n in count],
            "Cast": ["Zed|Amy", "Bob|Cy"] * 15,
            "Genres": ["A|B", "B|C"] * 15,
            "Price": [f"${n},200.50" for n in range(1, 31)],
            "Published": [f"{1990 + n}-03-01" for n in count],
            "Moods": ["dark:0.5|calm:1", '{"dark": 0.2}'] * 15,
            "brand_id": [3, 4] * 15,
            "average_rating": [3.5, 4] * 15,
            "ISBN": [f"97800000{n * 37:05}" for n in count],
            "imdbId": [n * n for n in count],
            "ref": [f"AB-{n * 7:04}" for n in count],
            "cover": [f"https://example.org/{n}.jpg" for n in count],
            "about": ["A long tale of two towns and of the people who lived in them."] * 30,
            "image": ["/a", "/b"] * 15,
            "series": ["Book: 1", "Book: 2"] * 15,
            "nothing": [None] * 30,
        },
        strict=False,
    )
    data = read(items=frame)
    assert list(kinds(data.catalog).items()) == [
        ("genres", ("set", 1)),
        ("cast", ("ranked", 1)),
        ("price", ("number", 1)),
        ("published", ("number", 1)),
        ("moods", ("graded", 1)),
        ("brand_id", ("set", 1)),
        ("average_rating", ("number", 0)),
        ("about", ("text", 0)),
        ("series", ("set", 1)),
    ]
    first = data.catalog.table.row(0, named=True)
    assert (first["price"], first["published"]) == (1200.5, 1990)
    assert first["moods"] == [{"value": "calm", "grade": 1}, {"value": "dark", "grade": 0.5}]
    assert "genres: 100% of its lists are alphabetical" in str(data.summary())
    assert len(data) == 0


@pytest.mark.parametrize(
    "attributes",
    [
        ["Genres:ranked:2", "year:set"],
        {"genres": ("ranked", 2), "year": "set"},
        [Attribute("genres", "ranked", 2), "year:set:"],
    ],
)
def test_named_attributes_leave_the_rest_to_filters(catalog, attributes):
    named = catalog("id,year,genres,cast / 1,1999.0,A|B,X / 2,2001,B,Y", attributes=attributes)
    assert kinds(named) == {"genres": ("ranked", 2), "year": ("set", 1), "cast": ("set", 0)}
    assert named.named
    assert named.table["year"].to_list() == [["1999"], ["2001"]]


def test_numbers_with_a_stray_word(catalog, refusal):
    text = "id,year / 1,1990 / 2,c. 1850 / 3,2001"
    assert catalog(text).table["year"].to_list() == [1990, None, 2001]
    assert "line 3" in refusal(catalog, text, attributes="year:number")
    assert "Did you mean 'year'" in refusal(catalog, text, attributes="yaer")


def test_a_librarians_sheet_goes_by_title_and_merges_rows(catalog):
    table = catalog("Title,Subject / Emma (1815),Love / Emma (1815),Manners / Dune (1965),Sand").table
    assert table.select("item", "subject", "year").rows() == [
        ("Dune (1965)", ["Sand"], 1965),
        ("Emma (1815)", ["Love", "Manners"], 1815),
    ]


def test_items_on_one_side_only_are_kept_and_counted(file, refusal):
    ratings = file("u,i,r / 1,A,4 / 1,C,2")
    data = read(ratings, file("id,genres / B,X / C,", "items.csv"))
    assert data.catalog.table.rows() == [("A", None, None), ("B", None, ["X"]), ("C", None, None)]
    summary = data.summary()
    assert (summary.items_without_ratings, summary.items_without_attributes) == (1, 2)
    assert "1 item of 2 not in the catalog" in str(summary)
    assert "no item in common" in refusal(read, ratings, file("id,genres / B,X", "items.csv"))


def test_the_catalog_joins_on_the_column_that_the_ratings_use(file, refusal):
    assert '--column "id=' in refusal(read, items=file("id,book_id,title / 1,2,A"))
    data = read(file("user,isbn,rating / 1,0439,4"), file("book_id,ISBN,title / 1,0439,A", "items.csv"))
    assert data.catalog.table.select("item", "title").rows() == [("0439", "A")]


@pytest.mark.parametrize(
    ("text", "grades"),
    [
        ("book_id,tag_name,count / 1,fun,30 / 1,Fun,10 / 1,dark,10 / 1,odd,-1", {"Fun": 1, "dark": 0.25}),
        ("userId,movieId,tag,timestamp / 5,1,fun,9 / 6,1,fun,9 / 6,1,dark,9", {"fun": 1, "dark": 0.5}),
        ("item,tag,relevance / 1,fun,0.8 / 1,dark,0.1", {"fun": 0.8, "dark": 0.1}),
        ('1,"fun, mostly",4 / 1,dark,1', {"fun, mostly": 1, "dark": 0.25}),
    ],
)
def test_tags_become_grades(file, text, grades):
    catalog = read(file("u,i,r / 1,1,4 / 1,2,4"), tags=file(text, "tags.csv")).catalog
    assert kinds(catalog) == {"tags": ("graded", 1)}
    assert catalog.table["tags"].to_list() == [[{"value": v, "grade": g} for v, g in grades.items()], None]


FILMS = "id,genres,year,tags / 1,Horror|Comedy,1985,fun:1 / 2,Comedy,1990,dark:0.5 / 3,War,2000, / 4,,,"


@pytest.mark.parametrize(
    ("conditions", "items"),
    [
        ("genres=horror", [1]),
        (" Genres = Horror | War ", [1, 3]),
        ("genres!=Comedy", [3, 4]),
        ("year>=1990", [2, 3]),
        ("year=1985|2000", [1, 3]),
        (["year<2000", "genres!=Horror"], [2]),
        ({"genres": ["War", "Comedy"], "year": 1990}, [2]),
        ({"tags": "DARK"}, [2]),
        ([], [1, 2, 3, 4]),
    ],
)
def test_matching(catalog, conditions, items):
    films = catalog(FILMS)
    films.matching(conditions)[:] = False  # A caller's edit must not reach the cache.
    for each in (films, pickle.loads(pickle.dumps(films))):
        assert (each.matching(conditions).nonzero()[0] + 1).tolist() == items


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("genre=War", "'genres'"),
        ("genres=Horor", "'Horror'"),
        ("genres>1", "numeric"),
        ("year=old", "number"),
        ("War", "looks like"),
    ],
)
def test_a_bad_condition(catalog, refusal, condition, words):
    assert words in refusal(catalog(FILMS).matching, condition)


def test_a_new_row_takes_the_catalogs_spellings(file, refusal):
    data = read(items=file(FILMS))
    row = catalog_row(
        data.catalog, 9, " New ", {"Genres": "war|Noir|WAR", "year": "2024", "tags": {"FUN": 0.5, "odd": 0}}
    )
    assert data.with_items(row).catalog.table.row(-1) == (
        "9",
        "New",
        ["War", "Noir"],
        2024,
        [{"value": "fun", "grade": 0.5}],
    )
    assert catalog_row(data.catalog, "x", None, {"genres": {"War": 0.2, "Comedy": 1}, "tags": []}).row(0) == (
        "x",
        None,
        ["Comedy", "War"],
        None,
        None,
    )
    for values, words in [
        ({"genre": "War"}, "'genres'"),
        ({"year": float("nan")}, "number"),
        ({"year": [1]}, "number"),
        ({"tags": {"a": -1}}, "below 0"),
        ({"genres": [["War"]]}, "text"),
    ]:
        assert words in refusal(catalog_row, data.catalog, 9, "New", values)


def test_a_language_code_serves_filters_only(file):
    catalog = read(items=file("id,genre,Language Code / 1,Spy,eng / 2,War,en-US")).catalog
    assert {each.name: each.weight for each in catalog.attributes} == {"genre": 1, "language_code": 0}


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("authors", "ann lee, Cy Young", ["Ann Lee", "Cy Young"]),
        ("authors", "Austen, Jane", ["Austen, Jane"]),
        ("genres", "crime, true", ["Crime, True"]),
        ("genres", "Spy; War", ["Spy", "War"]),
        ("genres", "n/a", None),
    ],
)
def test_a_new_items_text_is_read_as_the_catalogs_was(file, name, text, values):
    catalog = read(
        items=file('id,authors,genres / 1,"Ann Lee, Bo Ray","Spy|Crime, True" / 2,Bo Ray,Spy')
    ).catalog
    assert catalog_row(catalog, 3, None, {name: text})[name].to_list() == [values]
