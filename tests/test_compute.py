"""Threads, interruption, memory, and a real Dask cluster on the loopback address."""

import os
import signal
import threading
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import fuzzrec
from fuzzrec import compute
from fuzzrec.data import dataset
from fuzzrec.data.disk import DiskEvents, Segment
from fuzzrec.ranking import batches
from fuzzrec.rating import votes
from fuzzrec.signals import relation
from fuzzrec.similarity import ratings as search
from tests.reference import generated, shop


def test_results_come_in_order_from_the_threads_asked_for():
    def job(part):
        time.sleep(0.002 * (part % 3))
        return part, threading.get_ident()

    with fuzzrec.using(threads=3):
        parts, threads = zip(*compute.run(job, range(30)), strict=True)
    assert parts == tuple(range(30))
    assert 1 < len(set(threads)) <= 3


def test_blas_obeys_the_thread_count():
    with fuzzrec.using(threads=1):
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}


def test_an_interrupt_leaves_the_remaining_blocks_undone():
    done = []

    def job(part):
        if part == 4:
            raise KeyboardInterrupt
        done.append(part)

    with fuzzrec.using(threads=2), pytest.raises(KeyboardInterrupt):
        list(compute.run(job, range(1000)))
    assert len(done) < 20


def test_work_that_cannot_fit_is_refused_with_an_estimate():
    with pytest.raises(fuzzrec.FuzzrecError, match=r"This needs about 5,000,000\.0 GB"):
        compute.require_memory(5e15, "This")


def test_a_file_too_large_for_memory_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e8))
    with (tmp_path / "ratings.csv").open("wb") as file:
        file.truncate(10**8)
    with pytest.raises(fuzzrec.FuzzrecError, match=r"ratings\.csv needs about 0\.3 GB"):
        fuzzrec.read(tmp_path / "ratings.csv")


@pytest.mark.parametrize(
    "files",
    [
        {
            "self": "0::/pod/app",
            "pod/app/memory.max": "max",
            "pod/memory.max": "500000000",
            "pod/memory.current": "400000000",
            "pod/memory.stat": "anon 300000000\nactive_file 40000000\ninactive_file 60000000",
        },
        {
            "self": "5:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1\n0::/",
            "memory/memory.limit_in_bytes": "500000000",
            "memory/memory.usage_in_bytes": "400000000",
            "memory/memory.stat": "total_active_file 40000000\ntotal_inactive_file 60000000",
        },
    ],
    ids=["v2", "v1"],
)
def test_the_memory_guard_sees_a_containers_limit(tmp_path, monkeypatch, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("fuzzrec.memory.MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr("fuzzrec.memory.CGROUPS", tmp_path)
    with (tmp_path / "ratings.csv").open("wb") as file:
        file.truncate(10**8)
    with pytest.raises(fuzzrec.FuzzrecError, match=r"0\.3 GB of memory, and 0\.2 GB is free"):
        fuzzrec.read(tmp_path / "ratings.csv")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(batches, "SCORES_AT_ONCE", 2**15)
    monkeypatch.setattr(votes, "SCORES_AT_ONCE", 2**17)
    monkeypatch.setattr(search, "WORK_AT_ONCE", 2**20)
    monkeypatch.setattr(relation, "WORK_AT_ONCE", 2**20)
    monkeypatch.setattr(relation, "DENSE_ITEMS", 200)


def answers(name):
    settings = {"learn_rules": False} if name == "hybrid" else {}
    model = fuzzrec.model(name, **settings).fit(fuzzrec.read())
    lists = model.recommend_all()
    return lists.hstack(model.predict(lists.select("user", "item")).select("prediction"))


@pytest.mark.parametrize("name", ["hybrid", "content", "fprs", "item-neighbors"])
def test_a_cluster_gives_the_local_results(client, small_blocks, name):
    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = executed()
    with fuzzrec.using(cluster=client.scheduler.address):
        spread = answers(name)
    assert executed() > before + 10
    assert spread.equals(answers(name))


def test_a_cluster_learns_the_local_rules(client, shop_model, monkeypatch):
    def lists(model):
        everyone = [model.recommend_all(goal=goal, allow_seen=True) for goal in ("next", "overall", "again")]
        return pl.concat([*everyone, model.recommend(12, cart=[31]), model.similar_all()], how="diagonal")

    monkeypatch.setattr(batches, "SCORES_AT_ONCE", 2**15)
    with fuzzrec.using(cluster=client):
        spread = lists(fuzzrec.Hybrid().fit(shop_model.data))
    assert spread.equals(lists(shop_model))


def test_workers_evaluate_the_partitions_of_data_on_disk(client, on_disk, tmp_path, monkeypatch):
    def figures():
        return fuzzrec.evaluate(data, "popular", split="k-fold:2").per_user

    shop.orders().write_parquet(path := tmp_path / "orders.parquet")
    with on_disk():
        data, read, sizes = fuzzrec.read(path), Segment.read, []
        local = figures()
        monkeypatch.setattr(dataset, "SAMPLE", 200)
        monkeypatch.setattr(Segment, "read", lambda *asked: sizes.append(len(got := read(*asked))) or got)
        with fuzzrec.using(cluster=client):
            assert figures().drop("diversity").equals(local.drop("diversity"))
    assert sum(sizes) < len(data.held)  # The caller reads only samples, where one pass would take them all.


def test_a_worker_killed_in_mid_job(client, small_blocks, sample_model):
    model, victim = sample_model, next(iter(client.run(os.getpid).values()))

    def kill_after_the_first(results, total, label):
        yield next(results)
        os.kill(victim, signal.SIGKILL)
        yield from results

    with fuzzrec.using(cluster=client, progress=kill_after_the_first):
        spread = pl.concat(model.recommend_batches())
    assert spread.equals(model.recommend_all())
    assert victim not in client.run(os.getpid, on_error="ignore").values()


@pytest.mark.parametrize("name", ["hybrid", "content", "item-neighbors", "trending"])
def test_workers_take_the_partitions_of_a_large_source(
    client, small_blocks, on_disk, tmp_path, monkeypatch, name
):
    """The default model loses a worker while the events are regrouped, and another while lists are made."""
    shop.orders().sample(fraction=1, shuffle=True, seed=0).write_csv(path := tmp_path / "orders.csv")
    doomed = ["Recommending", "Regrouping"] if name == "hybrid" else []

    def killing(results, total, label):
        yield next(results)
        if label in doomed[-1:]:
            client.wait_for_workers(2)
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
            doomed.pop()
        yield from results

    def lists():
        model = fuzzrec.model(name, **{"learn_rules": False} if name == "hybrid" else {})
        return model.fit(fuzzrec.read(path, generated.catalog(shop.ITEMS))).recommend_all(reasons=True)

    with on_disk():
        local, read, usual = lists(), [], DiskEvents.of_users
        monkeypatch.setattr(
            DiskEvents, "of_users", lambda *given: read.append(len(given[1])) or usual(*given)
        )
        client.wait_for_workers(2)
        with fuzzrec.using(cluster=client, progress=killing):
            assert lists().equals(local)
    assert not doomed
    if name in ("content", "item-neighbors"):  # The others draw a sample, which here is everyone.
        assert sum(read) <= 32


def test_workers_that_cannot_see_a_large_source_are_told_of_at_once(client, on_disk, tmp_path, monkeypatch):
    shop.orders().write_csv(path := tmp_path / "orders.csv")
    monkeypatch.setattr(compute, "_all_exist", lambda paths: False)
    with on_disk(), fuzzrec.using(cluster=client):
        with pytest.raises(fuzzrec.FuzzrecError, match=r"about 1\d,\d{3} events.*shared disk"):
            fuzzrec.read(path)
        with fuzzrec.using(memory="1GB"):
            assert not fuzzrec.read(path).on_disk


@pytest.mark.parametrize("comes_back", [True, False])
def test_losing_every_copy_of_the_job(monkeypatch, caplog, comes_back):
    monkeypatch.setattr(compute, "WORKER_WAIT_SECONDS", 60 if comes_back else 0.1, raising=False)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
        fuzzrec.using(cluster=client),
    ):
        results = compute.run(lambda part: (part, os.getpid()), range(40))
        first = next(results)
        if comes_back:  # Its nanny starts another.
            os.kill(first[1], signal.SIGKILL)
        else:
            cluster.scale(0)
            while client.nthreads():
                time.sleep(0.05)
        parts, processes = zip(first, *results, strict=True)
    assert parts == tuple(range(40))
    assert processes[-1] != first[1]
    assert (processes[-1] == os.getpid()) == ("this machine does the job" in caplog.text) != comes_back


def numbered_catalog(items, columns):
    random = np.random.default_rng(0)
    numbers = {f"x{column}": random.normal(size=items) for column in range(columns)}
    return fuzzrec.read([(1, 1, 5), (1, 2, 4), (2, 3, 5)], {"id": np.arange(items), **numbers})


def test_the_estimate_for_a_catalog_of_numbers_holds():
    fuzzrec.Content().fit(numbered_catalog(100, 1)).recommend(user=1, reasons=True)  # Loads the kernels.
    model = fuzzrec.Content().fit(numbered_catalog(20_000, 10))
    tracemalloc.start()
    try:
        model.recommend(user=1, reasons=True)
        model.fitted.known.similarity.warm()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < model.fitted.known.similarity.bytes_needed < 2 * held < 40e6


@pytest.mark.parametrize("model", [fuzzrec.Content, fuzzrec.Hybrid])
def test_attributes_too_large_for_memory_are_refused(model, monkeypatch):
    tags = [["common", f"tag {item}"] for item in range(8000)]  # Every pair of items has a similarity.
    data = fuzzrec.read([(1, 1, 5), (2, 2, 4)], {"id": np.arange(8000), "tags": tags})
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4e8))
    with pytest.raises(fuzzrec.FuzzrecError, match=r"needs about [\d.]+ GB"):
        model().fit(data).recommend(user=1)
