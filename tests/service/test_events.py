"""A live event equals a row of the export: at once, after a refit, and never twice."""

import itertools
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial

import httpx
import polars as pl
import pytest

import fuzzrec
from fuzzrec.cli import main
from fuzzrec.service.events import Event
from fuzzrec.service.folding import fold_in
from fuzzrec.service.store import Store
from tests.reference.shop import COFFEE, DAY, NEW_HIT, OPENING, WEEKS, orders
from tests.service.harness import command, connect, eventually, ids, kill_amid, ratings_of, serving
from tests.service.test_routes import LIST, same

LATER = OPENING + 7 * DAY * WEEKS


@cache
def export():
    return orders(users=40)


@cache
def shop():
    return fuzzrec.Hybrid().fit(export())


def send(client, *events):
    response = client.post("/events", json={"events": events})
    assert response.status_code == 200, response.text
    return response.json()


def as_events(rows, **more):
    return [row | more for row in rows.rename({"quantity": "count"}, strict=False).to_dicts()]


def totals(data):
    """By user and item, the sum of the counts."""
    events = data.events().with_columns(pl.col("user", "item").cast(pl.String))
    events = events if "count" in events else events.with_columns(count=1)
    return {(user, item): n for user, item, n in events.group_by("user", "item").agg(pl.sum("count")).rows()}


def liking(total):
    return pytest.approx(1 - 0.5 / (1 + math.log2(1 + total)))


@pytest.mark.parametrize("kind", [None, "buy", "Purchase"])
def test_a_live_purchase_equals_a_row_of_the_export(store, kind):
    rows = [
        (3, 51, 2, LATER, 9001),
        (3, 7, 1, LATER, 9001),
        (3, 8, 5, LATER + DAY, 9002),
        (99, 31, 1, LATER, 9),
    ]
    rows = pl.DataFrame(rows, export().schema, orient="row")
    updated = shop().updated(rows)
    with serving(shop(), store) as client:
        before = ids(client.get(LIST.format(3)))
        assert send(client, *reversed(as_events(rows, event=kind))) == {"stored": 4, "unknown_items": []}
        assert ids(client.get(LIST.format(3))) != before
        for user, asked in itertools.product(
            (3, 99), ({}, {"goal": "again"}, {"cart": [33]}, {"history": [2]})
        ):
            same(client.get(LIST.format(user), params=asked), updated.recommend(user, reasons=True, **asked))
    assert totals(fold_in(shop().data, store)) == totals(updated.data)


def test_kinds_weigh_against_the_datas_own_rows(file):
    with serving(shop(), file) as client:
        kinds = {1: "view", 2: "add_to_cart", 3: "buy", 4: "dislike", 5: "impression", 6: "buy", 7: "dislike"}
        send(client, *({"user": "ann", "item": item, "event": kind} for item, kind in kinds.items()))
        later = {6: "return", 7: "buy", 4: "view"}
        send(client, *({"user": "ann", "item": item, "event": kind} for item, kind in later.items()))
        expected = {"1": liking(0.1), "2": liking(0.3), "3": liking(1), "4": 0, "7": liking(1)}
        assert ratings_of(client, "ann") == expected
        assert not {"4", "6"} & set(ids(client.get(LIST.format("ann"), params={"n": 200})))
        for item, done in {1: "chosen", 2: "chosen", 3: "bought"}.items():
            parts = client.get(f"/users/ann/explanations/{item}", params={"goal": "again"}).json()["parts"]
            assert [p["text"] for p in parts if p["kind"] == "repeat"] == [f"you have {done} this before"]
    rows = {"user": "ann", "item": [*kinds, *later], "event": [*kinds.values(), *later.values()]}
    for data in (fold_in(shop().data, file), shop().updated(pl.DataFrame(rows)).data):
        own = data.frame().filter(user="ann")
        assert dict(zip(own["item"].cast(pl.String), own["rating"], strict=True)) == expected


def test_a_purchase_lifts_a_dislike_that_the_model_already_holds(file):
    with serving(shop(), file) as client:
        send(client, {"user": "ann", "item": 4, "event": "dislike"})
    with serving(fuzzrec.Popular().fit(fold_in(shop().data, file)), file) as client:
        assert ratings_of(client, "ann") == {"4": 0}
        send(client, {"user": "ann", "item": 4})
        assert ratings_of(client, "ann") == {"4": liking(1)}


def test_an_event_log_keeps_its_own_weights(file):
    log = {"user": [1, 1, 2, 2], "item": list("abab"), "event": ["view", "view", "purchase", "share"]}
    model = fuzzrec.Popular().fit(fuzzrec.read(log, events={"purchase": 4, "share": 2}))
    with serving(model, file) as client:
        for user, kind, total in [("u", "buy", 4), ("v", "Share", 2), ("w", None, 1), ("x", "cart", 3)]:
            send(client, {"user": user, "item": "a", "event": kind})
            assert ratings_of(client, user) == {"a": liking(total)}


def test_on_ratings_an_event_counts_as_seen_unless_it_says_more(model, client):
    first, second, third = ids(client.get(LIST.format(7), params={"n": 3}))
    events = [{"item": first}, {"item": second, "event": "dislike"}, {"item": third, "rating": 4}]
    send(client, *(event | {"user": 7} for event in events))
    updated = model.updated({"user": [7], "item": [first]})
    updated = updated.updated({"user": [7, 7], "item": [second, third], "rating": [model.data.scale.low, 4]})
    same(client.get(LIST.format(7)), updated.recommend(7, reasons=True))


def test_stored_ratings_and_events_keep_their_order(client):
    client.put("/users/ann/ratings/1", json={"rating": 5})
    send(client, {"user": "ann", "item": 2, "rating": 4}, {"user": "ann", "item": 1, "rating": 2})
    client.put("/users/ann/ratings/3", json={"rating": 3})
    history = client.get("/users/ann/events").json()["items"]
    assert [(row["item"], row["rating"]) for row in history] == [("3", 3), ("1", 2), ("2", 4), ("1", 5)]
    assert ratings_of(client, "ann") == {"1": 2, "2": 4, "3": 3}


def test_a_users_events_come_from_the_data_and_the_store(file):
    own = export().filter(user=3).sort("time", maintain_order=True)
    with serving(shop(), file) as client:
        send(client, {"user": 3, "item": "unheard of", "event": "view", "basket": "s1", "time": "2024-06-01"})
        answer = client.get("/users/3/events", params={"n": 2}).json()
    _, item, count, when, basket = own.row(-1)
    old = {
        "item": str(item),
        "event": None,
        "count": count,
        "time": when,
        "basket": str(basket),
        "live": False,
    }
    new = {
        "item": "unheard of",
        "event": "view",
        "count": None,
        "time": 1717200000,
        "basket": "s1",
        "live": True,
    }
    assert answer == {
        "items": [row | {"title": None, "rating": None} for row in (new, old)],
        "total": len(own) + 1,
    }


def test_an_id_makes_sending_again_harmless(store):
    lines = [{"id": "order 1", "user": "u" * 300, "item": item} for item in (1, 2)]
    with serving(shop(), store) as client:
        assert [send(client, *batch)["stored"] for batch in (lines[:1] * 2, lines, lines, [])] == [1, 1, 0, 0]
        assert [send(client, {"user": "u" * 300, "item": 3})["stored"] for _ in range(2)] == [1, 1]
        assert ratings_of(client, "u" * 300) == {"1": liking(1), "2": liking(1), "3": liking(2)}
    assert totals(fold_in(shop().data, store))["u" * 300, "3"] == 2


def test_an_unknown_item_is_kept_and_sinks_nothing(file):
    with serving(shop(), file) as client:
        answer = send(client, {"user": "ann", "item": "new"}, {"user": "ann", "item": 31})
        assert answer == {"stored": 2, "unknown_items": ["new"]}
        assert ratings_of(client, "ann") == {"31": liking(1)}
        for known, goal in [([31], "cart"), ([], "cart"), ([], None)]:
            answer = client.post("/recommendations", json={"cart": [*known, "new"], "goal": goal})
            assert answer.json()["unknown_items"] == ["new"]
            same(answer, shop().recommend(cart=known, reasons=True))
        client.put("/items/new", json={"title": "New"})
        assert ratings_of(client, "ann") == {"31": liking(1), "new": liking(1)}


@pytest.mark.parametrize(
    ("bad", "detail"),
    [
        ({"event": "purchse"}, "events.1: Unknown kind of event 'purchse'"),
        ({"event": "rating"}, "needs its rating"),
        ({"rating": 1}, "has no ratings"),
        ({"time": "yesterday"}, "events.1.time"),
        ({"time": "0001-01-01T00:00:00Z"}, "before 1970"),
        ({"count": "many"}, "events.1.count"),
        ({"basket": "a\0b"}, "NUL"),
        ({"quantity": 2}, "events.1.quantity"),
    ],
)
def test_a_bad_event_is_named_and_nothing_is_stored(file, bad, detail):
    with serving(fuzzrec.Popular().fit(shop().data), file) as client:
        good = {"user": "ann", "item": 1}
        response = client.post("/events", json={"events": [good, good | bad]})
        assert (response.status_code, ratings_of(client, "ann")) == (422, {})
        assert detail in response.json()["detail"]


def test_times_are_read_as_clients_send_them_and_none_lies_in_the_future(file):
    stated = [1717200000, 1717200000000, "2024-06-01T02:00:00+02:00", "2024-06-01 00:00", "2999-01-01"]
    with serving(fuzzrec.Popular().fit(shop().data), file) as client:
        send(client, *({"user": "ann", "item": 1, "time": each} for each in stated))
        latest, *rest = (row["time"] for row in client.get("/users/ann/events").json()["items"])
    assert rest == [1717200000] * 4
    assert latest == pytest.approx(time.time(), abs=600)


def test_forgetting_a_user_or_a_rating_erases_the_events(file):
    with serving(shop(), file) as client:
        send(client, {"user": 3, "item": 1, "basket": "a private matter"}, {"user": 4, "item": 1})
        assert b"a private matter" in file.read_bytes()
        client.delete("/users/3")
        client.delete("/users/4/ratings/1")
        assert b"a private matter" not in file.read_bytes()
        assert (ratings_of(client, 3), "1" in ratings_of(client, 4)) == ({}, False)
        # What they do afterwards counts, even in the export's period, since their rows there do not.
        send(client, *({"user": user, "item": 1, "time": OPENING + 50 * DAY} for user in (3, 4)))
        assert (ratings_of(client, 3), ratings_of(client, 4)["1"]) == ({"1": liking(1)}, liking(1))
    found = totals(fold_in(fuzzrec.read(export()), file))
    assert ([pair for pair in found if pair[0] == "3"], found["3", "1"], found["4", "1"]) == (
        [("3", "1")],
        1,
        1,
    )


@pytest.mark.parametrize("dates_only", [False, True])
def test_a_later_export_is_the_truth_for_its_kinds_and_period(store, tmp_path, dates_only):
    def fit(source):
        options = ["--model", "popular", "--store", str(store), "-o", str(saved)]
        assert main(["fit", str(source), *options]) == 0
        return totals(fuzzrec.load(saved).data)

    def write(rows):
        day = pl.from_epoch("time").dt.date() if dates_only else "time"
        rows.with_columns(time=day).write_csv(file := tmp_path / "orders.csv")
        return file

    saved, cut = tmp_path / "shop.fuzzrec", (OPENING // DAY + 73) * DAY
    old, new = export().filter(pl.col("time") < cut), export().filter(pl.col("time") >= cut)
    Store(store).close()
    fit(write(old))
    with serving(saved, store) as client:
        send(client, *as_events(new))
        cancelled, viewed = {"item": 90, "time": cut + DAY}, {"item": 91, "time": cut + DAY, "event": "view"}
        send(client, *(event | {"user": "ann"} for event in (cancelled, viewed, {"item": 92})))
        expected = totals(fuzzrec.read(export())) | {("ann", "91"): 1, ("ann", "92"): 1}
        before = ratings_of(client, 3)
        assert fit(saved) == fit(saved) == expected | {("ann", "90"): 1}
        assert fit(write(export())) == fit(saved) == expected
        eventually(lambda: "90" not in ratings_of(client, "ann"))
        assert ratings_of(client, 3) == before | {str(NEW_HIT): liking(1)}  # The old export had no such item.
        # One that comes late was in no export, whatever its time.
        send(client, cancelled | {"user": "ann"})
        assert ratings_of(client, "ann") == {"90": liking(1), "91": liking(0.1), "92": liking(1)}
        assert fit(saved) == expected | {("ann", "90"): 1}


def test_a_model_that_was_fitted_without_the_store_does_not_count_its_events_twice(file, tmp_path):
    last = export().filter(pl.col("time") > LATER - 14 * DAY)
    with serving(shop(), file) as client:
        before = ratings_of(client, 3)
        send(client, *as_events(last))  # The very rows.
        assert ratings_of(client, 3) == before
        send(client, *as_events(last.drop("basket").with_columns(pl.col("time") - 5)))
        assert ratings_of(client, 3) != before
    shop().save(saved := tmp_path / "shop.fuzzrec")
    os.utime(saved, (time.time() + 1,) * 2)  # A file's time is coarser than the clock's.
    with serving(saved, file) as client:
        assert ratings_of(client, 3) == before


def test_an_export_with_no_clock_covers_what_came_before_it_was_written(file, tmp_path):
    (source := tmp_path / "orders.csv").write_text("user,item\nann,tea\nbo,jam\n")
    with closing(Store(file)) as opened:
        opened.append([(None, Event("ann", "tea", time=time.time()))])
    for written, expected in [(time.time() - 60, 2), (time.time() + 60, 1)]:
        os.utime(source, (written, written))
        assert (
            main(["fit", str(source), "--store", str(file), "-o", str(saved := tmp_path / f"{expected}")])
            == 0
        )
        assert totals(fuzzrec.load(saved).data)["ann", "tea"] == expected


def test_a_store_still_knows_its_export_when_live_events_outnumber_it(file):
    data = fuzzrec.read(export().head(50))
    with closing(Store(file)) as opened:
        opened.append([(None, Event(f"v{n}", "1", "view", time=LATER)) for n in range(2000)])
        opened.claim(fold_in(data, file))
        opened.claim(data)
        with pytest.raises(fuzzrec.FuzzrecError, match="another data set"):
            opened.claim(fuzzrec.read({"user": ["x"], "item": ["y"]}))


def test_an_audience_counts_live_events(file):
    with serving(shop(), file) as client:
        first = client.get("/items/60/audience").json()["items"][0]["user"]
        send(client, {"user": first, "item": 60}, {"user": "ann", "item": 61})
        users = [row["user"] for row in client.get("/items/60/audience").json()["items"]]
    assert (first in users, "ann" in users) == (False, True)


def test_one_caller_takes_each_turn(store):
    with closing(Store(store)) as one, closing(Store(store)) as other, ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda opened: opened.take_turn("refit", 3600), [one, other] * 6)) == 1
        assert other.take_turn("refit", 0)


def test_repeated_kill_9_loses_and_doubles_no_event(store, tmp_path):
    def batch(number):
        return [
            {"id": f"{number}.{n}", "user": f"u{number % 7}", "item": 1, "basket": number} for n in range(3)
        ]

    def write(url):
        with connect(url) as own, suppress(httpx.TransportError):
            while True:
                tried.add(number := next(numbers))
                send(own, *batch(number))
                acknowledged.add(number)

    def stored():
        with closing(Store(store)) as opened:
            return [int(event.basket) for page in opened.events(0, opened.revision()) for event in page]

    fuzzrec.Popular().fit(shop().data).save(saved := tmp_path / "shop.fuzzrec")
    numbers, tried, acknowledged = itertools.count(), set(), set()
    for goal in (50, 150, 300):
        with command(saved, "--store", store) as (process, client):
            for number in tried - acknowledged:  # As a client would, since it cannot know what arrived.
                assert send(client, *batch(number))["stored"] in (0, 3)
                acknowledged.add(number)
            kill_amid(
                process, partial(write, client.base_url), 8, lambda goal=goal: len(acknowledged) >= goal
            )
        found = stored()
        assert acknowledged <= set(found) <= tried
        assert sorted(found) == sorted([*set(found)] * 3)


def test_live_views_change_neither_the_shops_verb_nor_what_is_selling_now(file):
    before = shop().recommend(reasons=True)
    with serving(shop(), file) as client:
        send(client, *({"user": "ann", "item": item, "event": "view"} for item in (70, 71, 72)))
    refitted = fuzzrec.Hybrid().fit(fold_in(shop().data, file))  # Years after the export's last order.
    after = refitted.recommend(reasons=True)
    assert after.head(3)["item", "reason"].equals(before.head(3)["item", "reason"])
    assert after["item"].to_list().index(NEW_HIT) < 3
    texts = {part.text for part in refitted.explain("ann", 70, goal="again").parts}
    assert "you have chosen this before" in texts
    assert not any(text.startswith(("you bought", "you have bought")) for text in texts)


def test_a_user_may_be_spelled_as_the_export_spells_them(file):
    with serving(shop(), file) as client:
        send(client, {"user": "3.0", "item": "99.0"}, {"user": "77.0", "item": 1})
        assert ratings_of(client, "3.0") == ratings_of(client, 3)
        assert ("99" in ratings_of(client, 3), list(ratings_of(client, 77))) == (True, ["1"])
        assert ids(client.get(LIST.format("3.0"))) == ids(client.get(LIST.format(3)))
        client.delete("/users/3.0")
        assert ratings_of(client, 3) == {}


def test_live_events_do_not_hide_a_cut_export(file, tmp_path, capsys):
    def fit(rows):
        rows.write_csv(source := tmp_path / "orders.csv")
        return main(
            ["fit", str(source), "--model", "popular", "--store", str(file), "-o", str(tmp_path / "m")]
        )

    with closing(Store(file)) as opened:
        views = itertools.product(range(400), range(1, 100))
        opened.append([(None, Event(str(user), str(item), "view", time=LATER)) for user, item in views])
    assert (fit(export()), fit(export().head(len(export()) // 3))) == (0, 1)
    assert f"the export's rows from {len(export()):,} to" in capsys.readouterr().err


def again(client, user):
    picks = client.get(LIST.format(user), params={"goal": "again", "n": 99}).json()["items"]
    return [(pick["item"], pick["reason"]) for pick in picks]


def habits(client, user, item):
    parts = client.get(f"/users/{user}/explanations/{item}", params={"goal": "again"}).json()["parts"]
    return [(part["text"], part["contribution"]) for part in parts if part["kind"] == "repeat"]


def test_only_purchases_make_a_habit(file):
    def check(client):
        assert [item for item, _ in again(client, "ann")] == ["1"]
        assert [text for text, _ in habits(client, "ann", 1)] == ["you have bought this before"]
        assert "2" not in ratings_of(client, "ann")
        assert [text for text, _ in habits(client, 3, COFFEE)] == ["you order this about every 3 weeks"]

    funnel = {1: ["view", "cart", "buy", "view"], 2: ["view", "cart", "buy", "return"], 3: ["view", "cart"]}
    events = [{"user": "ann", "item": item, "event": kind} for item in funnel for kind in funnel[item]]
    events += [{"user": 3, "item": COFFEE, "event": "view"}] * 5
    with serving(shop(), file) as client:
        send(client, *(event | {"time": LATER + DAY * at} for at, event in enumerate(events)))
        check(client)
    with serving(fuzzrec.Hybrid().fit(fold_in(shop().data, file)), file) as client:
        check(client)


def test_an_item_that_people_only_look_at_is_not_said_to_sell(file):
    with serving(shop(), file) as client:
        send(client, *({"user": user, "item": 100, "event": "view", "time": LATER} for user in range(1, 40)))
    model = fuzzrec.Hybrid().fit(fold_in(shop().data, file))
    texts = [part.text for part in model.explain(40, 100).parts]
    assert any(text.startswith("popular") for text in texts)
    assert not any("selling" in text or "often bought" in text for text in texts)


def refitted(tmp_path, rows, store):
    """The totals after a fit on this export, which is written only if it is given."""
    if rows is not None:
        (tmp_path / "orders.csv").write_text("user,item,time,status\n" + rows)
    return totals(fold_in(fuzzrec.read(tmp_path / "orders.csv"), store))


def test_an_export_that_marks_refunds_is_the_truth_for_returns_too(file, tmp_path):
    with closing(Store(file)) as opened:
        opened.append([(None, Event("ann", "tea", kind, time=OPENING + 70)) for kind in ("buy", "return")])
    rows = f"ann,tea,{OPENING},paid\nbo,jam,{OPENING + 1},paid\nann,tea,{OPENING + 75},refunded\n"
    assert refitted(tmp_path, rows, file) == {("ann", "tea"): 1, ("bo", "jam"): 1}


def test_an_export_covers_nothing_that_happened_after_it_was_written(file, tmp_path):
    Store(file).close()
    refitted(tmp_path, f"ann,tea,{OPENING},paid\nbo,jam,{int(time.time()) + 30 * DAY},paid\n", file)
    with closing(Store(file)) as opened:
        opened.append([(None, Event("cy", "tea", time=time.time() + 1))])
    assert refitted(tmp_path, None, file)["cy", "tea"] == 1


def test_an_event_that_comes_after_its_row_was_folded_counts_once(file):
    Store(file).close()
    model, row = fuzzrec.Popular().fit(fold_in(fuzzrec.read(export()), file)), as_events(export().head(1))[0]
    with serving(model, file) as client:
        before = ratings_of(client, row["user"])
        send(client, row | {"basket": None}, row | {"time": None})
        assert ratings_of(client, row["user"]) == before
    assert totals(fold_in(model.data, file)) == totals(model.data)


def test_an_event_with_no_kind_keeps_its_meaning_after_a_refit(file):
    data = fuzzrec.read({"user": [1, 2, 3], "item": list("aab"), "event": ["purchase", "purchase", "view"]})
    with closing(Store(file)) as opened:
        opened.append([(None, Event(str(user), "a", "view", time=time.time() + 9)) for user in range(9)])
    with serving(fuzzrec.Popular().fit(fold_in(data, file)), file) as client:
        send(client, {"user": "ann", "item": "a"})
        assert ratings_of(client, "ann") == {"a": liking(10)}


@pytest.mark.parametrize("clock", [True, False])
def test_the_later_of_a_rating_and_a_dislike_stands_after_a_refit(file, clock):
    model = fuzzrec.Popular().fit(export() if clock else export().drop("time"))
    with serving(model, file) as client:
        client.put("/users/ann/ratings/1", json={"rating": 1})
        send(client, *({"user": "ann", "item": item, "event": "dislike"} for item in (1, 2)))
        client.put("/users/ann/ratings/2", json={"rating": 1})
        assert ratings_of(client, "ann") == {"1": 0, "2": 1}
    with serving(fuzzrec.Popular().fit(fold_in(model.data, file)), file) as client:
        assert ratings_of(client, "ann") == {"1": 0, "2": 1}


def test_a_refit_keeps_no_order_number_of_a_forgotten_user(file):
    with serving(fuzzrec.Popular().fit(shop().data), file) as client:
        client.delete("/users/3")
    assert set(fold_in(shop().data, file).baskets.values) == set(
        export().filter(pl.col("user") != 3)["basket"]
    )


def test_a_fit_does_not_leave_out_a_store_that_the_old_model_had(file, tmp_path, capsys):
    Store(file).close()
    export().write_csv(source := tmp_path / "orders.csv")
    fit = ["fit", str(source), "--model", "popular", "-o", str(tmp_path / "m")]
    assert [main([*fit, *more]) for more in (["--store", str(file)], [], ["--store", "none"])] == [0, 1, 0]
    assert "forgotten users would come back" in capsys.readouterr().err
