"""Customers and a business's own figures stay out of what describes an item."""

import polars as pl
import pytest

import fuzzrec
from fuzzrec import read
from fuzzrec.data.catalog import Attribute

PAIRS = [(buyer, item) for buyer in range(8) for item in range(6) if (buyer + item) % 3]
ORDERS = pl.DataFrame(
    {
        "InvoiceNo": f"A{buyer}",
        "CustomerID": f"buyer-{buyer}",
        "Email": f"buyer-{buyer}",
        "Name": f"buyer-{buyer}",
        "Address": f"Street {buyer}",
        "Country": "Norway",
        "Town": f"Town {buyer % 4}",
        "Age": 20 + buyer,
        "Order Date": f"{2010 + buyer}-01-31",
        "Status": "paid",
        "Quantity": 1 + buyer % 2,
        "sku": f"s{item}",
        "Category": "AB"[item % 2],
        "Glaze": ["matt", "gloss"][item // 3],
        "Unit Price": 5 + item + buyer / 100,
    }
    for buyer, item in PAIRS
)


def weights(data):
    return {attribute.name: attribute.weight for attribute in data.catalog.attributes}


@pytest.mark.parametrize("ratings", [ORDERS, ORDERS.select(user="Email", sku="sku"), None])
def test_an_order_export_gives_only_what_describes_its_items(ratings):
    data = read(ratings, ORDERS)
    assert weights(data) == {"category": 1, "glaze": 1, "unit_price": 1}
    assert data.catalog.table["title"].is_null().all()
    assert "describes customers" in str(data.summary())


def test_no_reason_shows_another_customer():
    orders = ORDERS.select("CustomerID", "sku", "Category")
    model = fuzzrec.Content().fit(read(orders, orders))
    reasons = model.recommend_all(reasons=True)["reason"]
    assert len(reasons) == 16
    assert not reasons.str.contains("buyer").any()


@pytest.mark.parametrize(
    ("text", "columns", "title"),
    [
        ("Kunde,sku,name,brand / k1,a,Mug,X / k2,a,Mug,X / k2,b,Jug,Y", "user=Kunde", "Mug"),
        ("user,sku,name,brand,town / k1,a,k1,X,Ulm / k2,b,k2,Y,Rome", None, None),
        ("Name,Email,Lineitem name,sku,brand / #1,k1,Mug,a,X / #2,k2,Mug,a,X / #2,k2,Jug,b,Y", None, "Mug"),
    ],
)
def test_exports_with_other_names_or_few_rows(file, text, columns, title):
    data = read(file(text), file(text), columns=columns)
    assert data.catalog.table.row(0) == ("a", title, ["X"])


def test_an_export_without_a_header(file):
    orders = file("11,1,4 / 12,1,5 / 12,2,3")
    assert read(orders, orders, columns="id=2").catalog.table.rows() == [("1", None), ("2", None)]


def test_customers_cannot_be_asked_for_as_attributes_or_tags(refusal):
    assert "describes customers" in refusal(read, ORDERS, ORDERS, attributes="CustomerID")
    assert "no tag column" in refusal(read, ORDERS, tags=ORDERS.select("sku", "CustomerID"))


def test_a_true_catalog_keeps_its_country_but_not_who_added_an_item(file):
    wines = file("id,user_id,country,date,quantity / 1,7,Chile,2019-01-31,4 / 2,7,Italy,2021-01-31,0")
    assert weights(read(items=wines)) == {"country": 1, "date": 1, "quantity": 0}
    coffees = file("id,profile / 1,nutty / 1,dark / 2,fruity")
    assert weights(read(items=coffees)) == {"profile": 1}


@pytest.mark.parametrize(("name", "weight"), [("country", 1), ("supplier", 0)])
def test_a_long_table_may_give_countries_or_suppliers(file, name, weight):
    assert weights(read(tags=file(f"item,{name} / 1,A / 1,B / 2,B"))) == {name: weight}


@pytest.mark.parametrize(
    "name",
    ["margin", "Cost per item", "grossProfit", "MARKUP", "wholesale_price", "Purchase Price", "supplier"],
)
def test_a_businesss_figures_serve_filters_only(name):
    items = {"id": [1, 2, 3], "price": [5, 6, 9], name: [0.5, 0.1, 0.7]}
    catalog = read(items=items).catalog
    assert [(each.weight, each.private) for each in catalog.attributes] == [(1, False), (0, True)]
    assert catalog.matching(f"{name}>=0.5").tolist() == [True, False, True]
    weighted = read(items=items, attributes=name).catalog.attribute(name)
    assert (weighted.weight, weighted.private) == (1, True)


def test_a_private_flag_joins_no_set(file):
    data = read(items=file("id,vegan,organic,high_margin / 1,1,0,1 / 2,0,1,0"))
    assert data.catalog.table["features"].to_list() == [["vegan"], ["organic"]]


def test_the_name_alone_makes_an_attribute_private():
    private = ["customer_id", "invoice_no", "invoice_date", "email", "billing_name", "country", "unit_cost"]
    public = ["genres", "cast", "year", "unit_price", "costume", "country_of_origin", "brand_name", "tags"]
    assert [name for name in private + public if Attribute(name, "set").private] == private


@pytest.mark.parametrize("value", ["Kiln", "nobody"])
def test_a_filters_error_names_no_private_value(refusal, value):
    items = {"id": [1, 2], "supplier": ["Kiln 1", "Kiln 2"], "glaze": ["Kiln 1", "Kiln 2"]}
    model = fuzzrec.Popular().fit(read([(1, 1, 4), (2, 2, 5)], items))
    assert refusal(model.recommend, user=1, where=f"supplier={value}") == f"Unknown supplier value {value!r}."
    assert "Kiln " in refusal(model.recommend, user=1, where=f"glaze={value}")
