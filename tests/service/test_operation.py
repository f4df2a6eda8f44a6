"""Refits, crashes and outages."""

import gc
import itertools
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import polars as pl
import psutil
import pytest

import fuzzrec
from fuzzrec.cli import main
from fuzzrec.models.fitted import Fitted
from tests.service.harness import command, connect, eventually, ids, kill_amid, ratings_of, serving


@pytest.fixture
def saved(model, tmp_path):
    fuzzrec.Popular().fit(model.data).save(path := tmp_path / "films.fuzzrec")
    return path


def test_a_refit_is_picked_up_with_no_request_dropped(model, saved, store):
    def keep_asking():
        with connect(client.base_url) as own:
            return [len(ids(own.get("/users/ann/recommendations"))) for _ in iter(finished.is_set, True)]

    finished = threading.Event()
    with serving(saved, store) as client, ThreadPoolExecutor(1) as pool:
        client.put("/items/new", json={"title": "New", "genres": ["Horror"]})
        client.put("/users/ann/ratings/new", json={"rating": 5})
        client.delete("/users/7")
        client.delete("/items/3")
        asking = pool.submit(keep_asking)
        try:
            assert (
                main(["fit", str(saved), "--model", "content", "--store", str(store), "-o", str(saved)]) == 0
            )
            eventually(lambda: client.get("/model").json()["model"] == "content")
        finally:
            finished.set()
        assert set(asking.result()) == {10}
        assert (ratings_of(client, "ann"), ratings_of(client, 7)) == ({"new": 5}, {})
        assert client.get("/items/3").status_code == 404
        client.put("/items/3", json={})
        assert ids(client.get("/users/ann/recommendations?among=3")) == ["3"]
    refitted = fuzzrec.load(saved)
    assert refitted.data.users.find(7) < 0
    assert len(refitted.data) == len(model.data.frame().filter(pl.col("user") != 7)) + 1
    assert "3" not in refitted.recommend("ann", 1000)["item"]
    assert refitted.data.frame().filter(user="ann").select("item", "rating").rows() == [("new", 5)]


@pytest.mark.parametrize("fault", ["cut short", "missing", "other data"])
def test_a_bad_model_file_leaves_the_old_model_serving(model, saved, file, fault):
    good = saved.read_bytes()
    with serving(saved, file) as client:
        before = ids(client.get("/users/7/recommendations"))
        if fault == "cut short":
            saved.write_bytes(good[:-100])
        elif fault == "missing":
            saved.unlink()
        else:
            fuzzrec.Popular().fit(model.data.frame().head(5)).save(saved)
        eventually(lambda: client.get("/health").json()["model_file_refused"])
        assert ids(client.get("/users/7/recommendations")) == before
        saved.write_bytes(good)
        eventually(lambda: client.get("/health").json()["models_loaded"] == 2)


def test_kill_9_loses_no_acknowledged_rating(saved, store):
    def write(url):
        with connect(url) as own, suppress(httpx.TransportError):
            for user in users:
                tried.append(user)
                batch = [{"user": f"u{user}", "item": item, "rating": 4} for item in (1, 2)]
                own.post("/ratings", json={"ratings": batch}).raise_for_status()
                acknowledged.append(user)

    users, tried, acknowledged = itertools.count(), [], []
    for goal in (40, 120):
        with command(saved, "--store", store) as (process, client):
            kill_amid(
                process, partial(write, client.base_url), 6, lambda goal=goal: len(acknowledged) >= goal
            )
    with serving(saved, store) as client:
        for user in tried:
            found = ratings_of(client, f"u{user}")
            assert found == {"1": 4, "2": 4} or (not found and user not in acknowledged)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs a limit on another process's files")
def test_a_full_disk_gives_503_and_recovers(saved):
    batch = {"ratings": [{"user": "bo", "item": item, "rating": 4} for item in range(1, 400)]}
    with command(saved) as (process, client):
        client.put("/users/ann/ratings/1", json={"rating": 5})
        server = psutil.Process(process.pid)
        usual = server.rlimit(psutil.RLIMIT_FSIZE)
        for room in (0, saved.with_name("films.feedback.db").stat().st_size):
            server.rlimit(psutil.RLIMIT_FSIZE, (room, usual[1]))
            assert client.post("/ratings", json=batch).status_code == 503
            assert (ratings_of(client, "ann"), ratings_of(client, "bo")) == ({"1": 5}, {})
        server.rlimit(psutil.RLIMIT_FSIZE, usual)
        assert client.post("/ratings", json=batch).is_success
        assert len(ratings_of(client, "bo")) == 399


def test_a_stopped_database_gives_503_and_recovers(model, postgres, database):
    with serving(model, database) as client:
        client.put("/users/ann/ratings/1", json={"rating": 5})
        postgres.stop("immediate")
        try:
            assert client.put("/users/ann/ratings/2", json={"rating": 4}).status_code == 503
            assert client.get("/users/ann/recommendations").status_code == 503
            assert client.get("/health").status_code == 503
            assert client.get("/").is_success
        finally:
            postgres.start()
        assert client.put("/users/ann/ratings/3", json={"rating": 3}).is_success
        assert ratings_of(client, "ann") == {"1": 5, "3": 3}


def test_workers_share_writes_and_metrics(tmp_path):
    with command("--model", "popular", "--workers", 2, cwd=tmp_path) as (process, client):
        client.headers["Connection"] = "close"
        for item in range(1, 21):
            client.put(f"/users/ann/ratings/{item}", json={"rating": 4})
            assert len(ratings_of(client, "ann")) == item
        assert 'ratings/{item}",status="200"} 20.0' in client.get("/metrics").text
        process.terminate()
        assert process.wait(90) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["sample.feedback.db"]


def test_workers_stop_when_their_parent_is_killed(saved, tmp_path, monkeypatch):
    def port_is_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", client.base_url.port)):
            return True

    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with command(saved, "--workers", 2) as (process, client):
        assert list(temporary.iterdir())
        process.kill()
        eventually(port_is_free)
        assert list(temporary.iterdir()) == []


def test_a_worker_that_starts_while_the_file_is_damaged_serves_the_last_good_model(model, saved, monkeypatch):
    def health():
        with suppress(httpx.TransportError):
            return client.get("/health", timeout=2).json()
        return {}

    monkeypatch.setenv("TMPDIR", str(saved.parent))
    with command(saved, "--workers", 2) as (process, client):
        client.headers["Connection"] = "close"
        fuzzrec.Content().fit(model.data).save(saved)
        good = saved.read_bytes()
        eventually(lambda: health().get("models_loaded") == 2)
        # Another worker than the one that answered may still be saving the copy.
        eventually(
            lambda: "popular" not in [fuzzrec.load(p).name for p in saved.parent.glob("*/spare.fuzzrec")]
        )
        saved.write_bytes(good[:-100])
        workers = [p for p in psutil.Process(process.pid).children() if "spawn_main" in " ".join(p.cmdline())]
        assert len(workers) == 2
        for worker in workers:
            worker.kill()
        eventually(lambda: health() == {"status": "ready", "models_loaded": 1, "model_file_refused": True})
        assert client.get("/model").json()["model"] == "content"
        saved.write_bytes(good)
        eventually(lambda: health().get("model_file_refused") is False)


def test_web_concurrency_does_not_stop_it_serving(saved, monkeypatch):
    monkeypatch.setenv("WEB_CONCURRENCY", "2")
    with command(saved) as (_, client):
        assert len(ids(client.get("/users/7/recommendations"))) == 10


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--set", "k=5"], "fuzzrec fit"),
        (["--model", "ftm"], "fuzzrec fit"),
        (["--store", "none"], "needs a store"),
    ],
)
def test_options_that_a_refit_would_not_honor_are_refused(saved, options, advice, capsys, monkeypatch):
    monkeypatch.chdir(saved.parent)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it began to serve"))
    assert main(["serve", str(saved), "--port", "0", *options]) == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize("name", ["hybrid", "content", "ftm", "popular", "user-neighbors", "item-neighbors"])
def test_a_replaced_model_is_freed_without_the_garbage_collector(
    model, saved, file, name, monkeypatch, request
):
    def watched(made, *arguments, original=Fitted.__init__, **keywords):
        original(made, *arguments, **keywords)
        references.extend(map(weakref.ref, [made, made.known.data, made.known.data.catalog]))

    def change_and_ask(item):
        assert client.put(f"/items/{item}", json={"genres": ["Horror"]}).is_success
        client.delete(f"/users/{item}")
        for path in [
            "/users/7/recommendations?variety=0.5",
            "/users/7/explanations/5",
            "/items/5/similar",
            "/items?q=a",
        ]:
            assert client.get(path).is_success
        assert client.get("/users/7/explanations/absent").status_code == 404
        assert client.post("/predictions", json={"pairs": [{"user": 7, "item": 5}]}).is_success
        for method in ("ftm", "fprs"):
            assert client.post("/recommendations", json={"ratings": {5: 5}, "model": method}).is_success

    def alive(references):
        return [type(found).__name__ for reference in references if (found := reference()) is not None]

    fuzzrec.model(name).fit(model.data).save(saved)
    references = []
    with serving(saved, file) as client:
        change_and_ask(1)  # Compiling a kernel leaves garbage of its own.
        monkeypatch.setattr(Fitted, "__init__", watched)
        request.addfinalizer(gc.enable)
        gc.disable()
        for loads in (2, 3):
            earlier = list(references)
            saved.touch()
            eventually(lambda loads=loads: client.get("/health").json()["models_loaded"] == loads)
            change_and_ask(loads)
            held = len(alive(references))
            change_and_ask(loads + 10)
            assert len(alive(references)) == held
        assert earlier
        assert alive(earlier) == []
