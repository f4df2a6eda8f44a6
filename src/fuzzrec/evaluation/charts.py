"""Plots, described by a table and drawn only when a report is saved."""

import io
import textwrap
import warnings
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import polars as pl

from fuzzrec.errors import needs_extra
from fuzzrec.evaluation.abbreviations import spelled_out
from fuzzrec.text import printable

# Okabe and Ito's colors, which stay apart for color-blind readers.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
_MARKERS = "os^vDPX<>p*"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fuzzrec",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e8eb",
}


def require_plots() -> Any:
    with needs_extra("report"):
        import matplotlib.figure
    return matplotlib


@dataclass(frozen=True, eq=False)
class Chart:
    """A panel per value of `panel`. With `x`, a line per `series`; without, a point from `low` to `high`."""

    name: str
    table: pl.DataFrame
    """`panel`, `series` and `y`; then `x` and the axes' labels `x_name` and `y_name`, or `low` and `high`."""
    styles: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Matplotlib's line properties, by series. Other series take the colors that these leave free."""
    legend: bool = True
    span: tuple[float, float] | None = None
    """Of every y axis."""
    across: int = 3
    mark: float | None = None
    """A value to draw a line at, across the intervals."""

    def svg(self, narrow: bool = False) -> str:
        """`narrow` stacks the panels, so that a phone shows the text at its full size."""
        matplotlib = require_plots()
        panels = self.table.partition_by("panel", maintain_order=True)
        across = 1 if narrow else min(len(panels), self.across)
        down, lines = -(-len(panels) // across), "x" in self.table
        series = self.table["series"].unique(maintain_order=True).to_list()
        labels = [_wrapped(spelled_out(name), 44) for name in series] if lines and self.legend else []
        height = down * ((3.2 if self.legend else 2) if lines else 1.1 + 0.3 * len(series))
        size = 3.7 if narrow else 10.5, height + 0.25 * len(labels) / across
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            # The text stays text, so the reader's fonts draw what ours lack.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = matplotlib.figure.Figure(size, layout="constrained")
            grid = figure.subplots(down, across, squeeze=False, sharey=not lines).ravel()
            for axes, panel in zip(grid, panels, strict=False):
                axes.set_title(printable(panel["panel"][0]))
                (self._lines if lines else self._intervals)(axes, panel, series)
                if self.span:
                    axes.set_ylim(self.span)
            for axes in grid[len(panels) :]:
                axes.remove()
            if labels:
                place = {"loc": "outside upper center", "ncols": across}
                figure.legend(grid[0].lines, labels, frameon=False, handlelength=4, **place)
            figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    def _lines(self, axes: Any, panel: pl.DataFrame, series: list[str]) -> None:
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel=panel["x_name"][0], ylabel=_wrapped(spelled_out(panel["y_name"][0]), 30))
        taken = {style["color"] for style in self.styles.values()}
        free = cycle(color for color in COLORS if color not in taken)
        # Markers keep lines apart where the colors repeat, and on paper without color.
        for name, marker in zip(series, cycle(_MARKERS if self.legend else [""])):
            x, y = panel.filter(series=name).select("x", "y").to_numpy().T
            style = self.styles.get(name) or {"color": next(free)}
            axes.plot(x, y, marker=marker, markersize=4, fillstyle="none", linewidth=1.3, **style)

    def _intervals(self, axes: Any, panel: pl.DataFrame, series: list[str]) -> None:
        place = [series.index(name) for name in panel["series"]]
        if self.mark is not None:
            axes.axvline(self.mark, color=COLORS[-1], linewidth=1)
        axes.hlines(place, panel["low"].to_numpy(), panel["high"].to_numpy(), color=COLORS[0])
        axes.plot(panel["y"].to_numpy(), place, "o", color=COLORS[0], markersize=4)
        axes.set_yticks(range(len(series)), [_wrapped(name, 22) for name in series])
        axes.set(ylim=(len(series) - 0.5, -0.5), xlabel=_wrapped(spelled_out(panel["panel"][0]), 30))
        axes.locator_params(axis="x", nbins=4)


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(printable(label), width, max_lines=3, placeholder="...")
