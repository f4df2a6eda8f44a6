"""Grids, lists and blocks read back as the rows that they were made from."""

import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import fuzzrec
from fuzzrec import read

forms = st.sampled_from(["{}", "{}", "00{}", "é{}", "字{}, X"])
ids = st.builds(str.format, forms, st.integers(0, 12) | st.integers(0, 10**6))
ratings = st.dictionaries(st.tuples(ids, ids), st.sampled_from([2, 3, 3.5, 4, 5]), min_size=1, max_size=12)
separators = st.sampled_from(",;\t")
few = settings(max_examples=20)


def text(rows, separator):
    csv.writer(out := io.StringIO(), delimiter=separator).writerows(rows)
    return io.StringIO(out.getvalue())


def pairs(data):
    return {(str(user), str(item)): rating for user, item, rating, *_ in data.frame().rows()}


def grouped(rated, side):
    groups = {}
    for pair, rating in rated.items():
        groups.setdefault(pair[side], {})[pair[1 - side]] = rating
    return groups


@few
@given(ratings, separators, st.sampled_from([0, 1]), st.sampled_from(["", "id"]), st.sampled_from(["", 0]))
def test_a_grid_reads_back_either_way_round(rated, separator, side, corner, gap):
    layout, groups = ("users-by-items", "items-by-users")[side], grouped(rated, side)
    headings = [*sorted({pair[1 - side] for pair in rated}), "13013013"]
    rows = [[label, *(group.get(heading, gap) for heading in headings)] for label, group in groups.items()]
    assert pairs(read(text([[corner, *headings], *rows], separator), layout=layout)) == rated
    assert pairs(read(pd.DataFrame(groups).T, layout=layout)) == rated


@few
@given(ratings, st.sampled_from(",;\t "))
def test_lists_read_back(rated, separator):
    # If every line had one cell of items, a comma in it would divide a list.
    rated |= {("é", "a"): 2, ("é", "b"): 3}
    lists = {user: list(items) for user, items in grouped(rated, 0).items()}
    lines = text([[user, *items] for user, items in lists.items()], separator)
    assert pairs(read(lines, layout="user-lists")).keys() == rated.keys()
    assert pairs(read({"user": list(lists), "items": list(lists.values())})).keys() == rated.keys()
    assert pairs(read(io.StringIO(json.dumps(grouped(rated, 0), indent=1)))) == rated


@few
@given(ratings, separators)
def test_blocks_read_back(rated, separator):
    rows = [row for item, users in grouped(rated, 1).items() for row in [[f"{item}:"], *users.items()]]
    assert pairs(read(text(rows, separator), layout="item-blocks")) == rated


@few
@given(ratings, separators)
def test_one_users_export_reads_back(rated, separator):
    mine = {item: rating for (_, item), rating in rated.items()}
    data = read(text([["Book Id", "Stars"], *mine.items()], separator), layout="one-user")
    assert pairs(data) == {("me", item): rating for item, rating in mine.items()}


def test_blocks_are_known_by_their_headings(file):
    block = "9: / 501,1,2005-03-01 / 502,5,2005-03-02 / 503,4,2005-03-04"
    one = read(file(f"{block} / 504,4,2005-04-01 / 505,2,2005-04-09 / 506,5,2005-05-01"))
    assert (len(one), one.items.values.to_list(), one.ordered) == (6, [9], True)
    two = read(file(f"{block} / 10: / 501,4,2005-04-01 / 504,2,2005-04-09"))
    assert list(pairs(two).items())[2:] == [(("503", "9"), 4), (("501", "10"), 4), (("504", "10"), 2)]


def test_blocks_may_have_a_header(rows):
    assert rows("Cust_Id,Rating / tt1:, / 501,3 / tt2:, / 502,5") == [(501, "tt1", 3), (502, "tt2", 5)]


def test_a_fault_in_a_block_names_its_line(file, refusal):
    assert "line 5" in refusal(read, file("9: / 501,1 / 502,5 / 10: / 501,four"))


@pytest.mark.parametrize(
    ("grid", "options", "expected"),
    [
        ("customer,tea,jam / ann,1,0 / bob,0,1", {}, {"ann tea": 0.75, "bob jam": 0.75}),
        ("name,tea,jam / ann,x, / bob,,x", {}, {"ann tea": 0.75, "bob jam": 0.75}),
        ("user,a,b / ann,0,3 / bob,,4", {}, {"ann a": 0, "ann b": 3, "bob b": 4}),
        ("user,a,b / ann,0,3", {"scale": "0:5"}, {"ann a": 0, "ann b": 3}),
        ("user,a,b / ann,0,99 / bob,99,-7", {"unrated": 99}, {"ann a": 0, "bob b": -7}),
        (",0,1,2 / 7,5,4,", {}, {"7 0": 5, "7 1": 4}),
        ("Row Labels,10,020,Grand Total / 1,5,3,8 / Grand Total,5,3,8", {}, {"1 10": 5, "1 020": 3}),
        ("When,Who,Heat / Monday,ann,5", {"columns": "user=Who"}, {"ann Heat": 5}),
        ("5 0 / 0 3", {}, {"0 0": 5, "1 1": 3}),
        (np.array([[5, np.nan], [np.nan, 3]]), {}, {"0 0": 5, "1 1": 3}),
        (pd.DataFrame({10: [5, None], 20: [None, 3]}, index=[7, 3]), {}, {"7 10": 5, "3 20": 3}),
        (scipy.sparse.csr_matrix([[0, 5]]), {}, {"0 1": 5}),
        (scipy.sparse.csr_matrix([[0, 5]]), {"layout": "items-by-users"}, {"1 0": 5}),
    ],
)
def test_grids_as_people_keep_them(file, grid, options, expected):
    data = read(file(grid) if isinstance(grid, str) else grid, **{"layout": "users-by-items"} | options)
    assert {" ".join(pair): rating for pair, rating in pairs(data).items()} == expected


def test_a_grid_in_a_workbook(tmp_path):
    pl.DataFrame({"userId": [1, 2], "10": [5, None], "20": [3, 4]}).write_excel(
        path := tmp_path / "grid.xlsx"
    )
    assert read(path, layout="users-by-items").frame().rows() == [(1, 10, 5), (1, 20, 3), (2, 20, 4)]


@pytest.mark.parametrize(
    "lines",
    [
        "1: 7, 8 / 2: 7",
        "1\t7,8 / 2\t7",
        "1\t7 8 / 2\t7",
        "1 7,8 / 2 7",
        "# Some lists / 1 7 8 / 2 7 / 3",
        "user,item1,item2 / 1,7,8 / 2,7,",
        'user,items / 1,"[7, 8]" / 2,[7]',
        "1 7:5 8:3 / 2 7:4",
    ],
)
def test_lists_as_programs_write_them(file, lines):
    assert read(file(lines), layout="user-lists").frame()["user", "item"].rows() == [(1, 7), (1, 8), (2, 7)]


def test_lines_that_start_with_their_length_have_no_user(file):
    assert read(file("2 7 8 / 1 7 / 2 8 9 / 1 9"), layout="user-lists").shape == (4, 3)


@pytest.mark.parametrize("later", ["user,item / 9,11", "9 11"])
def test_newer_events_come_in_the_first_layout_or_as_rows(file, later):
    model = fuzzrec.Popular().fit(read(file("0 11 12 / 1 12"), layout="user-lists"))
    assert model.updated(io.StringIO(later.replace(" / ", "\n"))).recommend(9)["item"].to_list() == [12]


def test_a_later_file_of_guests_does_not_make_another_column_the_user(file):
    model = fuzzrec.Popular().fit(file("customer,email,sku / 1,a@example.test,tea"))
    assert len(model.updated(file("customer,email,sku / ,b@example.test,tea")).data.users) == 1


@pytest.mark.parametrize(
    ("content", "layout", "words"),
    [
        ("u,i,r / 1,7,4", "users-by-items", "without --layout"),
        ("u,i,r / 1,7,4", "item-blocks", "without --layout"),
        (",rating,rating / movie,10,20 / 1,5,3", "users-by-items", "one row of headings"),
        ("u,i,r / 1,7,4", "user-list", "'user-lists'"),
    ],
)
def test_a_layout_that_does_not_fit(file, refusal, content, layout, words):
    assert words in refusal(read, file(content), layout=layout)
