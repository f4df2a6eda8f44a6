import gzip
import io
import sys

import pytest

from fuzzrec import read
from fuzzrec.io import limits

CLEAN = [(1, 7, 4.5), (2, 8, 3.0)]

FORMS = {
    "comma": "userId,movieId,rating / 1,7,4.5 / 2,8,3",
    "semicolon and decimal comma": "userId;movieId;rating / 1;7;4,5 / 2;8;3",
    "quoted decimal comma": 'u,i,r / 1,7,"4,5" / 2,8,3',
    "tab": "u\ti\tr / 1\t7\t4.5 / 2\t8\t3",
    "double colon": "u::i::r / 1::7::4.5 / 2::8::3",
    "bar": "u | i | r / 1 | 7 | 4.5 / 2 | 8 | 3",
    "space": "u i r / 1 7 4.5 / 2 8 3",
    "aligned with spaces": "  u   i    r\n  1   7  4.5 \n  2   8    3\n",
    "space after comma": "u, i, r / 1, 7, 4.5 / 2, 8, 3",
    "quoted": '"u","i","r" / "1","7","4.5" / "2","8","3"',
    "quoted, with spaces": '"u", "i", "r" / "1", "7", "4.5" / "2" , "8", "3"',
    "CRLF": "u,i,r\r\n1,7,4.5\r\n2,8,3\r\n",
    "CR": "u,i,r\r1,7,4.5\r2,8,3\r",
    "CR CR LF": "u,i,r\r\r\n1,7,4.5\r\r\n2,8,3\r\r\n",
    "BOM": "\ufeffu,i,r / 1,7,4.5 / 2,8,3",
    "blank rows": "\n\nu,i,r\n\n1,7,4.5\n   \n,,\n2,8,3\n,,,,,\n\n",
    "trailing separator": "u,i,r, / 1,7,4.5, / 2,8,3,",
    "trailing separator in rows": "u,i,r / 1,7,4.5, / 2,8,3,",
    "trailing separator in header": "u,i,r, / 1,7,4.5 / 2,8,3",
    "leading separator": ",u,i,r / ,1,7,4.5 / ,2,8,3",
    "sep line": "sep=; / u;i;r / 1;7;4.5 / 2;8;3",
    "unusual sep line": "sep=~ / 1~7~4.5 / 2~8~3",
    "title": 'User ratings, for the 12" range / Exported,2024 /  / u,i,r / 1,7,4.5 / 2,8,3',
    "comment": "# user item rating / 1 7 4.5 / 2 8 3",
    "other names and order": " Stars , Customer ID , Product \n4.5,1,7\n3,2,8",
    "extra columns": 'id,USER_ID,user_name,item_id,Rating (1-5),text / 1,1,Al,7,4.5,"So,\nso" / 2,2,Bo,8,3,',
    "no header": "1,7,4.5 / 2,8,3",
    "no header, semicolons": "1;7;4,5 / 2;8;3,0",
    "no header, spaces": "1 7 4,5 / 2 8 3,0",
    "no header, trailing separator": "1,7,4.5, / 2,8,3,",
    "no header, title": "Our ratings / 1,7,4.5 / 2,8,3",
    "pandas": ",user,item,rating / 0,1.0,7,4.5 / 1,2.0,8,3.0",
    "R write.csv": '"","user","item","rating" / "1",1,7,4.5 / "2",2,8e+00,3',
    "R write.table": '"user" "item" "rating" / "1" 1 7 4.5 / "2" 2 8 3',
    "two files joined": "u,i,r / 1,7,4.5 / u,i,r / 2,8,3",
    "psql": " u | i |  r\n---+---+-----\n 1 | 7 | 4.5\n 2 | 8 |   3\n(2 rows)\n\n",
    "psql, unaligned": "u|i|r / 1|7|4.5 / 2|8|3 / (2 rows)",
    "MySQL": "+---+---+ / | u | i | r | / +---+---+ / | 1 | 7 | 4.5 | / | 2 | 8 | 3 | / +---+---+",
    "sqlcmd": "u,i,r\r\n---,---,-\r\n1,7,4.5\r\n2,8,3\r\n\r\n(2 rows affected)\r\n",
    "Markdown": "``` / | u | i | r | / |:---|---|---:| / | 1 | 7 | 4.5 | / | 2 | 8 | 3 | / ```",
    "total": "u,i,r / 1,7,4.5 / 2,8,3 / Total,,7.5",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_data(rows, text):
    assert rows(text) == CLEAN


def test_gzip_and_standard_input(file, monkeypatch):
    packed = gzip.compress(b"u,i,r\n1,7,4.5\n2,8,3\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    for source in (file(packed, "r.csv.gz"), "-", io.StringIO("1,7,4.5\n2,8,3")):
        assert read(source).frame().rows() == CLEAN


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("u,i,r / 1,7,4 / 2,8,4,5", 3),
        ("u,i,r / 1,7,4,5 / 2,8,4,5", 2),
        ("u,i,r / 1,7,4 / 2,8 / 3,9,1", 3),
        ("u,i,r / 1,7 / 2,8,3", 2),
        ("Title /  / u,i,r /  / 1,7,4 / 2,8", 6),
        ('u,i,r,note / 1,7,4,"two\nlines" / 2,8,3', 4),
        ("1,7,4 / 2,8,3 / 2,9", 3),
        ("u,i,r / " + "1,7,4 / " * 30_000 + "2,8,3,1", 30_002),
    ],
    ids=range(8),
)
def test_a_field_too_many_or_too_few_names_its_line(file, refusal, text, line):
    assert f"table.csv, line {line}: " in refusal(read, file(text))


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("5::Alien: Resurrection, The (1997)::Horror", "Alien: Resurrection, The (1997)"),
        ('5::"Great Shows" Cats::Horror', '"Great Shows" Cats'),
        ('5\t12" Single\tHorror / 6\t7" Single\tHorror', '12" Single'),
        ('5,12" Single,Horror / 6,"Yes, 7"" too",Horror', '12" Single'),
        ('5,"Say \\"no\\", twice",Horror', 'Say "no", twice'),
        ('5,"Unclosed,Horror / 6,B,Horror', '"Unclosed'),
    ],
)
def test_a_title_stays_whole(file, line, title):
    table = read(items=file(line)).catalog.table
    assert table.select("item", "title", "genres").row(0) == ("5", title, ["Horror"])
    assert len(table) == line.count("Horror")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_must_be_named(file, refusal, encoding):
    path = file("u,i,r\nZoë,7,4\n".encode(encoding))
    assert "--encoding" in refusal(read, path)
    assert read(path, encoding=encoding).frame().rows() == [("Zoë", 7, 4)]


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (b"\n \n", "is empty"), (b"u,i,r\n", "no rows"), (b"%PDF-1.7\n\xe2\xe3", "is a PDF")],
)
def test_what_is_no_table_says_what_was_expected(file, refusal, content, words):
    message = refusal(read, file(content))
    assert words in message
    assert "Expected" in message


def test_a_folder_a_missing_file_and_an_address(tmp_path, refusal):
    assert "no files with data" in refusal(read, tmp_path)
    assert "no file" in refusal(read, tmp_path / "absent.csv")
    assert "secret" not in refusal(read, "postgresql://ann:secret@127.0.0.1/shop")


def test_limits(file, refusal, monkeypatch):
    assert "line 3, column 'i'" in refusal(
        read, file(f"u,i,r / 1,7,4 / 1,{'x' * (limits.FIELD_BYTES + 1)},4")
    )
    assert "10,000 columns" in refusal(read, file("u,i,r" + ",x" * limits.COLUMNS + " / 1,7,4"))
    genres = "|".join(f"g{number}" for number in range(limits.VALUES_PER_ITEM + 1))
    assert "10,000 values" in refusal(read, items=file(f"id,genres / 1,{genres}"))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "more than 1,000 bytes" in refusal(read, file(gzip.compress(b"1,7,4\n" * 200)))
