"""Postage and fees, which a shop's export lists like products."""

import polars as pl
import pytest

import fuzzrec

CHARGES = "POSTAGE|DOTCOM POSTAGE|Next Day Carriage|Manual|Discount|Bank Charges|Shipping & Handling|P&P"
PRODUCTS = (
    "POSTAGE STAMP ALBUM|CARRIAGE CLOCK|Baby Carriage|Special Delivery|Service Manual|Take Charge|Die Fee"
)


def orders(*titles):
    rows = [(user, item, title, user) for user in range(9) for item, title in enumerate(titles)]
    return pl.DataFrame(rows, ["customer", "sku", "product_name", "order_id"], orient="row")


def test_a_charge_is_known_by_its_whole_title():
    data = fuzzrec.read(orders(*CHARGES.split("|"), *PRODUCTS.split("|")))
    assert data.withdrawn == tuple("01234567")
    assert "8 items titled like a charge rather than a product: 'POSTAGE', " in data.notes[0]


@pytest.mark.parametrize(("columns", "listed"), [(None, ["MUG"]), ("charge=none", ["POSTAGE", "MUG"])])
def test_a_charge_is_in_no_list_unless_asked_for(tmp_path, columns, listed):
    data = fuzzrec.read(orders("POSTAGE", "MUG"), columns=columns)
    assert len(data.events()) == 18
    fuzzrec.Popular().fit(data).save(tmp_path / "model")
    assert fuzzrec.load(tmp_path / "model").recommend(0, goal="again")["title"].to_list() == listed


@pytest.mark.parametrize("events", [{"rating": [4, 5]}, {"plays": [4, 5]}])
def test_only_a_shop_has_charges(events):
    catalog = {"item": [1, 2], "title": ["Delivery", "Manual"]}
    assert not fuzzrec.read({"user": [1, 1], "item": [1, 2], **events}, catalog).withdrawn


def test_no_column_plays_the_role():
    with pytest.raises(fuzzrec.FuzzrecError, match="takes only 'none'"):
        fuzzrec.read(orders("MUG"), columns="charge=sku")
