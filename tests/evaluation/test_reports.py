"""A saved report: on paper, on a phone, and in a folder that is already in use."""

import json
import re
import shutil
import subprocess
from base64 import b64decode
from contextlib import closing
from xml.etree import ElementTree

import pytest

import fuzzrec
from fuzzrec.evaluation.studies import collaborative, content

KINDS = ["evaluate", "tune", "content", "collaborative"]


@pytest.fixture(scope="module")
def reports(data):
    own = [f"ftm membership=reciprocal alpha={alpha}" for alpha in (2, 3, 4)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content, "RUNS", 1)
        patch.setattr(collaborative, "GENERATIONS", 0)
        patch.setattr(collaborative, "SAMPLES", 2)
        return {
            "evaluate": fuzzrec.evaluate(data, ["fprs", "content aggregation=max-min membership=reciprocal"]),
            "tune": fuzzrec.tune(data, "content", trials=8),
            "content": fuzzrec.reproduce("content", data, own),
            "collaborative": fuzzrec.reproduce(
                "collaborative", data, [f"fprs power={p}" for p in (2, 3, 4, 5)]
            ),
        }


@pytest.fixture(scope="module")
def pages(reports, tmp_path_factory):
    return {kind: report.save(tmp_path_factory.mktemp(kind)) for kind, report in reports.items()}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with (
        playwright.sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=path)) as browser,
    ):
        yield browser


@pytest.mark.parametrize("kind", KINDS)
def test_a_printed_report_holds_every_cell_of_every_table(browser, pages, kind):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext (poppler-utils) is not on the PATH")
    with browser.new_page() as page:
        page.goto(pages[kind].as_uri())
        rows = page.eval_on_selector_all("tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))")
        assert page.locator("details").count() == {"evaluate": 1, "collaborative": 0}.get(kind, 2)
        pdf = page.pdf(format="A4")
    # In raw order a row's cells follow each other, however they wrap.
    printed = "".join(subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf).decode().split())
    assert len(rows) > 20
    assert [row for row in rows if "".join("".join(row).split()) not in printed] == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_phone_shows_every_cell_and_plots_that_can_be_read(browser, pages, kind):
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.goto(pages[kind].as_uri())
        for switch in page.locator("summary").all():
            switch.click()
        edges = page.eval_on_selector_all("td", "cells => cells.map(c => c.getBoundingClientRect().right)")
        plots = page.eval_on_selector_all("img", "images => images.map(i => [i.currentSrc, i.width])")
    assert 0 < min(edges) <= max(edges) <= 390
    assert len(plots) == {"content": 3, "collaborative": 2}.get(kind, 1)
    heights = []
    for source, width in plots:
        svg = b64decode(source.partition(",")[2]).decode()
        scale = width / float(ElementTree.fromstring(svg).get("viewBox").split()[2])
        heights += [float(size) * scale for size in re.findall(r"font(?:-size)?: ([\d.]+)px", svg)]
    assert min(heights) > 11


def test_a_folded_table_opens_when_asked(browser, pages):
    with browser.new_page() as page:
        page.goto(pages["evaluate"].as_uri())
        assert not page.get_by_text("Real", exact=True).is_visible()
        page.get_by_text("Show the table").click()
        assert page.get_by_text("Real", exact=True).is_visible()


@pytest.mark.parametrize(
    ("kind", "plot", "lines"), [("content", "by-list-length", 11), ("collaborative", "against-k", 14)]
)
def test_no_two_lines_of_a_plot_look_alike(pages, kind, plot, lines):
    legend = ElementTree.parse(pages[kind].with_name(f"{plot}.svg")).find(".//*[@id='legend_1']")
    samples = [group for group in legend if group.get("id").startswith("line2d")]
    # A marker's link names its shape and color, and the path's style gives the dashes.
    looks = {
        (g.find("{*}path").get("style"), *list(g.find(".//{*}use").attrib.values())[:1]) for g in samples
    }
    assert len(looks) == len(samples) == lines


@pytest.mark.parametrize(
    ("kind", "file", "labels"),
    [
        ("evaluate", "metrics.svg", ["normalized discounted", "root mean squared"]),
        ("evaluate", "report.html", ["mean reciprocal rank", "percentage of correct predictions"]),
        ("content", "by-training-size.svg", ["Training size (ratings)", ">Precision<"]),
        ("content", "memberships.svg", ["Rank", "Membership"]),
        ("collaborative", "against-k.svg", ["mean absolute error", "fprs: Pearson"]),
        ("collaborative", "partitions.svg", ["Rating", "Deviation", "Membership"]),
    ],
)
def test_axes_are_labelled_and_abbreviations_spelled_out(pages, kind, file, labels):
    text = pages[kind].with_name(file).read_text("utf-8")
    assert [label for label in labels if label not in text] == []


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_report_takes_the_place_of_an_earlier_one(reports, pages, tmp_path):
    shutil.copytree(pages["content"].parent, tmp_path, dirs_exist_ok=True)
    reports["evaluate"].save(tmp_path)
    assert names(tmp_path) == names(pages["evaluate"].parent)


def test_files_that_are_the_users_stay(reports, pages, tmp_path):
    shutil.copytree(pages["content"].parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "trials.csv").write_text("named like ours, but never written by us")
    (tmp_path / "claims.csv").write_text("ours, but edited since")
    shutil.copy(tmp_path / "memberships.svg", tmp_path / "copy.svg")
    reports["evaluate"].save(tmp_path, inputs=[tmp_path / "anova.csv"])
    assert names(tmp_path) - names(pages["evaluate"].parent) == {
        "trials.csv",
        "claims.csv",
        "copy.svg",
        "anova.csv",
    }


@pytest.mark.parametrize("run", ["", "[]", "{}", json.dumps({"files": ["claims.csv"]})])
def test_another_programs_run_file_removes_nothing(reports, tmp_path, run):
    (tmp_path / "run.json").write_text(run)
    (tmp_path / "claims.csv").write_text("theirs")
    reports["evaluate"].save(tmp_path)
    assert (tmp_path / "claims.csv").read_text() == "theirs"
