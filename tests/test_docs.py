"""The manual's examples run, and its links lead somewhere."""

import json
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
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
WALK = "shop.md"
"""Its commands need a running service, so test_shop.py runs them."""

TODAY = {
    str(page.relative_to(ROOT)).removeprefix("docs/"): [list(example) for example in found]
    for page in PAGES
    if page.name != WALK and (found := EXAMPLE.findall(page.read_text()))
}
RELEASED = json.loads(Path(__file__).with_name("examples-0.1.0.json").read_text())
"""The examples in that release's manual, which must keep running. Never write the file again."""
EXAMPLES = TODAY | {
    f"{name} of 0.1.0": old for name, old in RELEASED.items() if TODAY.get(name, [])[: len(old)] != old
}
"""A page that still begins with all its old examples runs them anyway."""


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, commands = {}, []
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for command in re.findall(r"(?:^|/)fuzzrec (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0, command
            commands.append(command)
    assert namespace or commands


def test_the_manuals_examples_are_found():
    assert TODAY.keys() >= {"README.md", "data.md", "models.md", "recommending.md", "evaluating.md"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in LINK.findall(page.read_text())]
    assert any(anchor for *_, anchor in links)
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name}: {path}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_every_public_name_and_setting_is_documented():
    reference, models = ((ROOT / "docs" / name).read_text() for name in ("reference.md", "models.md"))
    assert [name for name in fuzzrec.__all__ if f"`{name}" not in reference] == []
    names = {*PRESETS, *(setting for name in PRESETS for setting in fuzzrec.model(name).settings)}
    assert [name for name in names if f"`{name}`" not in models] == []


def test_the_readme_shows_real_output(capsys):
    assert main(["recommend", "--like", "Alien", "--like", "Toy Story=2", "-n", "3"]) == 0
    shown = " ".join((ROOT / "README.md").read_text().split())
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 4
    for line in lines:
        assert " ".join(line.split()) in shown
