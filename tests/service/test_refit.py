"""`serve --refit-every`, with real processes."""

import os
import sys
import time
from contextlib import ExitStack

import polars as pl
import psutil

import fuzzrec
from fuzzrec.service import refit
from fuzzrec.service.store import Store
from tests.reference import shop
from tests.service.harness import command, eventually

ORDERS = shop.orders(60)


def users(client):
    return client.get("/model").json()["users"]


def test_services_that_share_a_store_take_turns_and_outlive_a_crash(store, tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "COMMAND", [sys.executable, "-c", "input(); raise SystemExit('no luck')"])
    monkeypatch.setattr(refit, "ASK_SECONDS", 0.01)
    asked, said, take_turn = [], [], Store.take_turn
    monkeypatch.setattr(Store, "take_turn", lambda *given: asked.append(1) or take_turn(*given))
    with ExitStack() as stack:
        for _ in range(3):
            schedule = refit.Schedule(3600, {}, time.time())
            stack.enter_context(
                refit.refitting(schedule, tmp_path / "m.fuzzrec", str(store), True, said.append)
            )
        eventually(lambda: len(said) > 1 and len(asked) > 12)
    assert said == ["Refit: no luck", "The refit ended with status 1. The old model goes on serving."]


def test_a_service_on_an_export_takes_in_a_new_one_and_leaves_no_copy(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    ORDERS.filter(pl.col("user") <= 50).write_csv(tmp_path / "orders.csv")
    ORDERS.write_csv(tmp_path / "next.csv")
    with command("orders.csv", "--model", "popular", "--refit-every", "1s", cwd=tmp_path) as (
        process,
        client,
    ):
        assert users(client) == 50
        (tmp_path / "next.csv").replace(tmp_path / "orders.csv")
        eventually(lambda: users(client) == 60)
        process.terminate()
        process.wait()
        assert list(temporary.iterdir()) == []


def test_a_saved_model_takes_in_events_and_no_refit_outlives_the_service(tmp_path):
    ORDERS.write_csv(export := tmp_path / "orders.csv")
    fuzzrec.Popular().fit(export).save(model := tmp_path / "m.fuzzrec")
    with command(model, "--refit-every", "1s", "--refit-from", export) as (process, client):
        assert client.post("/events", json={"events": [{"user": "new", "item": "7"}]}).is_success
        eventually(lambda: users(client) == 61)
        assert len(fuzzrec.load(tmp_path / "m.previous.fuzzrec").data.users) == 60
        export.unlink()
        os.mkfifo(export)
        with export.open("w"):  # This waits for a refit to open it, which then waits for ever.
            [child] = psutil.Process(process.pid).children()
            assert child.nice() == 19
            process.kill()
            eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
