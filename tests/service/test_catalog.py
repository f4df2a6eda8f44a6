"""Changing an item's stock, price or words while serving, and what a later fit makes of it."""

import os
import time
from functools import cache

import polars as pl
import pytest

import fuzzrec
from fuzzrec.cli import main
from fuzzrec.service.folding import fold_in
from fuzzrec.service.store import Store
from tests.service.harness import eventually, ids, serving
from tests.service.test_events import export
from tests.service.test_routes import LIST, same


def catalog():
    rows = [(n, f"Thing {n}", ["tea", "jam", "rye"][n % 3], 1.0 + n, 5, "yes") for n in range(1, 100)]
    return pl.DataFrame(rows, ["item", "title", "kind", "price", "stock", "available"], orient="row")


@cache
def shop():
    return fuzzrec.Hybrid().fit(fuzzrec.read(export(), catalog()))


def values(client, item):
    answer = client.get(f"/items/{item}").json()
    return {"title": answer["title"]} | answer["attributes"]


def test_stock_and_price_change_at_once_with_no_work_on_the_model(store, monkeypatch):
    with serving(shop(), store) as one, serving(shop(), store) as other:
        monkeypatch.setattr("fuzzrec.Hybrid._assemble", lambda *_: pytest.fail("it made the model anew"))
        first, second, third, *_ = ids(other.get(LIST.format(3)))
        before = values(other, first)
        assert ids(other.get(LIST.format(3), params={"where": "STOCK>0"}))[0] == first
        assert one.patch(f"/items/{first}", json={"stock": 0}).json() == {"stored": 1}
        batch = [{"item": second, "price": 999, "available": "NO"}, {"item": "absent", "stock": 1}]
        assert one.patch("/items", json={"items": batch}).json() == {"stored": 1, "unknown_items": ["absent"]}
        one.delete(f"/items/{third}")
        assert values(other, first) == before | {"stock": 0}
        for where in (["STOCK>0", "price<500"], ["stock>0", "available=yes"]):
            expected = shop().recommend(3, exclude=[first, second, third], reasons=True)
            same(other.get(LIST.format(3), params={"where": where}), expected)
        other.patch(f"/items/{first}", json={"stock": None})
        assert "stock" not in values(one, first)
    assert shop().data.catalog.table["stock"].min() == 5


def test_stock_is_no_reason():
    assert [(each.weight, each.private) for each in shop().data.catalog.attributes[-2:]] == [(0, True)] * 2


def test_patches_and_whole_descriptions_apply_in_order_whoever_reads_them(file):
    steps = [
        ("patch", 1, {"price": 7, "title": "Renamed"}),
        ("patch", 1, {"Kind": "jam"}),
        ("put", 2, {"title": "Two", "price": 1}),
        ("patch", 2, {"price": 2, "stock": 9, "kind": "oat"}),
        ("put", 2, {"title": "Two", "price": 1}),
        ("put", "new", {"title": "New", "kind": "tea"}),
        ("patch", "new", {"stock": 3}),
    ]
    expected = {
        1: {"title": "Renamed", "kind": ["jam"], "price": 7, "stock": 5, "available": ["yes"]},
        2: {"title": "Two", "price": 1},
        "new": {"title": "New", "kind": ["tea"], "stock": 3},
    }
    with serving(shop(), file) as client:
        for method, item, body in steps:
            assert client.request(method, f"/items/{item}", json=body).is_success
        assert {item: values(client, item) for item in expected} == expected
        assert client.get("/items/1").json()["memberships"]["kind"] == {"jam": 1}
        assert ids(client.get("/items?q=renamed")) == ["1"]
        lists = client.get(LIST.format(3)).json()
    with serving(shop(), file) as restarted:
        assert {item: values(restarted, item) for item in expected} == expected
        assert restarted.get(LIST.format(3)).json() == lists


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/items/absent", {"stock": 1}, 404, "PUT adds"),
        ("/items/1", {"stok": 1}, 422, "'stock'"),
        ("/items/1", {"stock": 0, "price": "cheap"}, 422, "needs a number"),
        ("/items", {"items": [{"item": 1, "stock": 0}, {"item": 2, "price": "cheap"}]}, 422, "items.1: "),
    ],
)
def test_a_bad_change_is_named_and_nothing_is_stored(file, path, body, status, detail):
    with serving(fuzzrec.Popular().fit(shop().data), file) as client:
        response = client.patch(path, json=body)
        assert (response.status_code, values(client, 1)["stock"]) == (status, 5)
        assert detail in response.json()["detail"]


def test_a_later_catalog_wins_in_the_fields_that_it_holds(store, tmp_path, capsys):
    def fit(*source):
        assert (
            main(["fit", *map(str, source), "--model", "popular", "--store", str(store), "-o", str(saved)])
            == 0
        )

    def refit(*source):
        loads = client.get("/health").json()["models_loaded"]
        fit(*source)
        eventually(lambda: client.get("/health").json()["models_loaded"] > loads)

    saved, orders, products = (tmp_path / name for name in ("shop.fuzzrec", "orders.csv", "products.csv"))
    export().write_csv(orders)
    catalog().write_csv(products)
    Store(store).close()
    fit(orders, "--items", products)
    with serving(saved, store) as client:
        client.patch("/items/1", json={"price": 7, "stock": 0})
        client.put("/items/2", json={"title": "Two", "price": 1})
        client.put("/items/new", json={"title": "New", "price": 3})
        live = [values(client, item) for item in (1, 2, "new")]
        refit(saved)
        assert [values(client, item) for item in (1, 2, "new")] == live
        catalog().drop("stock").with_columns(price=50).write_csv(products)
        refit(orders, "--items", products)
        assert "replaces what the service was told about 2 items" in capsys.readouterr().err
        for _ in range(2):
            assert (values(client, 1)["price"], values(client, 1)["stock"]) == (50, 0)
            assert values(client, 2) == {
                "title": "Thing 2",
                "kind": ["rye"],
                "price": 50,
                "available": ["yes"],
            }
            assert (values(client, "new"), values(client, 3)["stock"]) == (live[2], 5)
            refit(saved)
        client.patch("/items/1", json={"price": 8})
        assert values(client, 1)["price"] == 8
    assert fold_in(fuzzrec.load(saved).data, store).catalog.table.filter(item="1")["price"].item() == 8


def test_a_condition_can_ask_for_words_of_the_title_as_it_now_is(file):
    with serving(shop(), file) as client:
        client.patch(
            "/items", json={"items": [{"item": 70, "title": "Café Mug"}, {"item": 71, "title": "Smug"}]}
        )
        asked = {"allow_seen": True, "n": 200}
        assert ids(client.get(LIST.format(3), params=asked | {"where": "title=cafe MUG"})) == ["70"]
        assert set(ids(client.get(LIST.format(3), params=asked | {"where": "Title!=thing"}))) == {"70", "71"}
        assert ids(client.get(LIST.format("ann"), params={"boost": "title=thing 51:1000"}))[0] == "51"
        assert "'mugs'" in client.get(LIST.format(3), params={"where": "title=mugs"}).json()["detail"]


def test_a_shop_with_no_catalog_can_mark_an_item_as_sold_out(file):
    model = fuzzrec.Popular().fit(export())
    with serving(model, file) as client:
        first, *rest = ids(client.get(LIST.format("ann"), params={"n": 4}))
        assert client.patch(f"/items/{first}", json={"colour": 1}).status_code == 422
        assert client.patch(f"/items/{first}", json={"Stock": 0}).is_success
        assert client.put("/items/new", json={"title": "New", "stock": 2}).is_success
        assert ids(client.get(LIST.format("ann"), params={"n": 3, "where": "stock!=0"})) == rest
    assert fold_in(model.data, file).catalog.table["stock"].drop_nulls().to_list() == [0, 2]


def test_a_newer_catalog_wins_in_a_model_that_fit_did_not_make(file, tmp_path):
    def model(written):
        os.utime(products, (written, written))
        return fuzzrec.Popular().fit(fuzzrec.read(export(), products))

    catalog().write_csv(products := tmp_path / "products.csv")
    with serving(model(time.time() - 60), file) as client:
        client.patch("/items/1", json={"stock": 0})
        client.put("/items/2", json={"title": "Two"})
    for age, expected in [(60, (0, "Two")), (-60, (5, "Thing 2"))]:
        with serving(model(time.time() - age), file) as client:
            assert (values(client, 1)["stock"], values(client, 2)["title"]) == expected


def test_what_no_catalog_lists_is_not_offered_after_a_refit(file):
    with serving(fuzzrec.Popular().fit(shop().data), file) as client:
        client.patch("/items/1", json={"stock": 7})
        client.post("/events", json={"events": [{"user": user, "item": "slip"} for user in range(99)]})
    data = fold_in(fuzzrec.read(export(), catalog().filter(pl.col("item") > 1)), file)
    with serving(fuzzrec.Popular().fit(data), file) as client:
        assert "stock" not in values(client, 1)
        assert "slip" not in ids(client.get(LIST.format("ann")))
        client.put("/items/slip", json={"title": "A slip"})
        assert ids(client.get(LIST.format("ann")))[0] == "slip"
