"""Results for people: as text, in a notebook, and as a folder with a self-contained page."""

import json
import os
import textwrap
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fuzzrec import __version__
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.summary import headline
from fuzzrec.data.writing import atomic, guard, printable, write
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.charts import Chart, require_plots
from fuzzrec.evaluation.statistics import Estimate

Cells = Sequence[Sequence[str]]
"""A header, then rows."""

_WIDTH = 100
_VERDICTS = {"held": "good", "not held": "bad", "unclear": "open"}


class Section(NamedTuple):
    heading: str
    text: str = ""
    table: Cells = ()
    chart: Chart | None = None
    brief: bool = False
    """Whether it is printed too, and not only on the page."""
    folded: bool = False
    """Whether the page hides the table until asked."""
    printed: Cells = ()
    """A narrower table for terminals."""


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Print it, show it in a notebook, or `save` it."""

    title: str
    results: pl.DataFrame
    record: dict[str, Any]
    """What is needed to run it again: the version, data, seed and settings."""
    sections: list[Section]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Path:
        """Write report.html, run.json, a CSV per table and an SVG per plot. Returns the page's path.

        Nothing is written if one of them would replace one of `inputs`.
        """
        plots = {section.chart.name: section.chart.svg() for section in self.sections if section.chart}
        texts = {f"{name}.svg": svg for name, svg in plots.items()}
        texts["run.json"] = json.dumps(self.record, indent=2, default=str) + "\n"
        texts["report.html"] = self._page(plots)
        contents = {f"{name}.csv": table for name, table in self.tables.items()} | texts
        paths = prepared(folder, list(contents), inputs)
        for path, content in zip(paths, contents.values(), strict=True):
            if isinstance(content, str):
                with atomic(path) as temporary:
                    temporary.write_text(content, "utf-8")
            else:
                write(content, path)
        return paths[-1]

    def __repr__(self) -> str:
        return self.text()

    def text(self, notes: bool = True) -> str:
        """What `print` shows. A command leaves out the notes, which it has put on standard error."""
        blocks = []
        for section in (section for section in self._shown(notes) if section.brief):
            lines = [printable(section.heading or self.title), *_aligned(section.printed or section.table)]
            for paragraph in section.text.splitlines():
                # A command must stay on one line to be copied.
                width = 10**6 if paragraph.startswith("$ ") else _WIDTH
                lines += textwrap.wrap(printable(paragraph.removeprefix("$ ")), width, break_on_hyphens=False)
            blocks.append("\n".join(lines))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        shown = (section for section in self._shown() if section.brief)
        return "".join(
            _html(section._replace(heading=section.heading or self.title), "h4") for section in shown
        )

    def _shown(self, notes: bool = True) -> list[Section]:
        first, *rest = self.sections
        return [first._replace(text="\n".join([first.text, *self.record["notes"] * notes])), *rest]

    def _page(self, plots: dict[str, str]) -> str:
        sections = [
            *self._shown(),
            Section("This run", table=[("Setting", "Value"), *_flattened(self.record)]),
        ]
        body = "\n".join(_html(s, "h2", plots[s.chart.name] if s.chart else "") for s in sections)
        shell = files(__package__).joinpath("report.html").read_text("utf-8")
        return shell.format(title=_safe(self.title), body=body)


def recorded(data: Dataset, seed: int, **settings: Any) -> dict[str, Any]:
    return {
        "version": __version__,
        "data": headline(len(data), *data.shape, data.implicit),
        "sources": list(dict.fromkeys(Path(origin.name.partition("#")[0]).name for origin in data.origins)),
        "notes": list(data.notes),
        "seed": seed,
        **settings,
    }


def check_folder(folder: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    """Refuse, before the long work, a report that could not be saved."""
    require_plots()
    _writable(folder, ["results.csv", "report.html"], inputs)


def prepared(folder: str | os.PathLike[str], names: Sequence[str], inputs: Iterable[object]) -> list[Path]:
    """Paths in a folder that now exists, none of which is an input."""
    paths = _writable(folder, names, inputs)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    return paths


def _writable(folder: str | os.PathLike[str], names: Sequence[str], inputs: Iterable[object]) -> list[Path]:
    target, inputs = Path(os.path.expanduser(folder)), list(inputs)  # noqa: PTH111 (as in data.writing)
    existing = next(path for path in (target, *target.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        problem = "read-only" if existing.is_dir() else "not a folder"
        raise FuzzrecError(f"Cannot write into {folder}: {existing} is {problem}.")
    for name in names:
        guard(target / name, inputs)
    return [target / name for name in names]


def figure(value: float | None, form: str = ".4f") -> str:
    return "-" if value is None or value != value else format(value, form)


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return f"{figure(value, '+.4f')} ({figure(low, '+.4f')} to {figure(high, '+.4f')})"


def gap_text(gap: Estimate) -> str:
    return with_interval(gap.value, *gap.interval())


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else figure(p, ".3f")


def pivoted(table: pl.DataFrame, rows: list[str], columns: str, value: str) -> Cells:
    """The mean of `value` for each row and column."""
    wide = table.pivot(columns, index=rows, values=value, aggregate_function="mean")
    header = [*(name.capitalize() for name in rows), *wide.columns[len(rows) :]]
    return [header, *([*row[: len(rows)], *map(figure, row[len(rows) :])] for row in wide.rows())]


def _flattened(record: dict[str, Any]) -> Iterable[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            for label, settings in value.items():
                yield label, ", ".join(f"{key}={each}" for key, each in settings.items()) or "no settings"
        elif value not in (None, []) and name != "notes":
            yield (
                name.replace("_", " "),
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )


def _numeric(table: Cells) -> list[bool]:
    """Which columns hold figures, and so are aligned to the right."""
    columns = zip(*table[1:], strict=True)
    return [
        at > 0 and all(cell[:1] in "+-<0123456789" for cell in column) for at, column in enumerate(columns)
    ]


def _aligned(table: Cells) -> list[str]:
    rows = [list(map(printable, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if numeric else str.ljust for numeric in _numeric(table)]
    lines = (zip(pads, row, widths, strict=True) for row in rows)
    return ["  " + "  ".join(pad(cell, width) for pad, cell, width in line).rstrip() for line in lines]


def _safe(text: str) -> str:
    return escape(printable(text))


def _html(section: Section, tag: str, svg: str = "") -> str:
    parts = [f"<{tag}>{_safe(section.heading)}</{tag}>"] if section.heading else []
    for paragraph in section.text.splitlines():
        kind = "pre" if paragraph.startswith("$ ") else "p"
        parts.append(f"<{kind}>{_safe(paragraph.removeprefix('$ '))}</{kind}>")
    if svg:
        source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
        parts.append(f'<img alt="Plot: {_safe(section.heading)}" src="{source}">')
    if section.table:
        sides = ["right" if numeric else "left" for numeric in _numeric(section.table)]
        rows = (_row("td" if at else "th", row, sides) for at, row in enumerate(section.table))
        table = f'<div class="table"><table>{"".join(rows)}</table></div>'
        folded = f"<details><summary>Show the table</summary>{table}</details>"
        parts.append(folded if section.folded else table)
    return "\n".join(parts)


def _row(tag: str, cells: Sequence[str], sides: list[str]) -> str:
    # Notebooks have no style sheet of ours, hence the inline alignment.
    marked = (
        f'<{tag} class="{_VERDICTS.get(cell, side)}" style="text-align:{side}">{_safe(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(marked)}</tr>"
