"""A file that could be misread is refused, and the options that the refusal names then read it rightly."""

import re
import shlex
from pathlib import Path

import pytest
import scipy.sparse

import fuzzrec

ITEM_FIRST = [(1 + (n > 6) + (n > 10), n) for n in range(1, 15)] + [(2, 6), (3, 10)]
BOOKS = [f"{user};00000000{book}X;{4 + (user + book) % 7}" for user in range(1, 5) for book in range(1, 5)]
ORDERS = "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku,Billing Name / #1,,1,Mug,,A / #2,,2,Mug,,B"

# A file, which piece of the advice to follow, and the ratings, users and items that it then gives.
CASES = {
    "item first, by its ids": ([f"B00TEST00{i},A{u}Q,{1 + u % 5}" for i, u in ITEM_FIRST], 0, (16, 14, 3)),
    "item first, by its times": (
        [f"{i}0,{u},{1 + u % 5},14000{u:05}" for i, u in ITEM_FIRST],
        0,
        (16, 14, 3),
    ),
    "item first after all": ([f"B00TEST00{i},A{u}Q,{1 + u % 5}" for i, u in ITEM_FIRST], 1, (16, 3, 14)),
    "stars for items": (
        "501,1,2005-03-01 / 502,5,2005-03-02 / 503,4,2005-03-04 / 504,4,2005-04-01",
        0,
        (4, 1, 4),
    ),
    "rating second": ("51,1,71 / 52,5,71 / 53,4,72 / 54,4,72", 0, (4, 4, 2)),
    "events for users": (
        "like,1,moss,2024-01-01 / read,2,moss,2024-01-02 / read,3,fern,2024-01-02",
        0,
        (3, 3, 2),
    ),
    "time first": ("1700000000,11,21 / 1700000050,12,21", 0, (2, 2, 1)),
    "time third": ("11,21,1700000000,4 / 12,21,1700000050,5", 0, (2, 2, 1)),
    "numbered rows": ("0,11,121,4 / 1,12,122,5 / 2,13,121,3", 0, (3, 3, 2)),
    "five columns": ("1,22,33,pv,1511544070 / 1,23,34,buy,1511544071", 0, (2, 1, 2)),
    "ids for headings": ("userId,10,20,30 / 1,5,3, / 2,,4,2 / 3,1,4,5 / 4,2,5,5", 0, (10, 4, 3)),
    "users for headings": (",ann,bob,cy,di,ed / Moss,5,3,,4, / Fern,,4,2,,1 / Reed,1,4,5,2,", 2, (10, 5, 3)),
    "a full grid": ("who,10,20,30 / ann,5,1,2 / bob,2,4,3", 0, (6, 2, 3)),
    "a bare grid": ("5 3 0 1 / 4 0 0 2 / 2 2 0 5 / 0 2 5 4", 0, (11, 4, 4)),
    "lists": ("0 11 12 13 14 15 / 1 12 16 / 2 11 13 17 18 / 3 14", 0, (12, 4, 8)),
    "lists in columns": ("user,first,second / ann,tea,jam / bob,tea,", 1, (3, 2, 2)),
    "one person": ("Date,Name,Year,Rating / 2024-01-01,Heat,1986,2 / 2024-01-02,Heat,1995,4.5", 1, (2, 1, 2)),
    "empty ids": (ORDERS, "user=Billing Name", (2, 2, 1)),
    "a rounded id": (["User-ID;ISBN;Book-Rating", *BOOKS, "5;9,78123E+12;8"], 0, (16, 4, 4)),
    "damage of each kind": (
        "u,i,r,t / 1,3 / 2,2,?!,5 / 2,3,4,5 / 3,3,3,6 / 4,3,3,soon / 5,3,3,7",
        0,
        (3, 3, 1),
    ),
    "a label": ("u,i,plays,clicked / 1,a,1,false / 1,b,2,true", 1, (1, 1, 1)),
    "a label of yes or no": ("u,i,is_read / 1,a,False / 1,b,True", 1, (1, 1, 1)),
    "a value": ("u,i,event,event_value / 1,a,watch,0 / 1,b,watch,0.9", 1, (1, 1, 1)),
    "a type": ("u,i,type / 1,a,Kauf / 2,a,Storno", "Kauf=10 Storno=0", (1, 1, 1)),
    "a status": ("u,i,Status / 1,a,bezahlt / 1,b,storniert", "bezahlt=1 storniert=0", (1, 1, 1)),
    "a status of no account": ("u,i,Status / 1,a,gold / 1,b,silver", 1, (2, 1, 2)),
    "a flag": ("u,i,returned / 1,a,no / 1,b,yes", "no=1 yes=0", (1, 1, 1)),
    "ratings with no values": ("u,i,event / 1,a,rating / 1,b,view", 1, (1, 1, 1)),
    "no counts": ("u,i,quantity / 1,a,some / 1,b,many", 0, (2, 1, 2)),
    "counts": ("a,x,1 / a,y,1 / b,x,1 / b,y,3 / c,x,2", 0, (5, 3, 2)),
}


def advice(message):
    """Each run of options in a message."""
    runs = re.findall(r'(?: ?--\w+[ =](?:"[^"]+"|[\w=:-]+))+', message)
    return [shlex.split(run) for run in runs]


@pytest.mark.parametrize(("lines", "step", "sizes"), CASES.values(), ids=CASES)
def test_following_a_refusals_advice_gives_the_right_data(run, lines, step, sizes):
    Path("t.csv").write_text("\n".join(lines.split(" / ") if isinstance(lines, str) else lines))
    message = run("inspect", "t.csv").error
    if isinstance(step, int):
        options = advice(message)[step]
    else:  # The advice has a blank to fill in, with names that the message gives.
        flag = advice(message)[0][0]
        values = [step] if flag == "--column" else step.split()
        assert all(value.split("=")[flag == "--column"] in message for value in values)
        options = [word for value in values for word in (flag, value)]
    summary = run("inspect", "t.csv", "--format", "json", *options).rows
    assert (summary["ratings"], summary["users"], summary["items"]) == sizes


def test_without_a_header_the_order_is_said_and_can_be_swapped(run):
    Path("t.csv").write_text("ann,tea,4\nann,jam,2")
    (note,) = run("inspect", "t.csv", "--format", "json").rows["notes"]
    assert "taken as user, item, rating" in note
    swapped = run("inspect", "t.csv", "--format", "json", *advice(note)[0]).rows
    assert (swapped["users"], swapped["notes"]) == (2, [])


def test_damaged_rows_are_counted_in_ratings_and_catalog(run):
    Path("t.csv").write_text("u,i,r\n1,7,4\n1,8,3\n1,9.78E+12,2")
    Path("i.csv").write_text("id,title\n7,A\n8,B\n9.78E+12,C\n9,D,E")
    notes = run("fit", "t.csv", "--items", "i.csv", "--damaged", "skip", "--model", "popular", "-o", "m").err
    assert re.findall(r"1 row [^(]*\(line (\d)\)", notes) == ["4", "5", "4"]


@pytest.mark.parametrize(
    "options", [["--event", "view=1"], ["--column", "rating=none"], ["--column", "count=v"]]
)
def test_no_advice_makes_one_star_a_like(run, options):
    Path("t.csv").write_text("u,i,event,v\n1,a,RATING,1\n1,b,RATING,9\n1,c,view,1")
    offered = advice(run("inspect", "t.csv", *options).error)
    assert offered == [["--column", "rating=NAME"], ["--event", "rating=0"]]
    assert run("inspect", "t.csv", "--format", "json", "--column", "rating=v").rows["scale"] == [1, 10]


def test_a_sparse_matrix_of_mostly_ones_is_asked_about_in_pythons_words():
    matrix = scipy.sparse.csr_matrix([[1, 1, 0, 2], [1, 0, 3, 1]])
    with pytest.raises(fuzzrec.FuzzrecError, match=r'columns="count=rating".*scale="1:5"'):
        fuzzrec.read(matrix)
    assert fuzzrec.read(matrix, columns="count=rating").rating.min() == 0.75
    assert fuzzrec.read(matrix, scale="1:5").rating.min() == 1


def test_a_note_on_reading_is_not_repeated_by_the_saved_model(run):
    Path("t.csv").write_text("ann,tea,4\nann,jam,\nbob,jam,2")
    fitting = run("fit", "t.csv", "--model", "popular", "-o", "m.fuzzrec").err
    assert "no header" in fitting
    assert "Left out" in fitting
    assert run("recommend", "m.fuzzrec", "--user", "ann")[::2] == (0, "")
