"""Columns that change what a row means, and cells with a structure of their own."""

import json

import pandas as pd
import polars as pl
import pytest

import fuzzrec
from fuzzrec import Scale, read
from fuzzrec.evaluation.splits import split

SHOP = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at
#1,c1@example.test,paid,2024-05-01 10:00:00 +0000,1,Moss Mug,M1,
#1,c1@example.test,,2024-05-01 10:00:00 +0000,1,Fern Bowl,F1,
#2,c2@example.test,voided,2024-05-02 10:00:00 +0000,1,Moss Mug,M1,2024-05-03 10:00:00 +0000
#2,c2@example.test,,2024-05-02 10:00:00 +0000,1,Reed Mat,R1,
#2,c2@example.test,,2024-05-02 10:00:00 +0000,2,Fern Bowl,F1,"""


def lines(*records):
    return "\n".join(map(json.dumps, records))


def test_the_value_of_a_rating_event_is_the_rating(file):
    log = "1,moss,RATING,1 / 2,moss,RATING,9 / 2,fern,RATING,10 / 1,fern,watch,85 / 1,reed,impression,"
    data = read(file(f"USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE / {log}"))
    assert data.frame().rows() == [(1, "moss", 1), (2, "moss", 9), (2, "fern", 10)]
    assert (data.scale, data.implicit, data.summary().unrated) == (Scale(1, 10), False, 1)


@pytest.mark.parametrize("name", ["FeedbackType", "what"])
def test_a_dislike_counts_against_until_a_like_follows(file, name):
    log = (
        "dislike,1,moss,1 / read,1,moss,2 / like,2,moss,3 / like,2,fern,4 / dislike,3,fern,5 / like,3,fern,6"
    )
    data = read(file(f"{name},UserId,ItemId,Timestamp / {log}"))
    degrees = {(user, item): degree for user, item, degree, _ in data.frame().rows()}
    assert degrees[1, "moss"] == 0
    assert degrees[3, "fern"] == degrees[2, "fern"] > 0.75
    assert fuzzrec.Hybrid().fit(data).recommend(1)["item"].to_list() == ["fern"]


@pytest.mark.filterwarnings("error")
def test_dislikes_among_repeated_events_push_similar_items_down():
    log = [(str(user), item, "read") for user in range(12) for item in ("ab", "cd")[user % 2] * 2]
    log += [("new", "a", "dislike")]
    frame = pl.DataFrame(log, ["u", "i", "event"], orient="row")
    model = fuzzrec.Hybrid(learn_rules=False).fit(frame.with_columns(t=pl.int_range(pl.len()) * 10**5))
    assert model.recommend("new", goal="overall")["item"][-1] == "b"
    assert model.recommend("new", allow_seen=True)["score"].is_finite().all()


def test_any_kind_of_event_can_be_a_dislike(rows):
    assert rows("u,i,event / 1,a,skip / 1,b,play", events="skip=-1") == [(1, "a", 0), (1, "b", 0.75)]


def test_a_products_type_is_no_event(rows):
    assert len(rows("u,i,type,category / 1,a,Mug,Watch / 2,a,Mug,Watch / 2,b,Tea,Basket")) == 3


@pytest.mark.parametrize("separator", [",", ", "])
def test_an_orders_status_covers_all_its_lines(file, separator):
    events = read(file(SHOP.replace(",", separator))).events()
    assert events["user", "item", "basket"].rows() == [("c1@example.test", sku, "#1") for sku in ("M1", "F1")]


@pytest.mark.parametrize(
    "text",
    [
        "order,user,date,status,sku / 1,ann,2024-01-02,paid,a / 1,,,,b / 2,bob,2024-01-01,void,a / 2,,,,c",
        "order,user,date,state,sku / 1,ann,2024-01-02,new,a / ,,,,b / 2,bob,2024-01-01,canceled,a / ,,,,c",
        "user,date,status,sku / ann,2024-01-02,paid,a / ann,2024-01-02,,b / "
        "bo,2024-01-01,void,a / bo,2024-01-01,,c",
        "customer,date,is_cancelled,sku / ann,2024-01-02,0,a / ,,,b / bob,2024-01-01,1,a / ,,,c",
        "order,customer,date,sku / 1,ann,2024-01-02,a / 1,,,b / 2,,2024-01-01,a / 2,,,c",
        "order,customer,date,status,sku / 1,ann,2024-01-02,,a / 1,ann,,refunded,c / 1,ann,,,b",
    ],
)
def test_what_stands_on_an_orders_first_line_is_carried_down(file, text):
    day = 1_704_153_600
    assert read(file(text)).events()["user", "item", "time"].rows() == [("ann", "a", day), ("ann", "b", day)]


def test_a_guest_is_not_the_customer_above(rows):
    assert len(rows("customer,date,sku / ann,2024-01-02,a / ,2024-01-02,b")) == 1
    assert len(rows("user,event,item,order / ann,buy,a,1 / ,view,b,")) == 1


def test_a_members_status_undoes_no_purchase(rows):
    assert len(rows("u,i,Member Status / 1,a,gold / 2,a,expired")) == 2


def test_a_heading_of_users_above_kinds_of_event_is_doubted(file, refusal):
    path = file("user,item,who / like,a,ann / read,a,bob")
    assert '--column "event=user" --column user=NAME' in refusal(read, path)
    assert read(path, columns=["event=user", "user=who"]).shape == (2, 1)


def test_a_refund_leaves_a_rating_but_spam_is_none(rows):
    assert rows("u,i,r,status / 1,a,2,refunded / 1,b,5,spam") == [(1, "a", 2)]


def test_a_shop_file_with_decimal_commas(file):
    header = "customer;sku;qty;purchased_at;Description"
    data = read(file(f"{header} / 17850,0;a;1;2024-01-01;Moss mug / 17851,0;a;1;2024-01-02;Moss mug"))
    assert data.events()["user", "time"].rows() == [(17850, 1_704_067_200), (17851, 1_704_153_600)]
    assert data.catalog.table.rows() == [("a", "Moss mug")]


def test_a_description_is_the_title_only_if_it_could_be_one(file):
    def title(*source, **sources):
        return read(*map(file, source), **{name: file(text) for name, text in sources.items()}).catalog.table[
            0, 1
        ]

    assert title(items="sku,Description / a,Moss mug") == "Moss mug"
    assert title(items="sku,name,Description / a,Mug,Moss mug") == "Mug"
    assert title(items=f"sku,Description / a,{'A long story. ' * 9}") is None
    assert title("u,i,r,Description / 1,a,5,I love it / 2,a,2,It broke") is None


def test_a_repeat_purchase_is_on_both_sides_of_a_split(file):
    january = "ann,tea,1,2024-01-01 / ann,mug,1,2024-01-01 / bob,tea,1,2024-01-02 / bob,mug,1,2024-01-02"
    data = read(file(f"user,item,quantity,time / {january} / ann,tea,1,2024-03-01 / bob,jam,1,2024-03-01"))
    (fold,) = split(data, "time:2024-02-01")
    for part in (fold.train, fold.test):
        assert part.events().filter(user="ann", item="tea")["count"].to_list() == [1]


def test_typed_headings_lose_their_types_and_give_their_values(file):
    header = "item_id:token\tmovie_title:token_seq\tclass:token_seq"
    items = file(f"{header} / 1\tMoss Road\tComedy Drama / 2\tFern Gate\tAction Comedy / 3\tReed Hall\tDrama")
    data = read(file("user_id:token\titem_id:token\trating:float / 1\t1\t5", "toy.inter"), items)
    assert [(a["name"], a["values"]) for a in data.summary().attributes] == [("class", 3)]
    assert data.catalog.table.filter(data.catalog.matching("class=Comedy"))["title"].to_list() == [
        "Moss Road",
        "Fern Gate",
    ]


@pytest.mark.parametrize("form", ["jsonl", "json in csv", "python in csv"])
def test_the_fields_of_an_object_are_attributes(file, form):
    labels = [{"topics": ["reed"], "color": "red"}, {"topics": ["moss", "fern"], "color": "blue"}]
    text = lines(*({"ItemId": at, "Labels": each} for at, each in enumerate(labels)))
    if form != "jsonl":
        text = pl.DataFrame(
            {"id": [0, 1], "Labels": map(json.dumps if "json" in form else repr, labels)}
        ).write_csv()
    catalog = read(items=file(text)).catalog
    assert catalog.table["labels_topics", "labels_color"].row(1) == (["moss", "fern"], ["blue"])
    assert catalog.matching("Labels.color=red").tolist() == [True, False]


@pytest.mark.parametrize(
    "cell",
    [
        {"/m/01": "Drama, Old"},
        {"id": 1, "name": "Drama, Old"},
        [["Drama, Old"]],
        [{"id": "1", "label": "Drama, Old"}],
    ],
)
def test_a_structured_cell_gives_its_values_whole(file, cell):
    for text in (lines({"id": 1, "kind": cell}), pl.DataFrame({"id": [1], "kind": [repr(cell)]}).write_csv()):
        assert read(items=file(text)).catalog.table["kind"].to_list() == [["Drama, Old"]]


TABLE = pd.DataFrame({"user": [5, 5], "item": ["a", "b"], "rating": [4, 2]})
ORDER = {"name": "#1", "customer": {"id": 5}, "line_items": [{"sku": "a", "qty": 2}, {"sku": "b", "qty": 1}]}


@pytest.mark.parametrize(
    "text",
    [
        *(TABLE.to_json(orient=orient, indent=1) for orient in ("columns", "index", "split", "table")),
        json.dumps({"orders": [ORDER, ORDER | {"name": "#2", "customer": {"id": 6}, "status": "cancelled"}]}),
        lines({"user": 5, "items": ["a", "b"], "ratings": [4, 2]}, {"user": 6, "items": [], "ratings": []}),
    ],
    ids=range(6),
)
def test_nested_json_gives_a_row_per_item(file, text):
    first, second = read(file(text)).frame().rows()
    assert (first[:2], second[:2]) == ((5, "a"), (5, "b"))
    assert first[2] > second[2]


def test_ids_that_are_mostly_repeats_read_back():
    users = [f"u{n % 7}" for n in range(2000)] + ["rare", None]
    events = read({"user": users, "item": list(range(2002))}).events()
    assert events["user"].to_list() == users[:-1]
