from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from fuzzrec import Scale, read
from fuzzrec.fuzzy.membership import engagement
from fuzzrec.io.reading import read_ids, read_lists, read_pairs, read_predictions, read_split


@pytest.mark.parametrize(
    ("header", "role", "names"),
    [
        ("u,i,rating,score", "rating", "'rating' or 'score'"),
        ("u,i,rating,rating", "rating", "'rating' or 'rating (2)'"),
        ("user_id,customer_id,i,r", "user", "'user_id' or 'customer_id'"),
    ],
)
def test_two_plausible_columns_are_never_guessed_between(file, refusal, header, role, names):
    message = refusal(read, file(f"{header} / 1,2,3,4"))
    assert names in message
    assert f'--column "{role}=' in message


def test_columns_by_name_or_number(rows, refusal):
    assert rows("u,i,rating,score / 1,2,3,4", columns="rating=SCORE") == [(1, 2, 4)]
    chosen = {"user": "wer", "item": "was", "rating": "note"}
    assert rows("Umfrage / wer;was;note / a;007;2", columns=chosen) == [("a", "007", 2)]
    assert rows("7,1,4", columns=["item=1", "user=2"]) == [(1, 7, 4)]
    assert "--column user=NAME" in refusal(rows, "kunde,produkt / ann,a1 / bob,b2")
    assert "--column user=NAME" in refusal(rows, ",0,1,2 / 0,1,7,4")
    assert "Did you mean 'rating'" in refusal(rows, "u,i,rating / 1,2,3", columns="rating=ratng")
    assert "--column user=1" in refusal(rows, "1,2,3,4,5")


def test_ratings_under_an_unknown_name_do_not_pass_for_purchases(file, refusal):
    path = file("user,item,Bewertung / 1,a,1 / 1,b,5")
    assert "rating=Bewertung" in refusal(read, path)
    assert read(path, columns="rating=none").implicit


def test_ids_stay_as_written(file, rows):
    data = read(file("u,i,r / 1,007,1 / 1,7,2 / 1,043902348X,3"), file("id,title / 7,B / 007,A", "items.csv"))
    assert data.frame()["item"].to_list() == ["007", "7", "043902348X"]
    assert data.catalog.table.rows() == [("007", "A"), ("043902348X", None), ("7", "B")]
    many = " / ".join(f"{n},{n % 3},1" for n in range(200))
    assert [row[1] for row in rows(f"u,i,r / {many} / 1,02,1 / 1,+2,1")[-3:]] == ["1", "02", "+2"]
    assert rows("u,i,r / NA,1.10,1 / al,1.1,2") == [("NA", "1.10", 1), ("al", "1.1", 2)]
    assert rows("u,i,r / 1e+05,12.0,1 / NA,3,2") == [(100_000, 12, 1)]


def test_ids_that_lost_digits_are_refused(rows, refusal):
    assert "spreadsheet has rounded" in refusal(rows, "u,i,r / 1,9.78044E+12,4")
    assert "lost digits" in refusal(read, pl.DataFrame({"u": [1e17], "i": [1], "r": [1]}))


def test_a_repeated_pair_keeps_the_latest_else_the_last(file, rows):
    data = read(file("u,i,r / 1,a,2 / 2,a,1 / 1,a,5"))
    assert data.frame().rows() == [(2, "a", 1), (1, "a", 5)]
    assert "1 row replaced by a later rating of the same user and item (line 2)" in str(data.summary())
    assert rows("u,i,r,t / 1,a,2,9 / 1,a,5,8 / 1,b,1,3 / 1,b,4,3") == [(1, "a", 2, 9), (1, "b", 4, 3)]
    assert rows("u,i,r / 1,a,2 / 1,a,") == [(1, "a", 2)]


@pytest.mark.parametrize("users", [300, 2**40])
def test_many_repeats_match_a_plain_sort(users):
    random = np.random.default_rng(0)
    size = 150_000
    columns = {"user": users, "item": 100_000, "rating": 6, "time": 3}
    frame = pl.DataFrame({name: random.integers(0, high, size) for name, high in columns.items()})
    frame = pl.concat(
        [frame, frame[::7].with_columns(rating=1 + pl.col("rating"), time=pl.col("time") ** 2 % 2)]
    )
    latest = frame.with_row_index().sort("time", "index").unique(["user", "item"], keep="last")
    assert read(frame).frame().rows() == latest.sort("index").drop("index").rows()


def test_gaps_are_left_out_and_noted_in_one_line(file):
    path = file("u,i,r / 1,a, / 2,a,n/a /  / 3,a,0 / ,b,4 / 5,c,NaN")
    data = read(path)
    assert (data.frame().rows(), data.shape) == ([(3, "a", 0)], (1, 1))
    assert data.notes == (
        f"Left out of {path}: 1 row with no user (line 6), 3 rows with no rating (lines 2, 3, 7).",
    )


@pytest.mark.parametrize("cell", ["inf", "-inf", "1e999", "four", "about 4", "#DIV/0!", '"4,125"'])
def test_a_bad_rating_names_file_line_and_column(rows, refusal, cell):
    assert "table.csv, line 303, column 'Stars'" in refusal(rows, f"u,i,Stars / {'1,a,4 / ' * 301}1,b,{cell}")


def test_rows_outside_a_declared_scale(file, refusal):
    path = file("u,i,r / 1,a,0 / 1,b,7 / 2,a,0 / 1,b,0")
    message = refusal(read, path, scale="1:10")
    assert "3 rows" in message
    assert "--unrated=0" in message
    data = read(path, scale=(1, 10), unrated="0")
    assert (data.frame().rows(), data.scale) == ([(1, "b", 7)], Scale(1, 10))
    assert data.events().filter(pl.col("rating").is_null())["user", "item"].rows() == [
        (1, "a"),
        (2, "a"),
        (1, "b"),
    ]
    assert data.summary().unrated == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": "5"}, "MIN:MAX"),
        ({"scale": "a:b"}, "--scale"),
        ({"scale": "5:1"}, "lower"),
        ({"columns": "ratin=r"}, "'rating'"),
        ({"columns": "r"}, "ROLE=NAME"),
        ({"events": "buy=lots"}, "--event"),
        ({"dates": "dayfirst"}, "'day-first'"),
        ({"encoding": "utf-9"}, "--encoding"),
        ({"attributes": "genres:rankd"}, "'ranked'"),
        ({"attributes": "genres"}, "--items"),
    ],
)
def test_bad_options(rows, refusal, options, words):
    assert words in refusal(rows, "u,i,r / 1,a,4", **options)


@pytest.mark.parametrize(
    ("text", "options", "totals"),
    [
        ("customer,sku / 1,a / 1,b / 1,a", {}, {"a": 2, "b": 1}),
        ("1,a / 1,b / 1,a", {}, {"a": 2, "b": 1}),
        ("1,a,1700000000 / 1,a,1700000001", {}, {"a": 2}),
        ("1,a,30 / 1,a,2", {"columns": "count=3"}, {"a": 32}),
        ('u,i,plays / 1,a,3 / 1,b,"1,200" / 1,a,4 / 1,c,0', {}, {"a": 7, "b": 1200}),
        ("u;i;plays / 1;a;1.200 / 1;b;35", {}, {"a": 1200, "b": 35}),
        ("u,i,hours / 1,a,1.200 / 1,b,0.250", {}, {"a": 1.2, "b": 0.25}),
        ("u,i,qty,price / 1,a,3,9.5 / 1,a,-1,9.5 / 1,b,1,2 / 1,b,-1,2", {}, {"a": 2}),
        ("u,i,event,qty / 1,a,View, / 1,a,add_to_cart, / 1,b,buy,2", {}, {"a": 4, "b": 20}),
        ("u,i,event / 1,a,view / 1,a,share / 1,b,view", {"events": ["view=0", "Share=2.5"]}, {"a": 2.5}),
    ],
)
def test_implicit_feedback_adds_up(file, text, options, totals):
    data = read(file(text), **options)
    assert (data.implicit, data.scale) == (True, Scale(0, 1))
    expected = dict(zip(totals, engagement(np.array(list(totals.values()))), strict=True))
    assert dict(data.frame().select("item", "rating").rows()) == pytest.approx(expected)


def test_a_count_that_could_be_read_two_ways(rows, refusal):
    assert "thousands mark" in refusal(rows, "u;i;plays / 1;a;1.234 / 1;b;35")


@pytest.mark.parametrize("first", ["a,x,", "a,x,n/a", ",x,4"])
def test_a_first_row_with_a_gap_is_no_header(rows, first):
    assert rows(f"{first} / b,y,3") == [("b", "y", 3)]


def test_an_unknown_kind_of_event_needs_a_weight(rows, refusal):
    message = refusal(rows, "u,i,event / 1,a,view / 1,a,share")
    assert "line 3" in message
    assert "--event KIND=WEIGHT" in message


def test_a_shop_export_gives_titles(file):
    data = read(file("Order ID,Customer Email,SKU,Product Name,Quantity,Price / 1,a@x.org,K1,Kettle,2,19.9"))
    assert data.catalog.table.rows() == [("K1", "Kettle")]


def test_a_title_comes_from_no_row_that_was_left_out(file):
    data = read(file("customer,sku,product name / ann,K1,Kettle / bob,K2,Mug / ,K1,damaged"))
    assert data.catalog.table.rows() == [("K1", "Kettle"), ("K2", "Mug")]


MOMENT = datetime(2024, 1, 31, 15, 4, tzinfo=UTC).timestamp()
DAY = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((f"{MOMENT:.0f}{zeros}", MOMENT) for zeros in ("", ".0", "000", "000000", "000000000")),
        *((cell, DAY) for cell in ("2024-01-31", "31.01.2024", "31 Jan 2024", "1/31/2024", "31/01/24")),
        *((cell, DAY) for cell in ("31-JAN-24", "January 31st, 2024", "2024/1/31", "20240131", "45322")),
        ("2024-01-31T15:04:00Z", MOMENT),
        ("2024-01-31 15:04:00.000", MOMENT),
        ("2024-01-31 16:04:00+01", MOMENT),
        ("2024-01-31 09:34:00 -0530", MOMENT),
        ("1/31/2024 3:04 PM", MOMENT),
        ("1/31/2024 12:00 AM", DAY),
        ("Wed, 31 Jan 2024 15:04:00 GMT", MOMENT),
    ],
)
def test_times(rows, cell, expected):
    assert rows(f'u,i,r,time / 1,a,4,"{cell}"')[0][3] == pytest.approx(expected, abs=1e-3)


def test_day_and_month(rows, refusal):
    text = "u,i,r,date / 1,a,4,01/02/2024 / 1,b,4,02/01/2024"
    assert "--dates day-first" in refusal(rows, text)
    for dates, more, days in [
        ("day-first", "", -30),
        ("month-first", "", 30),
        (None, " / 1,c,4,13/01/2024", -30),
    ]:
        first, second, *_ = (row[3] for row in rows(text + more, dates=dates))
        assert second - first == days * 86_400
    assert "line 2" in refusal(rows, "u,i,r,date / 1,a,4,31.02.2024")
    assert "line 3" in refusal(rows, "u,i,r,date / 1,a,4,2024-01-31 / 1,b,4,soon")


def test_a_missing_time_counts_as_the_oldest(rows):
    assert [row[3] for row in rows("u,i,r,t / 1,a,4, / 1,b,4,5 / 1,c,4,9")] == [5, 5, 9]


def test_pairs_keep_order_and_repeats(file, refusal):
    assert read_pairs(file("item,user,x / 007,2,a / 7,1,b / 007,2,c")).rows() == [
        (2, "007"),
        (1, "7"),
        (2, "007"),
    ]
    assert read_pairs([(1, "a"), (2, "b")]).rows() == [(1, "a"), (2, "b")]
    assert "line 3" in refusal(read_pairs, file("u,i / 1,a / ,b"))


def test_another_programs_results(file):
    predictions = read_predictions(file("uid,iid,rating,est / 1,a,5,3.5 / 1,b,2,"))
    assert predictions.rows() == [(1, "a", 3.5), (1, "b", None)]
    for text in (
        "u,i,rank / 1,b,7 / 2,a,0 / 1,a,0",
        "u,i,score / 1,b,0.1 / 2,a,1 / 1,a,0.9",
        "1,a / 2,a / 1,b / 1,a",
    ):
        assert read_lists(file(text)).rows() == [(1, "a", 1), (1, "b", 2), (2, "a", 1)]


@pytest.mark.parametrize("text", ["007 / 7 / 007", "sku / 007 / 7", "stock,Product ID / 3,007 / 1,7"])
def test_a_stock_list(file, text):
    assert read_ids(file(text)).to_list() == ["007", "7"]


def test_a_list_of_titles_or_of_nothing(file):
    titles = ["Aliens", "Thing 2, The (1982)", "Toy Story 3"]
    assert read_ids(file(" / ".join(titles))).to_list() == titles
    for text in ("", "sku", "sku,stock / "):
        assert read_ids(file(text)).to_list() == []


def test_a_pair_is_never_in_both_train_and_test(file):
    train, test = (
        file("u,i,r / 2,a,2 / 2,z,0 / 3,b,3", "train.csv"),
        file("u,i,r / 2,a,5 / 1,c,4", "test.csv"),
    )
    data, trained = read_split(train, test, file("id,genres / b,X", "items.csv"), unrated=0)
    assert data.frame().rows() == [(2, "a", 2), (3, "b", 3), (1, "c", 4)]
    assert trained.tolist() == [0, 2, 1]
    assert data.events().row(1) == (2, "z", None)
    assert data.catalog.table["genres"].to_list() == [None, ["X"], None, None]
    assert "1 test rating" in data.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "u,i,r,Date,Time / 1,7,4,31.01.2024,10:30 / 1,7,2,31.01.2024,9:00 / 1,7,1,31.01.2024,",
        "u,i,r,order_time,order_date / 1,7,4,10:30:00 AM,20240131",
        "u,i,r,time / 1,7,4,Wed Jan 31 11:30:00 +0100 2024 / 1,7,2,0000-00-00 00:00:00 / 1,7,3,1 Jan 2024",
    ],
)
def test_a_time_in_two_columns_or_as_programs_print_it(rows, text):
    assert rows(text) == [(1, 7, 4, datetime(2024, 1, 31, 10, 30, tzinfo=UTC).timestamp())]


def test_guests_are_not_one_customer_called_null(rows):
    assert rows('u,i,r / NULL,7,1 / NA,="007",4 / \\N,9,2') == [("NA", "007", 4)]


def test_a_cancelled_order_is_no_purchase(file):
    data = read(file("u,i,qty,Order Status / 1,7,1,Cancelled / 1,8,1,paid / 1,9,1,returned / 2,7,1,"))
    assert data.frame()["user", "item"].rows() == [(1, 8), (1, 9), (2, 7)]
    assert "cancelled, refunded or failed (line 2)" in data.notes[0]


def test_a_catalog_that_lost_its_leading_zeros_is_pointed_out(file):
    ratings = file("u,i,r / 1,007,4 / 1,12,3")
    assert "'007' and '7'" in read(ratings, file("id,title / 7,A / 12,B", "items.csv")).notes[0]
    assert read(ratings, file("id,title / 007,A / 7,C / 12,B", "items.csv")).notes == ()


@pytest.mark.parametrize("header", ["user,item,rating / ", ""])
def test_the_order_of_rows_may_be_the_step(file, header):
    data = read(file(f"{header}1,8,4 / 1,7,5"), columns="step=row")
    assert data.events().rows() == [(1, 8, 4, 1), (1, 7, 5, 2)]


@pytest.mark.parametrize("invoices", [[12.0, float("nan")], ["12.0", ""]])
def test_a_basket_number_with_a_gap_stays_whole(invoices):
    data = read({"user": [1, 1], "item": [7, 8], "invoice": invoices})
    assert data.events()["basket"].to_list() == [12, None]


@pytest.mark.parametrize(("steps", "ordered"), [(["2", "n/a"], True), (["address", "payment"], False)])
def test_only_numbered_steps_give_an_order(steps, ordered):
    assert ("step" in read({"user": [1, 1], "item": [7, 8], "step": steps}).events()) == ordered
