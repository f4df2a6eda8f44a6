"""Any table reads back the same in every form, and any bytes give data or our own error."""

import csv
import gzip
import io
from contextlib import suppress

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzrec import FuzzrecError, read
from fuzzrec.io.writing import write

# Ids are trimmed, and a column of `12.0` or `NA` among numbers has rules of its own.
ids = st.one_of(
    st.integers(-5, 10**15).map(str),
    st.text("0123456789", min_size=1, max_size=4),
    st.text("xé字\"',;|\t\n =+@\\", min_size=1, max_size=6).map(str.strip).filter(bool),
)
tables = st.lists(st.tuples(ids, ids, st.integers(-20, 20).map(lambda n: n / 4)), min_size=1, max_size=12)


def delimited(frame, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([frame.columns, *frame.rows()])
    return text.getvalue().encode()


def written(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def check(source, rows):
    expected = {(user, item): rating for user, item, rating in rows}
    frame = read(io.BytesIO(source) if isinstance(source, bytes) else source).frame()
    assert len(frame) == len(expected)
    assert {(str(user), str(item)): rating for user, item, rating in frame.rows()} == expected


def as_frame(rows):
    return pl.DataFrame(rows, ["user", "item", "rating"], orient="row")


@given(tables)
def test_typed_forms_and_our_own_output_read_back(rows):
    frame = as_frame(rows)
    for source in (frame, frame.to_pandas(), frame.to_arrow(), written(frame.write_ipc)):
        check(source, rows)
    for format in ("csv", "tsv", "json", "jsonl", "parquet"):
        check(written(lambda stream, format=format: write(frame, stream, format)), rows)


@settings(max_examples=80)
@given(
    tables.filter(lambda rows: not any(str(cell).startswith("'") for row in rows for cell in row)),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.permutations(["user", "item", "rating"]),
    st.sampled_from([bytes, gzip.compress, b"\xef\xbb\xbf".__add__]),
)
def test_delimited_forms_read_back(rows, separator, quoting, line_end, order, wrap):
    frame = as_frame(rows).select(order)
    check(wrap(delimited(frame, delimiter=separator, quoting=quoting, lineterminator=line_end)), rows)


@given(tables.filter(lambda rows: not any("=" in str(cell) for row in rows for cell in row)))
def test_a_workbook_reads_back(rows):
    check(written(as_frame(rows).write_excel), rows)


PIECES = [
    *("user", "item", "rating", "id", "title", "genres", "time", "plays", "event", "year", "tag"),
    *(
        "1",
        "2.5",
        "007",
        "-3",
        "1e9",
        "nan",
        "inf",
        "x",
        "é",
        "2024-01-31",
        "1/2/24",
        "view",
        "true",
        "1,234",
    ),
    *"\"'[]{}:|;, \t\r\n\0\\",
    "::",
    "",
]
cells = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
near_tables = st.builds(
    lambda header, rows: "\n".join(
        ",".join(row[: header.count(",") + 1]) for row in [[header], *rows]
    ).encode(),
    st.sampled_from(
        ["user,item,rating,time", "user,item,plays,event", "id,title,genres,year", "id,tag", "1,2,3"]
    ),
    st.lists(st.lists(cells, min_size=4, max_size=4), max_size=4),
)
magic = st.sampled_from(
    [b"", b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"ARROW1", b'{"', b"[{", b"\xd0\xcf\x11\xe0", b"sep="]
)


@settings(max_examples=120)
@given(
    st.one_of(
        st.builds(bytes.__add__, magic, st.binary(max_size=60)),
        st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode()),
        near_tables,
    )
)
def test_any_bytes_give_data_or_our_error(content):
    for role in ("source", "items", "tags"):
        with suppress(FuzzrecError):
            data = read(**{role: io.BytesIO(content)})
            assert data.frame()["rating"].is_finite().all()
            assert data.catalog.table["item"].to_list() == data.items.texts.to_list()
            assert f"{len(data.items):,} item" in str(data.summary())
