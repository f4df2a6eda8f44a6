"""Rule bases drawn: a panel per signal, with its fuzzy sets along the axis and their effects above."""

import io
import textwrap
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

from fuzzrec.evaluation.charts import COLORS, require_plots
from fuzzrec.explain.rules import Curves, curves, table
from fuzzrec.fuzzy.rules import RuleBase

ACROSS = 4
_LINES = [
    {"color": color, "marker": marker, "markersize": 4, "fillstyle": "none", "linewidth": 1.3}
    for color, marker in zip(COLORS, "os^v", strict=False)
]
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fuzzrec",
    "text.parse_math": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def drawing(goals: Mapping[str, RuleBase], format: str) -> bytes:
    """A file in one of Matplotlib's formats, with a block of panels for each goal."""
    matplotlib, drawn = require_plots(), {goal: curves(rules) for goal, rules in goals.items()}
    downs = [max(-(-len(each.effects) // ACROSS), 1) for each in drawn.values()]
    heights = [0.6 + 2.3 * down for down in downs]
    with matplotlib.rc_context(_STYLE):
        figure = matplotlib.figure.Figure((11, sum(heights)), layout="constrained")
        blocks = figure.subfigures(len(goals), squeeze=False, height_ratios=heights).ravel()
        for block, down, goal in zip(blocks, downs, goals, strict=True):
            block.suptitle(f"Goal “{goal}”: evidence that the item…", size=12, weight="bold")
            _panels(block, down, drawn[goal])
        figure.savefig(file := io.BytesIO(), format=format, dpi=110)
    return file.getvalue()


def page(goals: Mapping[str, RuleBase]) -> str:
    """A web page that needs no other file: for each goal, its drawing and then its rules in words."""
    sections = []
    for goal, rules in goals.items():
        svg = drawing({goal: rules}, "svg").decode()
        told = "".join(f"<li>{escape(rule)}</li>" for rule in table({goal: rules})["rule"])
        sections.append(f"{svg[svg.index('<svg') :]}<ol>{told}</ol>")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Fuzzy rules</title>'
        '<meta name="viewport" content="width=device-width">'
        "<style>body{font:15px/1.6 sans-serif;max-width:70em;margin:auto;padding:1em}"
        f"svg{{width:100%;height:auto}}</style><h1>Fuzzy rules</h1>{''.join(sections)}</html>"
    )


def _panels(block: Any, down: int, drawn: Curves) -> None:
    low, high = (extreme([0, *map(extreme, drawn.effects.values())]) for extreme in (np.min, np.max))
    band, places = 0.16 * (high - low or 1), np.arange(len(drawn.steps))
    grid = block.subplots(down, ACROSS, squeeze=False, sharey=True).ravel()
    for axes, (signal, effects) in zip(grid, drawn.effects.items(), strict=False):
        for curve, style in zip(effects, _LINES, strict=False):
            axes.plot(places, curve, **style)
        axes.axhline(0, color="#888888", linewidth=0.6, zorder=0)
        axes.set_title(textwrap.fill(signal, 34), size=9)
        if drawn.learned:
            for peak in places:
                grades = np.where(places == peak, band, 0) + low - 1.4 * band
                axes.fill_between(places, low - 1.4 * band, grades, color="#5b6b7d", alpha=0.2)
            axes.set_xticks(places, drawn.steps, rotation=40, ha="right", rotation_mode="anchor")
            axes.set_ylim(bottom=low - 1.4 * band, top=high + 0.3 * band)
        else:
            axes.set_xticks(places, drawn.steps)
    for axes in grid[::ACROSS]:
        axes.set_ylabel("added to the score")
        axes.locator_params(axis="y", nbins=7)
    labels = [f"history has {history}" for history in drawn.histories]
    block.legend(grid[0].lines[: len(labels)], labels, frameon=False, loc="outside lower center", ncols=4)
    for axes in grid[len(drawn.effects) :]:
        axes.remove()
