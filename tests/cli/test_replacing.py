"""`fit` over an older model, `rollback`, and one refit of those that `serve` runs."""

import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import fuzzrec
from fuzzrec.cli.fit import Target
from fuzzrec.cli.options import DataOptions
from fuzzrec.cli.refit import renew
from fuzzrec.service.feedback import Fact
from fuzzrec.service.store import Store
from tests.reference import generated, shop
from tests.service.harness import serving

MODEL, KEPT, STORE = Path("m.fuzzrec"), Path("m.previous.fuzzrec"), "m.feedback.db"
ORDERS = shop.orders(60)


@pytest.fixture
def fit(run):
    """Fits these orders. A first model is in place."""

    def fit(orders, *more):
        orders.write_csv("orders.csv")
        return run("fit", "orders.csv", "--items", "items.csv", "--model", "popular", "-o", MODEL, *more)

    generated.catalog(shop.ITEMS).write_csv("items.csv")
    assert fit(ORDERS.filter(pl.col("user") <= 50)).status == 0
    return fit


def users(path=MODEL):
    return len(fuzzrec.load(path).data.users)


def test_a_cut_export_is_refused_before_the_fit_unless_forced(fit, monkeypatch):
    before, cut = MODEL.read_bytes(), ORDERS.filter(pl.col("user") <= 20)
    with monkeypatch.context() as patch:
        patch.delattr(fuzzrec.Model, "fit")
        assert (
            "users from 50 to 20 (40%). If the new data is right, give fuzzrec fit --force" in fit(cut).error
        )
    assert (MODEL.read_bytes(), KEPT.exists()) == (before, False)
    assert fit(cut, "--force").status == 0
    assert (users(), KEPT.read_bytes()) == (20, before)


def test_forgotten_users_are_no_loss_and_leave_the_kept_model_a_fit_later(fit):
    with closing(Store(STORE)) as store:
        store.write([Fact("forgotten", str(user)) for user in range(1, 41)])
    assert (fit(ORDERS).status, users(), users(KEPT)) == (0, 20, 50)
    assert (fit(ORDERS).status, users(KEPT)) == (0, 20)


def test_a_damaged_model_neither_blocks_a_fit_nor_is_kept(fit, run):
    fit(ORDERS)
    MODEL.write_bytes(MODEL.read_bytes()[:-5])
    assert (fit(ORDERS.head(30)).status, users(KEPT)) == (0, 50)
    MODEL.write_text("no model")
    assert (run("rollback", MODEL).status, users(), users(KEPT)) == (0, 50, 50)


def test_rollback_swaps_the_models_with_their_times_and_keeps_them_private(fit, run):
    assert "no m.previous.fuzzrec" in run("rollback", MODEL).error
    MODEL.chmod(0o600)
    made = MODEL.stat().st_mtime_ns
    fit(ORDERS)
    assert (run("rollback", MODEL).status, users(), users(KEPT), MODEL.stat().st_mtime_ns) == (
        0,
        50,
        60,
        made,
    )
    assert {path.stat().st_mode & 0o777 for path in (MODEL, KEPT)} == {0o600}
    KEPT.write_text("no model")
    assert "not a fuzzrec model" in run("rollback", MODEL).error
    assert users() == 50


@pytest.mark.parametrize("command", ["fit", "rollback"])
def test_wherever_a_kill_comes_the_good_model_is_whole(fit, run, monkeypatch, command):
    """A kill leaves the files as they are between two steps, so they are looked at after each."""
    if command == "rollback":
        fit(ORDERS)
    seen = []

    def watched(step):
        def taken(*arguments):
            step(*arguments)
            seen.append({users(), users(KEPT) if KEPT.exists() else None})

        return taken

    monkeypatch.setattr(Path, "replace", watched(Path.replace))
    monkeypatch.setattr(shutil, "copyfile", watched(shutil.copyfile))
    assert (fit(ORDERS) if command == "fit" else run("rollback", MODEL)).status == 0
    assert all(50 in each for each in seen)
    assert seen[-1] == {50, 60}


def refit():
    """Whether it replaced the model."""
    Store(STORE).close()
    before = MODEL.stat().st_ino, MODEL.stat().st_mtime_ns
    renew(Target(str(MODEL), [STORE], time.time()), "orders.csv", DataOptions(items="items.csv"))
    return before != (MODEL.stat().st_ino, MODEL.stat().st_mtime_ns)


def rewrite(name, table):
    """A file's time is a little coarser than the clock."""
    table.write_csv(name)
    os.utime(name, (now := time.time(), now))


def year():
    return fuzzrec.load(MODEL).data.catalog.table.filter(item="7")["year"][0]


def test_a_refit_reads_only_what_has_changed(fit):
    assert not refit()
    with serving(MODEL, STORE) as client:
        assert client.patch("/items/7", json={"year": 2030}).is_success
        assert client.post("/events", json={"events": [{"user": "new", "item": "7"}]}).is_success
    assert (refit(), users(), year(), refit()) == (True, 51, 2030, False)
    rewrite("orders.csv", ORDERS)
    assert (refit(), users(), year(), refit()) == (True, 61, 2030, False)
    rewrite("items.csv", generated.catalog(shop.ITEMS).with_columns(year=pl.col("item") + 1900))
    assert (refit(), users(), year(), refit()) == (True, 61, 1907, False)


def test_a_refit_does_not_undo_a_rollback(fit, run, monkeypatch):
    rewrite("orders.csv", ORDERS)
    assert (refit(), run("rollback", MODEL).status, refit(), users()) == (True, 0, False, 50)
    rewrite("orders.csv", ORDERS.filter(pl.col("user") <= 55))
    slow_fit = fuzzrec.Model.fit
    monkeypatch.setattr(fuzzrec.Model, "fit", lambda *given: run("rollback", MODEL) and slow_fit(*given))
    with pytest.raises(fuzzrec.FuzzrecError, match="replaced during this refit"):
        refit()
    assert (users(), users(KEPT)) == (60, 50)


@pytest.mark.parametrize(
    "options",
    [
        ["--refit-every", "60"],
        ["--refit-every", "0s"],
        ["--refit-from", "orders.csv"],
        ["--refit-from", "nope.csv", "--refit-every", "1h"],
    ],
)
def test_a_bad_schedule_is_refused(fit, run, options):
    assert options[0] in run("serve", MODEL, "--port", 0, *options).error
