"""The manual's walk through a shop runs from top to bottom, and does what its text says."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest

from fuzzrec.cli import main
from tests.service.harness import eventually, serving
from tests.test_docs import EXAMPLE, ROOT, WALK

COMMAND = re.compile(r"^\S.*(?:\n .*)*", re.MULTILINE)
"""A line, with any indented ones that follow it."""


def commands():
    for section in (ROOT / "docs" / WALK).read_text().split("\n## "):
        for _, code in EXAMPLE.findall(section):
            yield from ((section.partition("\n")[0], command) for command in COMMAND.findall(code))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
def test_the_walk_through_a_shop(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    said = defaultdict(list)
    with ExitStack() as stack:
        for heading, command in commands():
            program, *words = shlex.split(command.replace("\\\n", ""), comments=True)
            if program == "fuzzrec" and words[0] == "serve":
                _, file = words
                client = stack.enter_context(serving(Path(file), Path(file).with_suffix(".feedback.db")))
            elif program == "fuzzrec":
                assert main(words) == command.endswith("refused."), command
                said[heading].append("".join(capsys.readouterr()))
            elif program == "curl":
                words = [word.replace("localhost:8000", str(client.base_url)) for word in words]
                answer = subprocess.check_output(
                    [program, "-sS", "--fail-with-body", "--noproxy", "*", *words]
                )
                said[heading].append(json.loads(answer))
            else:
                subprocess.run(
                    re.sub("^python", shlex.quote(sys.executable), command), shell=True, check=True
                )
        eventually(lambda: client.get("/health").json()["models_loaded"] > 1)
        assert client.get("/users/2001/events").json()["total"] == 2

    def listed(heading, place, field):
        return [pick[field] for pick in said[heading][place]["items"]]

    assert "hybrid has the best nDCG, and its lead is real" in said["Backtest it"][0]
    assert Path("backtest/report.html").exists()
    products = pl.read_csv("products.csv")
    new, again = (
        pl.read_csv(name).join(products, left_on="item", right_on="sku") for name in ("new.csv", "again.csv")
    )
    assert min(new["stock"].min(), again["stock"].min()) > products["stock"].min() == 0
    assert (len(new), new.group_by("user", "category").len()["len"].max()) == (5 * 400, 2)
    assert listed("Suggest what goes with a cart", 0, "title")[0] == "Tomato sauce"
    assert "P125" in listed("Suggest what goes with a cart", 1, "item")
    assert "P125" not in listed("Send live events", -1, "item")
    assert "tea" in listed("Send live events", 1, "title")[0]
    assert "shrunk" in said["Refit every night"][1]
