import json
import os
from pathlib import Path

import polars as pl
import pytest

import fuzzrec
from fuzzrec import FuzzrecError
from tests.reference import generated

FIXTURES = Path(__file__).parent / "version-1"
EXPECTED = json.loads((FIXTURES / "answers.json").read_text())


@pytest.fixture
def saved(tmp_path):
    fuzzrec.Popular().fit(generated.ratings()).save(tmp_path / "model.fuzzrec")
    return tmp_path / "model.fuzzrec"


@pytest.mark.parametrize("kind", ["hybrid", "content", "user-neighbors", "item-neighbors", "popular"])
def test_version_1_files_still_give_their_answers(kind):
    """These files stand for what users have saved. Never write them again; add files for a new version."""
    model, expected = fuzzrec.load(FIXTURES / f"{kind}.fuzzrec"), EXPECTED[kind]
    found = model.recommend(1, n=3)
    assert found["item"].to_list() == expected["items"]
    assert found["score"].to_list() == pytest.approx(expected["scores"], rel=1e-4)
    predictions = model.predict(pl.DataFrame({"user": 1, "item": expected["items"]}))["prediction"]
    assert predictions.to_list() == pytest.approx(expected["predictions"], rel=1e-4)


@pytest.mark.parametrize(("version", "kind"), [(2, "hybrid"), (3, "frequent")])
def test_a_later_versions_file_still_gives_its_answers(version, kind):
    """Both are of the simulated shop. 2 has nearly every kind of signal, and 3 has updated events on disk."""
    folder = FIXTURES.with_name(f"version-{version}")
    model = fuzzrec.load(folder / f"{kind}.fuzzrec")
    assert model.data.on_disk == (version == 3)
    for expected in json.loads((folder / "answers.json").read_text()):
        found = model.recommend(n=3, **expected["question"])
        assert found["item"].to_list() == expected["items"]
        assert found["score"].to_list() == pytest.approx(expected["scores"], rel=1e-4)


def test_a_change_to_any_byte_is_noticed(saved):
    whole = saved.read_bytes()
    for place in [*range(48), *range(48, len(whole), 211)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(FuzzrecError, match=r"damaged|newer"):
            fuzzrec.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: whole[:-1], "damaged"),
        (lambda whole: b"", "not a fuzzrec model"),
        (lambda whole: b"%PDF-1.7" + whole, "not a fuzzrec model"),
        (lambda whole: whole[:8] + b"\4" + whole[9:], "Upgrade"),
    ],
)
def test_a_bad_file_names_its_cause(saved, change, message):
    saved.write_bytes(change(saved.read_bytes()))
    with pytest.raises(FuzzrecError, match=message):
        fuzzrec.load(saved)


def test_a_crash_while_saving_leaves_the_old_file(saved, monkeypatch):
    def crash(_):
        raise KeyboardInterrupt

    whole = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", crash)
    with pytest.raises(KeyboardInterrupt):
        fuzzrec.Popular().fit(generated.ratings(seed=1)).save(saved)
    assert saved.read_bytes() == whole
    assert list(saved.parent.iterdir()) == [saved]


def test_your_own_partition_is_saved_but_not_your_own_code(tmp_path):
    model = fuzzrec.UserNeighbors(partition=fuzzrec.Partition([(1, 2), 4], "rating")).fit(generated.ratings())
    model.save(tmp_path / "model")
    assert fuzzrec.load(tmp_path / "model").partition == model.partition
    with pytest.raises(FuzzrecError, match="no code"):
        fuzzrec.UserNeighbors(similarity=lambda both: both.common).fit(model.data).save(tmp_path / "model")
