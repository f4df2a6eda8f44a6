"""A folder or a pattern of files reads as the one file that holds all their rows."""

import gzip
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fuzzrec
from fuzzrec import FuzzrecError, memory
from fuzzrec.io.writing import guard, written

HEADER = "user,item,rating\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pl.DataFrame):
                content.write_parquet(path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


def assert_same(source, one_file, **options):
    found, expected = (fuzzrec.read(each, **options).events() for each in (source, one_file))
    assert_frame_equal(found, expected, check_row_order=False)


@pytest.mark.parametrize("seed", range(4))
def test_cuts_formats_and_orders_change_nothing(write, seed):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "user": [f"{user}" for user in rng.integers(9, size=58)] + ["007", "ann"],
            "item": np.arange(60) + 2**53,
            "rating": rng.integers(1, 6, 60),
            "date": [f"{day:02}/02/2024" for day in [*rng.integers(1, 13, 59), 25]],
        }
    )
    write({"all.csv": rows.write_csv()})
    cuts = [0, 1, *sorted(rng.choice(np.arange(2, 58), 4, replace=False)), 58, 60]
    for first, last, name in zip(cuts, cuts[1:], rng.permutation(7), strict=False):
        part = rows[first:last].select(rng.permutation(rows.columns).tolist())
        typed = part if last == 60 else part.cast({"user": pl.Int32})
        forms = (
            typed,
            part.rename(str.upper).write_csv(separator=";"),
            gzip.compress(part.write_csv().encode()),
        )
        write({f"parts/{name % 2}/{name}": forms[rng.integers(3)]})
    assert_same("parts", "all.csv")
    assert_same("parts/**", "all.csv")


def test_clutter_and_links_add_no_rows(write):
    stale = HEADER + "9,9,1\n"
    clutter = ["_SUCCESS", ".DS_Store", "1.csv.crc", "_temporary/0/1.csv", "README.txt", "~$1.csv", "1.csv~"]
    write({f"clicks/{name}": stale for name in clutter})
    write({"clicks/1.csv": HEADER + "1,2,5\n", "clicks/2.csv": HEADER, "clicks/3.csv": ""})
    Path("clicks/latest.csv").symlink_to("1.csv")
    for source in ("clicks/", "clicks/**/*.csv"):
        assert fuzzrec.read(source).events().rows() == [(1, 2, 5)]


def test_numbered_files_follow_each_other_in_order(write):
    write({f"part-{number}.csv": f"user,item\n1,{number}\n" for number in (10, 2, 1)})
    assert fuzzrec.read("part-*.csv", columns="step=row").events().sort("step")["item"].to_list() == [
        1,
        2,
        10,
    ]


def test_a_name_that_looks_like_a_pattern_is_a_file_first(write):
    write({"r[1].csv": HEADER + "1,2,5\n", "r1.csv": HEADER + "3,4,2\n"})
    assert fuzzrec.read("r[1].csv").events().rows() == [(1, 2, 5)]


@pytest.mark.parametrize("folder", ["date=2024-01-0{}", "year=2024/month=1/day={}"])
def test_folders_names_give_their_columns_back(write, folder):
    write({"all.csv": "item,user,date\n1,a/b,2024-01-01\n2,a/b,2024-01-02\n"})
    write({f"log/{folder.format(day)}/user=a%2Fb/0.parquet": pl.DataFrame({"item": [day]}) for day in (1, 2)})
    assert_same("log", "all.csv")


def test_errors_and_notes_name_the_file_and_its_line(write):
    write({"log/a.csv": HEADER + "1,1,5\n1,2,4\n", "log/b.csv": HEADER + "2,1,3\n2,2,good\n"})
    write({"log/c.csv": HEADER + "3,1,2\n"})
    with pytest.raises(FuzzrecError, match=r"log/b\.csv, line 3, column 'rating': 'good'"):
        fuzzrec.read("log")
    assert "(log/b.csv, line 3)" in fuzzrec.read("log", damaged="skip").notes[0]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"log/b.csv": "user,item,stars\n1,2,3\n"}, "log/a.csv has 'rating' and log/b.csv has 'stars'"),
        ({"log/b.csv": "1,2,3\n"}, "log/b.csv has 3 columns with no header"),
        ({"log/b.pdf": "%PDF"}, "log/b.pdf is a PDF"),
        ({"log/_delta_log/0.json": "{}"}, "Delta table"),
        ({"log/a.csv": ""}, "no files with data in 'log'"),
    ],
)
def test_what_is_no_single_table_is_refused(write, other, message):
    write({"log/a.csv": HEADER + "1,1,5\n"} | other)
    with pytest.raises(FuzzrecError, match=message):
        fuzzrec.read("log")


def test_only_a_movielens_folder_has_a_file_per_table(write):
    write({"own/ratings.csv": HEADER + "1,1,5\n", "own/ratings (1).csv": HEADER + "2,1,4\n"})
    write({"ml/ratings.csv": HEADER + "1,1,5\n", "ml/movies.csv": "movieId,title\n1,Up\n2,Heat\n"})
    assert (fuzzrec.read("own").shape, fuzzrec.read("ml").shape) == ((2, 1), (1, 2))


def test_what_will_not_fit_is_refused_before_the_last_file(write, monkeypatch):
    rows = pl.select(user=pl.repeat(1, 200_000), item=2)
    write({f"log/{number}.parquet": rows for number in range(40)} | {"log/99.pdf": "%PDF"})
    monkeypatch.setattr(memory, "free_bytes", lambda: 10**8)
    with pytest.raises(FuzzrecError, match=r"Reading log needs about 0\.4 GB"):
        fuzzrec.read("log")


@pytest.mark.parametrize("layout", ["rows", "user-lists"])
def test_newer_events_may_be_a_pattern(write, layout):
    write({"old.csv": "user,item\n1,1\n", "new-1.csv": "user,item\n2,1\n", "new-2.csv": "user,item\n3,1\n"})
    model = fuzzrec.Popular().fit(fuzzrec.read("old.csv", layout=layout))
    assert model.updated("new-*.csv").data.shape == (3, 1)


@pytest.mark.parametrize("source", ["log", "log/*/*.csv"])
def test_every_file_is_watched_and_kept_from_being_overwritten(write, source):
    write({"log/a/1.csv": HEADER, "log/b/2.csv": HEADER})
    os.utime("log/b/2.csv", (4e9, 4e9))
    assert written(source) == 4e9
    with pytest.raises(FuzzrecError, match="would replace the input"):
        guard("log/b/2.csv", [source])
