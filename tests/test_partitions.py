"""More data than memory. Partitions are made tiny, and the reference is the same data read in one piece."""

import errno
import gc
import gzip
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import scratch
from fuzzrec.cli.app import main
from fuzzrec.data import partitions
from fuzzrec.io.formats.pieces import Parsing, pieces
from fuzzrec.signals import relation
from tests.reference import generated, shop

ORDERS, CATALOG = shop.orders(), generated.catalog(shop.ITEMS + 3)
SHUFFLED = ORDERS.sample(fraction=1, shuffle=True, seed=0)


def in_order(data):
    return data.events().sort("user", maintain_order=True)


def without_places(summary):
    """Which lines a remark names depends on the order in which rows are met."""
    told = summary.to_dict()
    remarks = sorted(remark.partition(" (")[0] for table in told["tables"] for remark in table["remarks"])
    return told | {"tables": [table["columns"] for table in told["tables"]], "notes": remarks}


def same_lists(one, other):
    assert one.drop("score", "confidence").equals(other.drop("score", "confidence"))
    assert one["score"].to_numpy() == pytest.approx(other["score"].to_numpy(), abs=2e-3)


def clicks():
    random = np.random.default_rng(0)
    kinds = random.choice(["view", "buy", "dislike", "return"], len(ORDERS), p=[0.6, 0.3, 0.05, 0.05])
    return SHUFFLED.select(pl.format("u{}", "user").alias("user"), "item", "time", event=pl.Series(kinds))


def shop_export():
    """Only an order's first line has its customer, date and status, and a note may run over two lines."""
    first = pl.col("basket").is_first_distinct()
    status = pl.when((pl.col("basket") % 17 == 0) | (pl.col("user") == 7)).then(pl.lit("cancelled"))
    title = pl.when(pl.col("time") < shop.OPENING + 60 * shop.DAY).then(pl.format("Old {}", "item"))
    return ORDERS.sort("time", "basket", maintain_order=True).select(
        order_id="basket",
        customer=pl.when(first).then("user"),
        date=pl.when(first).then(pl.from_epoch("time").dt.strftime("%d/%m/%Y %H:%M")),
        status=pl.when(first).then(status.otherwise(pl.lit("paid"))),
        sku="item",
        product_name=title.otherwise(pl.format('Item {}, 5" wide', "item")).replace(
            'Item 51, 5" wide', "Postage"
        ),
        quantity="quantity",
        note=pl.when(pl.col("item") % 2 == 0).then(pl.lit("ring twice,\nthen wait")),
    )


def write_files(frame, folder, count, form):
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(-(-len(frame) // count))):
        if form == "gz":
            (folder / f"part-{number}.csv.gz").write_bytes(gzip.compress(part.write_csv().encode()))
        else:
            getattr(part, f"write_{form}")(folder / f"part-{number}.{form}")
    return folder


@pytest.mark.parametrize(
    ("frame", "count", "form", "options"),
    [
        (SHUFFLED, 1, "parquet", {"items": CATALOG}),
        (SHUFFLED, 23, "parquet", {}),
        (SHUFFLED, 1, "ndjson", {}),
        (SHUFFLED, 3, "gz", {}),
        (SHUFFLED.drop("time"), 2, "csv", {"columns": "step=row"}),
        (shop.reviews(), 5, "csv", {}),
        (clicks(), 2, "csv", {}),
        (shop_export(), 1, "csv", {}),
        (SHUFFLED.with_columns(user=pl.col("user").cast(str).replace("9", "guest")), 40, "csv", {}),
    ],
)
def test_a_large_source_reads_as_a_small_one(tmp_path, on_disk, frame, count, form, options):
    folder = write_files(frame, tmp_path / "events", count, form)
    small = fuzzrec.read(folder, **options)
    with on_disk():
        large = fuzzrec.read(folder, **options)
        assert large.on_disk
        assert len(large.partitions) > 2
        summary = without_places(large.summary())
    assert_frame_equal(in_order(large), in_order(small))
    assert large.catalog.table.equals(small.catalog.table)
    assert large.export[2:] == small.export[2:]
    expected = without_places(small.summary())
    for each in (summary, expected):  # Rows at the seams are filled in twice.
        each["notes"] = [note for note in each["notes"] if "first line" not in note]
    assert summary == expected


@pytest.mark.parametrize("damage", ["5,6,many,1700000000,7", "5,6"])
def test_an_error_names_the_line_of_the_file(tmp_path, on_disk, damage):
    lines = ["Orders of 2024", *ORDERS.write_csv().splitlines()]
    lines[9000] = damage
    (path := tmp_path / "orders.csv").write_text("\n".join(lines))
    with on_disk():
        with pytest.raises(fuzzrec.FuzzrecError, match=r"orders\.csv, line 9001\b.*damaged="):
            fuzzrec.read(path)
        assert not list(scratch.root().iterdir())
        data = fuzzrec.read(path, damaged="skip")
    assert len(data.held) == len(ORDERS) - 1
    assert "line 9001)" in data.notes[-1]


def test_files_that_do_not_go_together_are_named(tmp_path, on_disk):
    folder = write_files(ORDERS, tmp_path / "events", 2, "csv")
    ORDERS.rename({"basket": "note"}).write_csv(folder / "part-7.csv")
    with (
        on_disk(),
        pytest.raises(fuzzrec.FuzzrecError, match=r"part-0.csv has 'basket'.*part-7.csv has 'note'"),
    ):
        fuzzrec.read(folder)


def test_a_large_source_with_no_user_is_refused(tmp_path, on_disk):
    ORDERS.with_columns(user=pl.lit("NULL")).write_csv(path := tmp_path / "orders.csv")
    with on_disk(), pytest.raises(fuzzrec.FuzzrecError, match="no row has a user"):
        fuzzrec.read(path, columns="user=user")


def test_a_piece_of_a_wide_table_has_fewer_rows(tmp_path, on_disk):
    ORDERS.with_columns(**{f"note {n}": pl.lit("same") for n in range(50)}).write_parquet(
        path := tmp_path / "wide"
    )
    with on_disk():
        spans = [piece.span for piece in pieces([path], Parsing({}, None, False))]
    assert spans[-1][1] == len(ORDERS)
    assert max(end - start for start, end in spans) < partitions.EVENTS / 4


@pytest.fixture
def large(tmp_path, on_disk):
    """The shop's data on disk. Any job that loads all of its events is refused."""
    SHUFFLED.write_parquet(path := tmp_path / "orders.parquet")
    with on_disk():
        yield fuzzrec.read(path, CATALOG)


def answers(model):
    lists = [model.recommend_all(3, goal=goal, allow_seen=True) for goal in ("next", "overall", "again")]
    lists += [model.recommend_all(3, users=[300, 0, 2, 300], reasons=True), model.similar_all(3)]
    lists += [model.recommend(12, cart=[31], reasons=True), model.recommend(group=[1, 200])]
    return pl.concat([*lists, model.audience(31, 5)], how="diagonal_relaxed").drop("^degree.*$", strict=False)


@pytest.mark.parametrize("name", ["hybrid", "content", "popular", "trending", "frequent"])
def test_many_partitions_give_the_lists_of_one(large, monkeypatch, name):
    # Some items are left out of the dense solve. Learning would magnify the rounding, so the rules are fixed.
    monkeypatch.setattr(relation, "DENSE_ITEMS", 60)
    model = fuzzrec.model(name, **{"learn_rules": False} if name == "hybrid" else {})
    many = answers(model.fit(large))
    assert model.taste(5).height
    monkeypatch.setattr(partitions, "EVENTS", 10**6)
    same_lists(many, answers(model.fit(fuzzrec.read(ORDERS, CATALOG))))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"comparisons": 7},
        {"similarity": "pearson", "center": "mean"},
        *({"similarity": name, "partition": None} for name in ("cjmsd", "singularities", "nhsm")),
    ],
    ids=str,
)
def test_item_neighbors_add_up_over_the_partitions(tmp_path, on_disk, settings):
    shop.reviews().write_parquet(path := tmp_path / "reviews.parquet")
    small = fuzzrec.ItemNeighbors(k=5, **settings).fit(path)
    with on_disk():
        large = fuzzrec.ItemNeighbors(k=5, **settings).fit(path)
        assert len(large.data.partitions) > 2
        assert_frame_equal(large.neighbors(), small.neighbors(), rel_tol=1e-5)
        same_lists(large.recommend_all(3), small.recommend_all(3))
        assert (
            large.similar(31, 5)["item"].to_list() == large.neighbors().filter(item=31)["neighbor"].to_list()
        )


def test_partitions_in_memory_and_on_disk_learn_the_same_rules(large):
    lists = [answers(fuzzrec.Hybrid().fit(data)) for data in (large, fuzzrec.read(ORDERS, CATALOG))]
    assert lists[0].equals(lists[1])


def test_learned_rules_give_the_lists_of_one_partition(shop_model, large):
    # The shop is its own sample, which a real partition always holds whole. Here it is cut, and so rounded.
    one, many = shop_model.recommend_all(3), fuzzrec.Hybrid().fit(large).recommend_all(3)
    assert (one["item"] == many["item"]).mean() > 0.99
    assert one["score"].to_numpy() == pytest.approx(many["score"].to_numpy(), rel=0.02)


def test_a_saved_model_reads_histories_from_its_file(large, tmp_path):
    later = {"user": [5, 999], "item": [31, 777]}
    model = fuzzrec.Hybrid(learn_rules=False).fit(large).updated(later)
    expected = answers(model)
    model.save(path := tmp_path / "shop.fuzzrec")
    del model
    loaded = fuzzrec.load(path)
    fuzzrec.Popular().fit(later).save(path)  # As a refit replaces the file that is being served.
    assert loaded.data.on_disk
    assert path.stat().st_mode & 0o077 == 0
    assert answers(loaded).equals(expected)
    small = fuzzrec.Hybrid(learn_rules=False).fit(fuzzrec.read(ORDERS, CATALOG)).updated(later)
    assert expected.equals(answers(small))


def test_damage_to_the_events_of_a_file_is_found(large, tmp_path):
    fuzzrec.Popular().fit(large).save(path := tmp_path / "shop.fuzzrec")
    whole = path.read_bytes()
    path.write_bytes(whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:])
    model = fuzzrec.load(path)
    assert len(model.recommend(1)) == 10
    with pytest.raises(fuzzrec.FuzzrecError, match="is damaged"):
        model.recommend(320)
    path.write_bytes(whole[:-1])
    with pytest.raises(fuzzrec.FuzzrecError, match="its end is missing"):
        fuzzrec.load(path)


def test_a_model_that_needs_every_event_is_refused_early_or_gets_them(large):
    with pytest.raises(fuzzrec.FuzzrecError, match=r"events at once, and so needs about 2 MB.*hybrid"):
        fuzzrec.UserNeighbors().fit(large)
    with pytest.raises(fuzzrec.FuzzrecError, match="events at once"):
        fuzzrec.ItemNeighbors(similarity="spearman").fit(large)
    with fuzzrec.using(memory="1GB"):
        lists = [fuzzrec.UserNeighbors().fit(data).recommend_all() for data in (large, ORDERS)]
    assert lists[0]["item"].equals(lists[1]["item"])


def test_scratch_files_are_private_and_go_with_their_data(tmp_path, on_disk):
    SHUFFLED.write_csv(path := tmp_path / "orders.csv")
    with on_disk():
        model = fuzzrec.Hybrid(learn_rules=False).fit(path)
        [folder] = scratch.root().iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        del model
        gc.collect()
        assert not list(scratch.root().iterdir())


def test_the_next_job_clears_what_a_killed_one_left(on_disk):
    code = "import os; from fuzzrec.scratch import Scratch; kept = Scratch.new().keep(1); os._exit(9)"
    with on_disk():
        running = scratch.Scratch.new()
        subprocess.run([sys.executable, "-c", code], check=False)
        assert len(list(scratch.root().iterdir())) == 2
        new = scratch.Scratch.new()
        assert set(scratch.root().iterdir()) == {running.path, new.path}


@pytest.mark.parametrize("room", [0, 8, 14, 21, 28])
def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path, on_disk, monkeypatch, capsys, room):
    SHUFFLED.write_csv(path := tmp_path / "orders.csv")
    opened, usual = [], type(path).open

    def filling(path, mode="r", *rest, **more):
        if mode == "xb" and (opened.append(path) or len(opened) > room):
            os.close(os.open(path, os.O_CREAT))
            return open("/dev/full", "wb")  # noqa: PTH123
        return usual(path, mode, *rest, **more)

    monkeypatch.setattr(type(path), "open", filling)
    with on_disk():
        line = ["recommend", str(path), "--all", "--set", "learn_rules=no", "-o", str(tmp_path / "top.csv")]
        assert main(line) == 1
        [error] = capsys.readouterr().err.splitlines()
        assert os.strerror(errno.ENOSPC) in error
        assert "TMPDIR" in error
        assert not list(scratch.root().iterdir())
    assert {each.name for each in tmp_path.iterdir()} == {"orders.csv", "scratch"}


@pytest.mark.parametrize("size", ["4", "lots", "-1GB", float("nan")])
def test_a_memory_that_is_no_size_is_refused(size):
    with pytest.raises(fuzzrec.FuzzrecError, match="a size with its unit"), fuzzrec.using(memory=size):
        pass
