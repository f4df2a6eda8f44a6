"""A service, and its refits, on more data than memory. The reference is the same data in memory."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import scratch
from fuzzrec.cli.app import main
from fuzzrec.cli.fit import Target
from fuzzrec.cli.options import DataOptions
from fuzzrec.cli.refit import renew
from fuzzrec.data import dataset
from fuzzrec.data.disk import DiskEvents
from fuzzrec.evaluation.guard import objections
from fuzzrec.models import hybrid
from fuzzrec.service import landmarks
from fuzzrec.service.feedback import Fact
from fuzzrec.service.folding import fold_in
from fuzzrec.service.live import Live
from fuzzrec.service.store import Store
from tests.reference import generated, shop
from tests.service.harness import command, eventually, ids, serving

ORDERS, REVIEWS, CATALOG = shop.orders(), shop.reviews(), generated.catalog(shop.ITEMS)
PAIRS = {"pairs": [{"user": "3", "item": "31"}, {"user": "nobody", "item": "7"}]}
LATER = shop.OPENING + 200 * shop.DAY


@pytest.fixture
def large(tmp_path, on_disk):
    """Reads a table onto disk. From then on, any job that loads all of its events is refused."""

    def read(frame):
        frame.write_csv(path := tmp_path / "events.csv")
        data = fuzzrec.read(path, CATALOG)
        assert data.on_disk
        return data

    with on_disk():
        yield read


@pytest.fixture
def passes(monkeypatch):
    """How many events each read from disk took, and a None for each time that all were written anew."""
    seen, read, write = [], DiskEvents.of_users, DiskEvents.written
    monkeypatch.setattr(DiskEvents, "of_users", lambda *given: seen.append(len(log := read(*given))) or log)
    monkeypatch.setattr(DiskEvents, "written", lambda *given: seen.append(None) or write(*given))
    return seen


def tell(client):
    events = [{"user": user, "item": "31", "time": LATER} for user in ("3", "new", "0")]
    done = [
        client.post("/events", json={"events": events}),
        client.put("/users/4/ratings/52", json={"rating": 1}),
        client.delete("/users/8/ratings/52"),
        client.delete("/users/200"),
        client.put("/items/fresh", json={"title": "Fresh"}),
        client.delete("/items/53"),
    ]
    assert all(each.is_success for each in done)


def answers(client):
    paths = [f"users/{user}/{what}" for user in (3, 8, 200, "new") for what in ("recommendations", "events")]
    paths += [
        "users/4/ratings",
        "users/4/recommendations",
        "users/4/taste",
        "users/4/explanations/31",
        "items/31/similar?variety=0.5",
    ]
    paths += [
        "items/31/audience?n=5",
        "items?q=1",
        "rules",
        "console/about",
        "console/users",
        "console/health",
    ]
    found = {path: client.get(f"/{path}") for path in paths}
    for model in (None, "ftm", "fprs"):
        for name, who in {"visitor": {"ratings": {"31": 1}}, "group": {"group": ["3", "9"]}}.items():
            found[model, name] = client.post("/recommendations", json=who | {"model": model, "n": 3})
    assert [each.text for each in found.values() if not each.is_success] == []
    return {
        key: json.loads(each.text, parse_float=lambda text: round(float(text), 3))
        for key, each in found.items()
    }


def in_order(data):
    """A stored rating has the time at which it came, which differs between two services."""
    return data.events().sort("user", maintain_order=True).with_columns(pl.col("time").clip(0, LATER))


@pytest.mark.parametrize("frame", [ORDERS, REVIEWS], ids=["orders", "reviews"])
def test_a_service_and_its_refit_give_the_answers_of_data_in_memory(
    large, passes, tmp_path, monkeypatch, frame
):
    monkeypatch.setattr(dataset, "SAMPLE", 3000)
    found, folded = [], []
    for name, data in {"small": fuzzrec.read(frame, CATALOG), "large": large(frame)}.items():
        fuzzrec.Hybrid(learn_rules=False, ridge=9, sharpness=1, novelty=0, half_life=0).fit(data).save(
            path := tmp_path / f"{name}.fuzzrec"
        )
        with (
            serving(path, store := tmp_path / f"{name}.feedback.db") as client,
            monkeypatch.context() as patch,
        ):
            patch.delattr(DiskEvents, "whole")  # The limit does not reach the server's threads.
            tell(client)
            found.append(answers(client))
        passes.clear()
        assert main(["fit", str(path), "-o", str(path)]) == 0
        folded.append(fuzzrec.load(path).data)
    assert found[0] == found[1]
    assert (folded[1].on_disk, passes.count(None)) == (True, 2)
    assert [folded[1].users.find(user) >= 0 for user in (200, "new")] == [False, True]
    passes.clear()
    version = path.stat().st_ino
    renew(Target(str(path), [str(store)], time.time()), None, DataOptions())
    assert (path.stat().st_ino, passes.count(None)) == (version, 0)
    with fuzzrec.using(memory="1GB"):
        assert_frame_equal(*map(in_order, folded))


@pytest.mark.parametrize("name", ["hybrid", "trending"])
def test_a_start_reads_only_a_few_histories_and_copies_none(large, passes, tmp_path, monkeypatch, name):
    monkeypatch.setattr(landmarks, "LANDMARKS", 4)
    model = fuzzrec.model(name, **{"learn_rules": False} if name == "hybrid" else {})
    model.fit(large(REVIEWS)).save(path := tmp_path / "m.fuzzrec")
    passes.clear()
    with closing(Store(tmp_path / "m.db")) as store:
        for _ in range(2):  # The second finds the first one's landmarks.
            Live(path, store, spare := tmp_path / "spare.fuzzrec")
    assert 0 < sum(passes) < len(REVIEWS) / 4
    assert not spare.exists()


def test_landmarks_that_were_spread_over_the_rows_still_match(large, tmp_path):
    marks = [
        Fact("landmark", str(u), str(i), r) for u, i, r in REVIEWS["user", "item", "rating"][::99].rows()
    ]
    with closing(Store(store := tmp_path / "m.db")) as opened:
        opened.write(marks)
    assert fold_in(large(REVIEWS), store).folded
    with pytest.raises(fuzzrec.FuzzrecError, match="another data set"):
        fold_in(large(REVIEWS.with_columns(rating=pl.col("rating") % 5 + 1)), store)


def test_the_checks_compare_the_same_sample_of_users(large, monkeypatch):
    monkeypatch.setattr(dataset, "SAMPLE", 2500)
    old = large(REVIEWS.filter(pl.col("user") > 9))  # So every position differs.
    assert objections(old, large(REVIEWS)) == []
    [found] = objections(old, large(REVIEWS.with_columns(user=pl.col("user") + 1000)))
    assert "agrees with only 0 of the 2," in found


def test_predictions_are_refused_or_learned_once(large, tmp_path, monkeypatch, caplog):
    fuzzrec.Hybrid(learn_rules=False).fit(large(REVIEWS)).save(path := tmp_path / "m.fuzzrec")
    with serving(path, tmp_path / "m.db") as client:
        refused = client.post("/predictions", json=PAIRS)
    assert (refused.status_code, "'--memory'" in refused.text) == (422, True)
    began, may_end, learn = threading.Event(), threading.Event(), hybrid.fit_blend
    monkeypatch.setattr(
        hybrid, "fit_blend", lambda *given: began.set() or (may_end.wait(60) and learn(*given))
    )
    caplog.set_level("INFO", "fuzzrec")
    with (
        fuzzrec.using(memory="1GB"),
        serving(path, tmp_path / "m.db") as client,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(client.post, "/predictions", json=PAIRS)
        assert began.wait(60)
        meanwhile = client.post("/predictions", json=PAIRS), client.get("/users/3/recommendations")
        may_end.set()
        assert [each.status_code for each in meanwhile] == [503, 200]
        assert ids(first.result()) == ["31", "7"]
        assert client.put("/items/fresh", json={"title": "Fresh"}).is_success
        assert ids(client.post("/predictions", json=PAIRS)) == ["31", "7"]
    assert caplog.text.count("--predictions") == 1


def test_fit_saves_predictions_if_asked_and_a_refit_keeps_them(large, tmp_path, capsys):
    fuzzrec.Hybrid(learn_rules=False).fit(large(REVIEWS)).save(path := tmp_path / "m.fuzzrec")

    def fit(*options):
        status = main(["fit", str(path), "-o", str(path), *options])
        return status, hybrid.deferred_blend(fuzzrec.load(path)) is None

    assert fit("--predictions") == (1, False)
    assert fit("--predictions", "--memory", "1GB") == fit("--memory", "1GB") == (0, True)
    shutil.copy(path, kept := tmp_path / "kept")
    assert fit("--no-predictions", "--memory", "1GB") == (0, False)
    shutil.copy(kept, path)
    assert fit() == (0, False)
    assert "saved without predictions" in capsys.readouterr().err


def test_a_refit_keeps_to_the_memory_and_a_stop_leaves_no_scratch_folder(large, tmp_path):
    fuzzrec.Popular().fit(ORDERS.head(99)).save(path := tmp_path / "m.fuzzrec")
    ORDERS.write_csv(export := tmp_path / "orders.csv")
    with command(path, "--memory", "1MB", "--refit-every", "1s", "--refit-from", export) as (_, client):
        eventually(lambda: client.get("/model").json()["users"] == 320)
    assert fuzzrec.load(path).data.on_disk
    with command(export, "--model", "popular", "--memory", "1MB", cwd=tmp_path) as (process, _):
        assert list(scratch.root().iterdir())
        process.terminate()
        process.wait()
    assert not list(scratch.root().iterdir())
