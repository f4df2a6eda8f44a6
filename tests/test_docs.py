"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import fuzzrec
from fuzzrec.cli import main
from fuzzrec.models.presets import PRESETS

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")])
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for command in re.findall(r"(?:^|/)fuzzrec (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0, command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_public_name_and_setting_is_documented():
    reference, models = ((ROOT / "docs" / name).read_text() for name in ("reference.md", "models.md"))
    assert [name for name in fuzzrec.__all__ if f"`{name}" not in reference] == []
    names = {*PRESETS, *(setting for name in PRESETS for setting in fuzzrec.model(name).settings)}
    assert [name for name in names if f"`{name}`" not in models] == []


def test_the_readme_shows_real_output(capsys):
    assert main(["recommend", "--like", "Alien", "--like", "Toy Story=2", "-n", "3"]) == 0
    shown = " ".join((ROOT / "README.md").read_text().split())
    for line in capsys.readouterr().out.splitlines():
        assert " ".join(line.split()) in shown
