import csv
import io
import json
import os
import stat
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from fuzzrec import read
from fuzzrec.io.writing import FORMATS, atomic, guard, write
from fuzzrec.text import printable

FRAME = pl.DataFrame({"user": [1, 2], "item": ["007", "7"], "title": ['A,\n"b"', None], "score": [0.5, -1.0]})


@pytest.mark.parametrize("format", FORMATS)
def test_blocks_make_one_table(tmp_path, format):
    path = tmp_path / f"out.{format.upper()}"
    assert write(iter([FRAME.clear(), FRAME[:1], FRAME.clear(), FRAME[1:]]), path) == 2
    if format == "parquet":
        assert pl.read_parquet(path).equals(FRAME)
    elif format.startswith("json"):
        rows = (
            json.loads(path.read_text())
            if format == "json"
            else list(map(json.loads, path.read_text().splitlines()))
        )
        assert rows == FRAME.cast({"user": pl.String}).to_dicts()
    else:
        assert pl.read_csv(path, separator="," if format == "csv" else "\t", schema=FRAME.schema).equals(
            FRAME
        )
    assert list(tmp_path.iterdir()) == [path]


def test_no_rows_are_an_empty_json_list():
    write([], stream := io.BytesIO(), "json")
    assert json.loads(stream.getvalue()) == []


def test_formulas_stay_text_and_harmless_ids_stay_whole():
    texts = ["=1+1", "@SUM(A1)", "-x7_Q", "-5", "+cmd|x", " =1", "plain"]
    write(pl.DataFrame({"item": texts, "title": texts}), stream := io.BytesIO())
    items, titles = zip(*list(csv.reader(io.StringIO(stream.getvalue().decode())))[1:], strict=True)
    assert items == ("'=1+1", "'@SUM(A1)", "-x7_Q", "-5", "'+cmd|x", "' =1", "plain")
    assert titles == ("'=1+1", "'@SUM(A1)", "'-x7_Q", "-5", "'+cmd|x", "' =1", "plain")


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_run_leaves_the_old_file(file, tmp_path, format):
    def blocks():
        yield FRAME
        raise KeyboardInterrupt

    path = file("old", f"out.{format}")
    with pytest.raises(KeyboardInterrupt):
        write(blocks(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


STALLED = """
import sys, polars
from fuzzrec.io.writing import write
def blocks():
    yield polars.DataFrame({"user": [1]})
    print(flush=True)
    input()
write(blocks(), sys.argv[1])
"""


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_the_next_save_clears_a_killed_one_but_not_a_running_one(tmp_path, format):
    path = tmp_path / f"out[1].{format}"
    command = [sys.executable, "-c", STALLED, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as killed, subprocess.Popen(command, **pipes) as running:
        assert killed.stdout.readline() == running.stdout.readline() == b"\n"
        killed.kill()
        killed.wait()
        write(FRAME, path)
        running.communicate(b"\n")
    assert (running.returncode, list(tmp_path.iterdir())) == (0, [path])


def test_a_save_clears_a_draft_that_was_left_as_a_bare_file(file, tmp_path):
    file("partial", ".out.0123456789ab.csv")
    file("mine", ".out.backup.csv")
    write(FRAME, tmp_path / "out.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", ".out.backup.csv"}


def test_replacing_keeps_permissions_and_links(file, tmp_path):
    path, link = file("old"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic(link) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == ("new", 0o600, True)


def test_places_that_cannot_be_written(tmp_path, refusal):
    assert "no folder" in refusal(write, FRAME, tmp_path / "absent" / "out.csv")
    assert "is a folder" in refusal(write, FRAME, tmp_path, "csv")
    assert ".parquet" in refusal(write, FRAME, tmp_path / "out.docx")


def test_an_output_is_never_an_input(file, tmp_path, refusal):
    path = file("u,i,r")
    (tmp_path / "soft.csv").symlink_to(path)
    os.link(path, tmp_path / "hard.csv")
    for source in (
        path,
        tmp_path / "soft.csv",
        tmp_path / "hard.csv",
        tmp_path,
        f"{path}#Sheet",
        f"sqlite:///{path}",
    ):
        assert "would replace" in refusal(guard, path, [None, FRAME, source])
    guard(tmp_path / "new.csv", [path, tmp_path, "ml-100k", "-"])


def test_printable():
    assert printable("a\x1b]0;b\x07\x9b\u202ec\té") == "a\\x1b]0;b\\x07\\x9b\\u202ec é"


def test_the_summary_shows_text_as_text(file):
    data = read(
        file("u,i,r,<b>x / 1,a,4,z / 2,a,4,z / 2,b,5,z / 3,b,,z"),
        {"id": ["a"], "genres": ["<script>\x1b[2J"]},
    )
    summary = data.summary()
    assert "\x1b" not in str(summary)
    assert "<script>" in str(summary)
    assert "<script>" not in data._repr_html_()
    assert "<b>x" not in data._repr_html_()
    plain = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert (plain["histogram"], plain["scale"]) == ({"4": 2, "5": 1}, [1, 5])
    assert plain["tables"][0]["columns"] == {"u": "user", "i": "item", "r": "rating", "<b>x": "not used"}
    assert repr(data) == "<Dataset: 3 ratings, 2 users, 2 items>"
    for each in (data, replace(data, origins=())):
        assert str(each.summary()).count("1 row with no rating (line 5)") == 1
