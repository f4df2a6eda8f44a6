import json
from typing import NamedTuple

import pytest

import fuzzrec
from fuzzrec.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def items(self):
        return [row["item"] for row in self.rows]

    @property
    def error(self):
        """The one line that a failed run ends with."""
        assert (self.status != 0, self.out) == (True, "")
        *notes, error = self.err.splitlines()
        assert error.startswith("Error: ")
        assert all("simulated" in note for note in notes)
        return error


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """A saved model of the sample."""
    path = tmp_path_factory.mktemp("films") / "films.fuzzrec"
    fuzzrec.ItemNeighbors().fit(fuzzrec.read()).save(path)
    return path


@pytest.fixture
def shop(tmp_path):
    """The arguments for a few ratings of items with awkward ids and titles."""
    titles = {
        "007": "[bold]x[/bold] :smile:",
        "7": "=1+1",
        "a": "\x1b[31mred",
        "b": "2+2=5",
        "c": "E=mc2",
        "d": "2+2",
        "e": "千と千尋の神隠し",
    }
    catalog = [
        "item,title,genres",
        *(f"{id},{title},{'AB'[n % 2]}|C" for n, (id, title) in enumerate(titles.items())),
    ]
    ratings = ["user,item,rating"] + [
        f"u{user},{id},{1 + (user * 3 + n * 2) % 5}"
        for user in range(12)
        for n, id in enumerate(titles)
        if (user + n) % 3
    ]
    (tmp_path / "items.csv").write_text("\n".join(catalog), encoding="utf-8")
    (tmp_path / "ratings.csv").write_text("\n".join(ratings))
    return "ratings.csv", "--items", "items.csv"
