"""Plots, described by a table and drawn only when a report is saved."""

import io
import textwrap
import warnings
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import polars as pl

from fuzzrec.data.writing import printable
from fuzzrec.errors import needs_extra

# Okabe and Ito's colors, which stay apart for color-blind readers.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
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
    """`panel`, `series` and `y`; and `x`, or `low` and `high`."""
    x_label: str = ""
    styles: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Matplotlib's line properties, by series."""
    legend: bool = True
    span: tuple[float, float] | None = None
    """Of every y axis."""
    across: int = 3

    def svg(self) -> str:
        matplotlib = require_plots()
        panels = self.table.partition_by("panel", maintain_order=True)
        across = min(len(panels), self.across)
        down, lines = -(-len(panels) // across), "x" in self.table
        series = self.table["series"].unique(maintain_order=True).to_list()
        height = (3.6 if self.legend else 1.9) if lines else 0.8 + 0.3 * len(series)
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            # The text stays text, so the reader's fonts draw what ours lack.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = matplotlib.figure.Figure((10.5, height * down), layout="constrained")
            grid = figure.subplots(down, across, squeeze=False, sharey=not lines).ravel()
            for axes, panel in zip(grid, panels, strict=False):
                axes.set(title=printable(panel["panel"][0]), xlabel=self.x_label)
                (self._lines if lines else self._intervals)(axes, panel, series)
                if self.span:
                    axes.set_ylim(self.span)
            for axes in grid[len(panels) :]:
                axes.remove()
            if lines and self.legend:
                labels = list(map(_short, series))
                figure.legend(
                    grid[0].lines, labels, loc="outside right center", frameon=False, handlelength=3
                )
            figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    def _lines(self, axes: Any, panel: pl.DataFrame, series: list[str]) -> None:
        axes.locator_params(axis="x", integer=True)
        for name, color in zip(series, cycle(COLORS)):
            line = panel.filter(pl.col("series") == name)
            style = {"color": color, "marker": "o" if self.legend else "", "markersize": 3, "linewidth": 1.4}
            axes.plot(line["x"].to_numpy(), line["y"].to_numpy(), **style | self.styles.get(name, {}))

    def _intervals(self, axes: Any, panel: pl.DataFrame, series: list[str]) -> None:
        place = [series.index(name) for name in panel["series"]]
        axes.hlines(place, panel["low"].to_numpy(), panel["high"].to_numpy(), color=COLORS[0])
        axes.plot(panel["y"].to_numpy(), place, "o", color=COLORS[0], markersize=4)
        axes.set_yticks(range(len(series)), list(map(_short, series)))
        axes.set_ylim(len(series) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=5)


def _short(label: str) -> str:
    return "\n".join(textwrap.wrap(printable(label), 32, max_lines=2, placeholder="..."))
