"""Texts, vectors and the traits of users, as they are read."""

import json

import numpy as np
import polars as pl
import pytest

from fuzzrec import read
from fuzzrec.io.inference.descriptions import catalog_row

VECTORS = np.array([[0.5, -0.25, 0], [0.01, 0.02, 0.04], [-3, 0.3, 1.5]])
RATINGS = "user,item,rating / 1,a,4 / 2,a,5 / 2,b,3"


def kinds(catalog):
    return {attribute.name: attribute.kind for attribute in catalog.attributes}


def test_titles_and_prose_are_text_but_remarks_are_not():
    frame = {
        "id": [1, 2, 3],
        "name": ["Red Mug", "Blue Mug", "Jug"],
        "description": ["Holds tea", "n/a", "Holds milk"],
        "紹介": ["静岡で育てた香りの良い緑茶です", "深く焙煎した苦味のある珈琲です", None],
        "internal_notes": ["ask the buyer", "ask the buyer", "late"],
    }
    catalog = read(items=frame).catalog
    assert kinds(catalog) == {"description": "text", "紹介": "text", "title": "text"}
    assert catalog.table["description"].to_list() == ["Holds tea", None, "Holds milk"]
    named = read(items=frame, attributes=["name:2", "internal_notes:text"]).catalog
    assert {a.name: a.weight for a in named.attributes if a.weight} == {"title": 2, "internal_notes": 1}


def test_the_names_in_an_order_export_are_text(file):
    data = read(file("user,sku,product_name / 1,a,Red Mug / 2,b,Blue Mug / 2,c,Jug"))
    assert kinds(data.catalog) == {"title": "text"}


@pytest.mark.parametrize(
    "cells",
    [
        VECTORS.tolist(),
        list(VECTORS),
        pl.Series(VECTORS.astype(np.float32)),
        [json.dumps(row) for row in VECTORS.tolist()],
        [str(row) for row in VECTORS],
    ],
)
def test_every_way_to_write_a_vector(cells):
    catalog = read(items={"id": [1, 2, 3], "photo": cells}).catalog
    assert kinds(catalog) == {"photo": "vector"}
    assert catalog.table["photo"].to_list() == [[127, -64, 0], [32, 64, 127], [-127, 13, 64]]
    assert catalog_row(catalog, 4, None, {"photo": [2, 0, -2]})["photo"].to_list() == [[127, 0, -127]]


def test_lists_of_ids_or_sizes_are_no_vectors():
    frame = {"id": [1, 2], "shelves": [[3, 4], [4, 9]], "sizes": ["7.5|8", "8|8.5"]}
    assert kinds(read(items=frame).catalog) == {"shelves": "set", "sizes": "set"}


@pytest.mark.parametrize("cell", ["0.1 0.2", "0.1 x 0.3", "0.1 nan 0.3", "1e99 0 0"])
def test_a_bad_vector_is_refused_with_its_line(file, refusal, cell):
    items = file(f"id,code / a,0.1 0.2 0.3 / b, / c,{cell}")
    assert "line 4" in refusal(read, items=items, attributes="code:vector")


def test_users_are_read_like_a_catalog_less_what_identifies_them(file):
    users = "id,Full Name,E-mail,Age,Customer Segment / 1,A B,a@example.org,31,trade / 3,C D,,45,home"
    data = read(file(RATINGS), users=file(users, "users.csv"))
    assert data.traits.table.drop("title").rows() == [("1", 31, ["trade"]), ("3", 45, ["home"])]
    assert data.users.values.to_list() == [1, 2, 3]
    assert data.frame().rows() == [(1, "a", 4), (2, "a", 5), (2, "b", 3)]
    assert "could identify a person" in str(data.summary())


@pytest.mark.parametrize(
    ("users", "words"),
    [
        ("user,age / 7,31", "no user in common"),
        ("user,email / 1,a@example.org", "no column that describes"),
        ("gender,age / F,31", "no column of user ids"),
    ],
)
def test_a_useless_table_of_users(file, refusal, users, words):
    assert words in refusal(read, file(RATINGS), users=file(users, "users.csv"))


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("ml-100k", {"age": 24, "gender": ["M"], "occupation": ["technician"]}),
        ("ml-1m", {"age": 1, "gender": ["F"], "occupation": 10}),
    ],
)
def test_movielens_brings_its_users(real_data, name, first):
    traits = read(real_data / f"{name}.zip").traits.table
    assert traits.filter(item="1").drop("item", "title").to_dicts() == [first]
