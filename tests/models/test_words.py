"""Similarity by text and by vectors, and asking in words."""

import numpy as np
import polars as pl
import pytest

import fuzzrec
from fuzzrec import FuzzrecError
from tests.reference import words

NAMES = [
    "red heart mug",
    "red heart bowl",
    "blue striped mug mug",
    "blue striped apron",
    "heart red lantern",
    "garden lantern",
]
FILMS = pl.DataFrame(
    [
        (1, "Night Shift", "Comedy|Crime", 1994, "dark:1|funny:0.81"),
        (2, "Toy Box", "Comedy|Animation", 1995, "funny:1"),
        (3, "Cellar", "Horror|Comedy", 1998, "dark:0.49|funny:1"),
        (4, "Old Joke", "Comedy|Sci-Fi", 1975, "dark:1|funny:1"),
        (5, "Dark Water", "Horror", 2005, "slow burn:0.5"),
        (6, "Western Front", "War", 1930, None),
        (7, "Dust", "Western", 1966, None),
    ],
    ["item", "title", "genres", "year", "tags"],
    orient="row",
).with_columns(supplier=pl.lit("Acme"))


def similarities(items):
    """What `similar` gives each pair, with 1 on the diagonal."""
    pairs = fuzzrec.Content().fit(fuzzrec.read(items=items)).similar_all(n=len(items["id"]))
    table = np.eye(len(items["id"]))
    table[pairs["item"], pairs["similar"]] = pairs["score"]
    return table


def test_texts_are_compared_by_their_words_and_pairs():
    found = similarities({"id": list(range(6)), "name": NAMES})
    assert found == pytest.approx(words.text_similarity(NAMES), abs=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        ["有机绿茶礼盒", "绿茶袋泡", "不锈钢锅", "铸铁锅盖"],
        ["ステンレスのマグカップ", "陶器マグカップ", "木製まな板", "竹まな板"],
        ["Зелёный чай", "ЧАЙ чёрный", "Кофе молотый", "Кофе зерновой"],
        ["<b>Crème</b> brûlée", "Creme caramel", "<b>Pain</b> bis", "Pain d'épices"],
        ["हरी चाय", "मसाला चाय", "लाल मिर्च", "काली मिर्च"],
    ],
)
def test_any_script_has_words(names):
    found = similarities({"id": list(range(4)), "name": names})
    assert ((found > 0) == np.kron(np.eye(2), np.ones((2, 2)))).all()


@pytest.mark.parametrize("width", [5, 300])
def test_vectors_are_compared_by_their_cosine(width):
    vectors = np.random.default_rng(0).normal(size=(12, width))
    found = similarities({"id": list(range(12)), "embedding": vectors.tolist()})
    assert found == pytest.approx(words.cosines(vectors), abs=0.01)


@pytest.mark.parametrize("column", ["name", "embedding"])
def test_a_new_item_reaches_the_buyers_of_its_kind(column, tmp_path):
    kind = np.arange(42) % 2
    described = {
        "name": [f"{['green tea', 'dark coffee'][own]} no{at}" for at, own in enumerate(kind)],
        "embedding": (np.eye(2, 9)[kind] + np.random.default_rng(0).normal(0, 0.1, (42, 9))).tolist(),
    }
    orders = [
        (user, item)
        for user in range(30)
        for item in range(40)
        if (user - item) % 2 == 0 and (user + item) % 3
    ]
    data = fuzzrec.read(
        pl.DataFrame(orders, ["user", "item"], orient="row"),
        {"item": list(range(42)), column: described[column]},
    )
    fuzzrec.Hybrid(learn_rules=False).fit(data).save(tmp_path / "shop.fuzzrec")
    firsts = fuzzrec.load(tmp_path / "shop.fuzzrec").recommend_all(n=1, among=[40, 41])
    assert firsts["item"].to_list() == [40, 41] * 15


@pytest.fixture(scope="module")
def films():
    return fuzzrec.Content().fit(fuzzrec.read(items=FILMS))


@pytest.mark.parametrize(
    ("about", "degrees"),
    [
        ("dark", {1: 1, 4: 1, 3: 0.7, 5: 0.6}),
        ("very dark", {1: 1, 4: 1, 3: 0.49, 5: 0.36}),
        ("Dark, funny 1990s", {1: 0.9, 3: 0.7}),
        ("a dark and funny film from the 90s", {1: 0.9, 3: 0.7}),
        ("funny not dark", {2: 1}),
        ("comedies not horror 1995", {2: 1}),
        ("not very dark horror", {3: 0.51, 5: 0.64}),
        ("westerns", {7: 1}),
        ("war or sci-fi", {6: 1, 4: 1}),
        ("horror not slow burn", {3: 1}),
        ("animation 1970s", {}),
    ],
)
def test_items_must_fit_all_the_words(films, about, degrees):
    # With no ratings at all, a score is a hundredth of the degree.
    found = dict(films.recommend(about=about)["item", "score"].rows())
    assert found == pytest.approx({item: degree / 100 for item, degree in degrees.items()})


def test_what_fits_is_ranked_for_the_person_and_explained(films):
    for liked, first in ((5, 3), (2, 1)):
        picks = films.recommend(ratings={liked: 5}, about="dark funny 1990s")
        why = films.explain(item=first, ratings={liked: 5}, about="dark funny 1990s")
        assert (picks["item"][0], len(picks)) == (first, 2)
        assert sum(part.contribution for part in why.parts) == pytest.approx(picks["score"][0])


def test_unknown_words_are_named_and_private_values_are_unknown(films):
    with pytest.warns(UserWarning, match="'zany', 'acme'"):
        assert films.recommend(about="zany western acme")["item"].to_list() == [7]
    for about in ("zany", "not", "", " ", 5, "dark " * 40):
        with pytest.raises(FuzzrecError, match="words"):
            films.recommend(about=about)


def test_asking_in_chinese():
    model = fuzzrec.Content().fit(
        fuzzrec.read(items={"id": [1, 2, 3], "name": ["有机绿茶", "绿茶袋泡", "有机咖啡"]})
    )
    assert model.recommend(about="有机 绿茶")["item"].to_list() == [1]
