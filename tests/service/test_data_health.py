"""What the console's own routes say of the data."""

import polars as pl
import pytest

import fuzzrec
from fuzzrec.service.data_health import DAY, activity, findings
from fuzzrec.service.vocabulary import Vocabulary
from tests.service.harness import serving

NOW = 1_700_000_000
ORDERS = pl.DataFrame(
    [(order % 5, (order + line) % 10, order, NOW - DAY * order) for order in range(20) for line in (0, 1)],
    ["customer", "sku", "invoice", "time"],
    orient="row",
)
PRODUCTS = pl.DataFrame({"sku": range(10), "title": list("abcdefghij"), "category": ["Tea", "Jam"] * 5})


def warnings(orders=ORDERS, products=PRODUCTS, made=NOW, refused=False, now=NOW):
    found = findings(fuzzrec.read(orders, products), made, refused, now)
    return [finding.fact for finding in found if finding.level == "warning"]


def test_sound_data_has_no_warning_and_its_figures_are_right():
    assert [finding.fact for finding in findings(fuzzrec.read(ORDERS, PRODUCTS), NOW - 7200, False, NOW)] == [
        "The model was made 2 hours ago.",
        "The model's latest order line is from 2023-11-14, just now.",
        "The products are described by category.",
        "20 of 40 order lines (50%) are repeats, which teach what is due again.",
        "There are 20 orders, which teach what goes together in a cart.",
    ]
    assert warnings() == []


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"made": NOW - 9 * DAY}, "The model was made 9 days ago."),
        ({"refused": True}, "cannot be used"),
        ({"made": NOW + 30 * DAY, "now": NOW + 30 * DAY}, "is from 2023-11-14, 30 days ago."),
        ({"now": NOW - 2 * DAY}, "in the future"),
        ({"orders": ORDERS.filter(~pl.col("invoice").is_between(1, 9))}, "between 2023-11-04 and 2023-11-14"),
        ({"orders": ORDERS.filter(pl.col("sku") < 6)}, "Nobody bought 4 of 10 products (40%)."),
        ({"products": PRODUCTS.head(7)}, "There is no title for 3 of 10 products (30%)."),
        ({"products": PRODUCTS.head(7)}, "There are no attributes for 3 of 10 products (30%)."),
        ({"products": PRODUCTS.drop("category")}, "have no attributes, apart from any titles"),
        ({"orders": ORDERS.with_columns(customer=pl.int_range(40))}, "40 of 40 customers (100%) bought one"),
    ],
)
def test_a_fault_gets_a_warning(fault, told):
    assert [fact for fact in warnings(**fault) if told in fact]


def test_rows_that_were_left_out_and_returns_are_worth_knowing():
    orders = ORDERS.with_columns(pl.col("customer").replace(0, None), quantity=1)
    returned = pl.concat([orders, orders.filter(customer=1, sku=1).with_columns(quantity=-1)])
    found = findings(fuzzrec.read(returned, PRODUCTS), NOW, False, NOW)
    notes = " ".join(finding.fact for finding in found if finding.level == "note")
    assert "8 rows with no user" in notes
    assert "In 1 case, a customer returned all" in notes


def test_a_shop_keeps_its_words_once_a_view_joins_its_orders():
    model = fuzzrec.Popular().fit(fuzzrec.read(ORDERS, PRODUCTS))
    data = model.updated({"customer": [1], "sku": [3], "event": ["view"], "time": [NOW + 1]}).data
    words = Vocabulary.of(data)
    assert (words.user, words.plain) == ("customer", "bought")
    assert "There are 20 orders" in str(findings(data, NOW, False, NOW))


def test_a_gap_in_the_export_shows_in_the_bars():
    daily = activity(fuzzrec.read(ORDERS.filter(~pl.col("invoice").is_between(2, 4))))
    assert (daily.first, daily.days, daily.counts) == (NOW - 19 * DAY, 1, [2] * 15 + [0] * 3 + [2] * 2)
    longer = activity(fuzzrec.read(ORDERS.with_columns(time=NOW - 30 * DAY * pl.col("invoice"))))
    assert (longer.days, len(longer.counts), sum(longer.counts)) == (14, 41, 40)


def test_the_users_to_try_span_the_histories_and_none_is_forgotten(model, file):
    sizes = dict(model.data.frame()["user"].cast(str).value_counts().rows())
    with serving(model, file) as client:
        offered = {each["why"]: each for each in client.get("/console/users").json()["items"]}
        assert all(each["items"] == sizes[each["user"]] for each in offered.values())
        assert offered["most active"]["items"] == max(sizes.values())
        assert offered["least active"]["items"] == min(sizes.values())
        client.delete(f"/users/{offered['most active']['user']}")
        assert offered["most active"] not in client.get("/console/users").json()["items"]
