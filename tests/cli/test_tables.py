import re
import sys
from functools import cache

import polars as pl
import pytest
from rich.cells import cell_len

from fuzzrec.cli import terminal
from fuzzrec.cli.tables import drawn


@pytest.fixture
def screen(monkeypatch):
    """Make standard output a terminal of some width, with no colours."""

    def of_width(columns):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setenv("TTY_COMPATIBLE", "0")

    return of_width


def test_a_piped_table_lines_up_wide_letters_and_numbers():
    frame = pl.DataFrame({"title": ["千尋", "Amélie", None], "score": [10.25, -0.5, None], "n": [1, 20, 3]})
    assert next(drawn([frame], to_terminal=False)).splitlines() == [
        "title    score   n",
        "千尋    10.250   1",
        "Amélie  -0.500  20",
        "                 3",
    ]


def test_small_scores_keep_their_digits():
    assert next(drawn([pl.DataFrame({"score": [0.000042]})], to_terminal=False)).split() == [
        "score",
        "0.000042",
    ]


@pytest.mark.parametrize("columns", [60, 80, 120])
@pytest.mark.parametrize("command", [["recommend"], ["explain", "--item", "Aliens"]])
def test_a_terminal_gets_every_word_within_its_width(run, films, screen, columns, command):
    asked = *command, films, "--like", "Alien", "--like", "Blade Runner"
    piped = run(*asked).out
    screen(columns)
    shown = run(*asked).out
    assert max(map(cell_len, shown.splitlines())) <= columns
    words = set(re.findall(r"[A-Za-z]+", piped)) - {"rank", "confidence"}
    assert "Aliens" in words
    assert words <= set(re.findall(r"[A-Za-z]+", shown))


@pytest.mark.parametrize("on_screen", [False, True])
def test_titles_stay_text(run, shop, screen, on_screen):
    if on_screen:
        screen(200)
    shown = run("recommend", *shop, "--user", "u1", "--allow-seen", "--model", "ftm").out
    assert "[bold]x[/bold] :smile:" in shown
    assert r"\x1b[31mred" in shown
    assert "\x1b" not in shown


def test_csv_holds_no_formula_and_keeps_ids(run, shop):
    written = run("recommend", *shop, "--user", "u1", "--allow-seen", "--format", "csv").out
    assert ",7,'=1+1," in written
    assert ",007," in written


def test_an_error_holds_no_escape_character(run):
    assert "\x1b" not in run("inspect", "\x1b[2J\nx.fuzzrec").error


@pytest.mark.parametrize(("patience", "shown"), [(0, True), (60, False)])
def test_only_long_work_gets_a_bar(capsys, monkeypatch, patience, shown):
    monkeypatch.setattr(terminal, "LONG_SECONDS", patience)
    monkeypatch.setattr(terminal, "_bars", cache(terminal._bars.__wrapped__))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert list(terminal.progress(range(3), 3, "Working")) == [0, 1, 2]
    assert ("Working" in capsys.readouterr().err) == shown
