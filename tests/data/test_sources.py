import bz2
import functools
import hashlib
import http.server
import re
import sqlite3
import sys
import threading
import uuid
import zipfile
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy
import xlsxwriter
from scipy import sparse

from fuzzrec import read
from fuzzrec.io import limits
from fuzzrec.io.formats import files

FRAME = pl.DataFrame(
    {"user": [1, 2], "item": ["007", "7"], "rating": [4.5, 0], "date": [datetime(2024, 1, 31)] * 2}
)
ROWS = [(1, "007", 4.5, 1706659200), (2, "7", 0, 1706659200)]


@pytest.mark.parametrize("form", ["parquet", "ipc", "ndjson", "json", "excel", "csv"])
def test_a_file_is_known_by_its_content(tmp_path, form):
    getattr(FRAME, f"write_{form}")(tmp_path / "export[1].dat")
    assert read(tmp_path / "export[1].dat").frame().rows() == ROWS


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        FRAME.to_pandas().set_index(["user", "item"]),
        FRAME.to_pandas().astype({"user": float, "item": "category"}),
        FRAME.to_pandas().assign(item=["007", 7]),
        FRAME.to_pandas().set_axis(range(4), axis=1),
        FRAME.to_dict(as_series=False),
        FRAME.to_dicts(),
        FRAME.rows(),
    ],
)
def test_frames(source):
    assert read(source).frame().rows() == ROWS


def test_a_sparse_matrix_keeps_a_stored_zero(refusal):
    matrix = sparse.csr_array(([4.0, 0.0], ([0, 2], [1, 3])))
    assert read(matrix).frame().rows() == [(0, 1, 4), (2, 3, 0)]
    assert read(matrix, columns="count=rating").implicit
    assert "ndarray" in refusal(read, matrix.toarray())


def test_json_lines_as_python_writes_them(file, rows, refusal):
    data = read(
        file('{"u": 1, "i": 7, "r": NaN} /  / {"u": 1, "i": "a", "r": 2} / {"u": 2, "i": 7, "r": 3.5}')
    )
    assert data.frame().rows() == [(1, "a", 2), (2, "7", 3.5)]
    assert "(line 1)" in data.notes[0]
    assert rows('{"u": 1, "i": 7, "r": 4} / {"u": 1, "i": "07", "r": "2"}') == [(1, "7", 4), (1, "07", 2)]
    assert "line 3" in refusal(rows, '{"u": 1, "i": 7, "r": 4} /  / {"u": 1,}')
    items = file('{"id": 1, "genres": ["A", "B"]} / {"id": 2, "genres": "A"}')
    assert read(items=items).catalog.table["genres"].to_list() == [["A", "B"], ["A"]]


def test_workbooks(tmp_path, file, refusal):
    path = tmp_path / "shop.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Read me").write("A1", "Ask at the desk")
        sheet = book.add_worksheet("Books")
        for line, cells in enumerate(
            [["Our stock"], [], ["ID", "Title"], [12.0, 1984], [], ["007", "B"], [None, "C"]]
        ):
            sheet.write_row(line + 1, 1, cells)
    data = read(file("u,i,r / 1,12,4"), path)
    assert data.catalog.table.rows() == [("007", "B"), ("12", "1984")]
    assert "(row 8)" in data.notes[0]

    with xlsxwriter.Workbook(path) as book:
        FRAME.write_excel(book, "Old")
        FRAME.head(1).write_excel(book, "New")
    assert "shop.xlsx#Old" in refusal(read, path)
    assert read(f"{path}#new").frame().rows() == ROWS[:1]

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD1048576", "stray")
    assert "cells" in refusal(read, path)


@pytest.mark.parametrize(
    "ids", [[12345678901234567, 12345678901234568], [1234567890123450, 1234567890123460]]
)
def test_long_ids_in_a_workbook_must_be_text(tmp_path, refusal, ids):
    def workbook(users):
        with xlsxwriter.Workbook(tmp_path / "long.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["user", "item", "rating", "time"])
            for row, user in enumerate(users, 1):
                sheet.write_row(row, 0, [user, 1, 4, 1706659200 * 10**9])
        return tmp_path / "long.xlsx"

    assert re.search("row 2, column 'user'.* has lost digits", refusal(read, workbook(ids)))
    assert read(workbook(map(str, ids))).frame().rows() == [(id, 1, 4, 1706659200) for id in ids]


@pytest.mark.parametrize("form", ["pandas", "parquet", "feather", "arrow", "list", "records"])
@pytest.mark.parametrize("user", [uuid.UUID(int=2**100 + 5), "ann"])
def test_uuids_and_times_with_an_offset(tmp_path, form, user):
    source = pd.DataFrame(
        {"user": [user], "item": 7, "rating": 4, "time": pd.Timestamp("2024-01-31T05:30+05:30")}
    )
    if form in ("parquet", "feather"):
        getattr(source, f"to_{form}")(source := tmp_path / "ratings")
    elif form != "pandas":
        source = pa.table(source) if form == "arrow" else source.to_dict(form)
    assert read(source).frame().rows() == [(str(user), 7, 4, 1706659200)]


@pytest.mark.parametrize("level", [1, 8, 9])
def test_bzip2_at_any_level(rows, level):
    assert rows(bz2.compress(b"u,i,r\n1,7,4", level)) == [(1, 7, 4)]


def test_a_decimal_that_is_no_number_is_left_out(refusal):
    table = [(1, 7, Decimal("4.5")), (2, 7, Decimal("NaN"))]
    for source in (table, dict(zip("uir", map(list, zip(*table, strict=True)), strict=True))):
        assert read(source).frame().rows() == [(1, 7, 4.5)]
    assert "finite" in refusal(read, [(1, 7, Decimal("Infinity"))])


SHOP = [
    "CREATE TABLE reviews (customer_id int, sku text, stars numeric, created_at timestamp)",
    "INSERT INTO reviews VALUES (1, '007', 4.5, '2024-01-31'), (2, '7', 0, '2024-01-31')",
    "INSERT INTO reviews VALUES (3, '7', NULL, NULL)",
    "CREATE TABLE products (sku text, name text)",
    "INSERT INTO products VALUES ('7', '100%: Kettle')",
]


def check_database(source, refusal):
    data = read(source, "SELECT * FROM products WHERE name LIKE '100%:%'", query="SELECT * FROM reviews")
    assert data.frame().rows() == ROWS
    assert data.catalog.table["title"].to_list() == [None, "100%: Kettle"]
    assert "absent" in refusal(read, source, query="SELECT * FROM absent")
    assert "no rows" in refusal(read, source, query="SELECT * FROM reviews WHERE stars > 9")


def test_sqlite(tmp_path, refusal):
    path = tmp_path / "shop #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(";".join(SHOP))
        for source in (path, f"sqlite:///{path}", connection):
            check_database(source, refusal)
    assert "read-only" in refusal(read, path, query="DELETE FROM reviews RETURNING *")
    assert "--query" in refusal(read, path)
    assert "no database" in refusal(read, tmp_path / "absent.db", query="SELECT 1")


def test_postgresql(postgres_url, refusal):
    engine = sqlalchemy.create_engine(
        postgres_url.replace("://", "+psycopg://"), poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as connection:
        for statement in SHOP:
            connection.execute(sqlalchemy.text(statement))
    for source in (postgres_url, engine):
        check_database(source, refusal)
    assert "read-only" in refusal(read, postgres_url, query="DELETE FROM reviews RETURNING *")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    items = f"SELECT '{key}'::uuid AS id, ARRAY['B', 'A'] AS genres"
    data = read(postgres_url, items, query=f"SELECT 1 AS u, '{key}'::uuid AS i, 4 AS r")
    assert data.catalog.table.rows() == [(key, None, ["B", "A"])]
    wrong = postgres_url.replace("postgres@", "nobody:secret@")
    assert "secret" not in refusal(read, wrong, query="SELECT 1")


CHANGES = [
    "DELETE FROM kept RETURNING *",
    "/* select */ UPDATE kept SET r = 1 RETURNING *",
    "WITH gone AS (DELETE FROM kept RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) INSERT INTO kept SELECT * FROM kept RETURNING *",
    "SELECT ';'; COMMIT; DROP TABLE kept",
]
KEPT = "CREATE TABLE kept AS SELECT 1 AS u, 7 AS i, 4 AS r"


def check_unchanged(source, refusal, changes=CHANGES):
    for change in changes:
        assert "read-only" in refusal(read, source, query=change)
    query = "-- Don't delete from here.\nSELECT *, 'put into; stock' AS \"update set\" FROM kept;"
    assert read(source, query=query).frame().rows() == [(1, 7, 4)]


def test_sqlite_that_commits_by_itself_or_gives_dicts(tmp_path, refusal):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/a.db", isolation_level="AUTOCOMMIT")
    with (
        engine.connect() as open_one,
        closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as raw,
    ):
        raw.execute(KEPT)
        raw.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
        for source in (engine, open_one, raw):
            check_unchanged(source, refusal)


def test_postgresql_that_commits_by_itself_or_gives_dicts(postgres_url, refusal):
    engine = sqlalchemy.create_engine(
        postgres_url.replace("://", "+psycopg://"), isolation_level="AUTOCOMMIT"
    )
    with psycopg.connect(postgres_url, autocommit=True, row_factory=psycopg.rows.dict_row) as raw:
        raw.execute(
            f"{KEPT}; CREATE FUNCTION purge() RETURNS int AS 'DELETE FROM kept RETURNING 1' LANGUAGE sql"
        )
        check_unchanged(engine, refusal, [*CHANGES, "SELECT purge()"])
        check_unchanged(raw, refusal)
    with engine.connect() as reused:
        reused.exec_driver_sql("DROP TABLE kept")
    engine.dispose()


def test_a_numeric_nan_in_postgresql_is_left_out(postgres_url):
    data = read(
        postgres_url, query="SELECT * FROM (VALUES (1, 7, 4.5), (2, 7, 'NaN'::numeric)) AS t (u, i, r)"
    )
    assert data.frame().rows() == [(1, 7, 4.5)]
    assert "1 row with no rating" in data.notes[0]


def test_duckdb_shows_its_temporary_tables(refusal):
    with duckdb.connect() as connection:
        connection.execute(KEPT.replace("TABLE", "TEMPORARY TABLE"))
        check_unchanged(connection, refusal)
        assert connection.execute("SELECT count(*) FROM kept").fetchone() == (1,)


@pytest.mark.parametrize(
    ("scheme", "module", "advice"),
    [
        ("mysql", "MySQLdb", "driver mysqlclient"),
        ("mysql+pymysql", "pymysql", "driver pymysql"),
        ("postgresql", "psycopg", "'serve' extra"),
    ],
)
def test_a_missing_driver_is_named(monkeypatch, refusal, scheme, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    assert advice in refusal(read, f"{scheme}:///shop", query="SELECT 1")


FLAGS = "|".join("1" if at in (5, 11) else "0" for at in range(19))
LAYOUTS = {
    "100K": {
        "u.data": b"1\t5\t4\t9\n",
        "u.item": f"5|Café, The (1997)|01-Jan-1997||x|{FLAGS}\n".encode("latin-1"),
    },
    "1M": {
        "ratings.dat": b"1::5::4::9\n",
        "movies.dat": "5::Café, The (1997)::Comedy|Horror\n".encode("latin-1"),
    },
    "10M": {
        "ratings.dat": b"1::5::4::9\n",
        "movies.dat": "5::Café, The (1997)::Comedy|Horror\n".encode(),
        "tags.dat": b"",
    },
    "latest": {
        "ratings.csv": b"userId,movieId,rating,timestamp\n1,5,4.0,9\n",
        "movies.csv": 'movieId,title,genres\n5,"Café, The (1997)",Comedy|Horror\n'.encode(),
    },
}


def pack(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"ml/{name}", content)
    return path


@pytest.mark.parametrize("members", LAYOUTS.values(), ids=LAYOUTS)
def test_movielens_layouts(tmp_path, file, members):
    for name, content in members.items():
        file(content, name)
    for source in (tmp_path, pack(tmp_path / "ml.zip", members)):
        data = read(source)
        assert data.frame().rows() == [(1, 5, 4, 9)]
        assert data.catalog.table.rows() == [("5", "Café, The (1997)", ["Comedy", "Horror"], 1997)]
        assert read(source, pd.DataFrame({"id": [5.0], "title": ["Mine"]})).catalog.table.rows() == [
            ("5", "Mine")
        ]


def test_the_tags_of_movielens_10m(tmp_path, file, refusal):
    tags = b'9::5::"odd::1\n8::5::dark, "very"::2\r\n7::5::a::b::3\n'
    packed = pack(tmp_path / "ml.zip", LAYOUTS["10M"] | {"tags.dat": tags})
    for source in (packed, file(tags, "tags.dat")):
        [values] = read(packed, tags=source).catalog.table["tags"]
        assert [each["value"] for each in values] == ['"odd', "a::b", 'dark, "very"']
    assert "line 4" in refusal(read, packed, tags=file(tags + b"7::5", "tags.dat"))


def test_other_zips(tmp_path, file, refusal, monkeypatch):
    one = pack(tmp_path / "one.zip", {"a.csv": "1,5,4"})
    two = pack(tmp_path / "two.zip", {"a.csv": "1,5,4", "b.csv": "2,5,4"})
    assert read(one).frame().rows() == read(f"{two}#a.csv").frame().rows() == [(1, 5, 4)]
    assert "ZIP#FILE" in refusal(read, two)
    assert "Cannot read" in refusal(read, file(one.read_bytes()[:60]))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 4)
    assert "limit" in refusal(read, one)


def test_a_named_data_set_is_downloaded_once(tmp_path, monkeypatch, refusal):
    packed = pack(tmp_path / "ml-100k.zip", LAYOUTS["100K"])
    pack(tmp_path / "ml-1m.zip", LAYOUTS["1M"])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            monkeypatch.setattr(files, "MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}/")
            monkeypatch.setitem(
                files.DOWNLOADS, "ml-100k", f"md5:{hashlib.md5(packed.read_bytes()).hexdigest()}"
            )
            monkeypatch.setenv("FUZZREC_CACHE", str(tmp_path / "cache"))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            assert len(read("ml-100k")) == 1
            assert "damaged" in refusal(read, "ml-1m")
            assert "Could not download" in refusal(read, "ml-latest-small")
            packed.unlink()
            assert len(read("ml-100k").catalog.attributes) == 2
        finally:
            server.shutdown()
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["ml-100k.zip"]


def test_the_sample_says_that_it_is_simulated():
    data = read()
    assert "simulated" in data.notes[0]
    assert data.catalog.attributes[0].name == "genres"


@pytest.mark.parametrize(
    ("paths", "ratings", "items", "attributes"),
    [
        (["ml-100k.zip"], 100_000, 1682, "genres:set year:number"),
        (
            ["ml-1m.zip", "catalogs/ml-1m.csv"],
            1_000_209,
            3883,
            "genres:ranked year:number cast:ranked director:set",
        ),
        (
            ["ml-latest-small.zip", None, "ml-latest-small.zip"],
            100_836,
            9742,
            "genres:set year:number tags:graded",
        ),
        (["filmtrust.txt"], 35_494, 2071, ""),
        ([None, "catalogs/ml-100k.csv"], 0, 1682, "genres:ranked year:number cast:ranked director:set"),
        (
            ["goodbooks/ratings.csv.gz", "goodbooks/books.csv", "goodbooks/tags.csv.gz"],
            298_176,
            10_000,
            "authors:ranked original_publication_year:number language_code:set tags:graded",
        ),
    ],
)
def test_real_data_needs_no_options(real_data, paths, ratings, items, attributes):
    data = read(
        **{
            role: path and real_data / path
            for role, path in zip(["source", "items", "tags"], paths, strict=False)
        }
    )
    assert (len(data), len(data.items)) == (ratings, items)
    assert " ".join(f"{each.name}:{each.kind}" for each in data.catalog.attributes) == (
        attributes and f"{attributes} title:text"
    )
