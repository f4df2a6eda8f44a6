"""Results for people: as text, in a notebook, and as a folder with a self-contained page."""

import json
import os
import textwrap
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from jinja2 import Environment, PackageLoader

from fuzzrec.data.dataset import Dataset
from fuzzrec.data.summary import headline
from fuzzrec.errors import FuzzrecError
from fuzzrec.evaluation.abbreviations import used_in
from fuzzrec.evaluation.charts import Chart, require_plots
from fuzzrec.evaluation.statistics import Estimate
from fuzzrec.io.writing import atomic, guard, write
from fuzzrec.text import printable

Cells = Sequence[Sequence[str]]
"""A header, then rows."""

_WIDTH = 100
_LOADER = PackageLoader(__package__, ".")
_PAGES = Environment(
    loader=_LOADER, autoescape=True, finalize=printable, trim_blocks=True, lstrip_blocks=True
)
_PAGES.filters["data_url"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


class Section(NamedTuple):
    heading: str
    text: str = ""
    table: Cells = ()
    chart: Chart | None = None
    brief: bool = False
    """Whether it is printed too, and not only on the page."""
    folded: bool = False
    """Whether the page hides the table until asked."""
    printed: Sequence[str] = ()
    """Lines that a terminal gets in place of a table that is too wide for it."""

    @property
    def sides(self) -> list[str]:
        """How each column is aligned: figures to the right, and words to the left."""
        return [
            "right" if at and all(cell[:1] in "+-<0123456789" for cell in column) else "left"
            for at, column in enumerate(zip(*self.table[1:], strict=True))
        ]

    def lines(self) -> list[str]:
        """The table for a terminal."""
        rows = [list(map(printable, row)) for row in self.table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.rjust if side == "right" else str.ljust for side in self.sides]
        lines = (zip(pads, row, widths, strict=True) for row in rows)
        return ["  " + "  ".join(pad(cell, width) for pad, cell, width in line).rstrip() for line in lines]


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

        Nothing is written if one of them would replace one of `inputs`. The files of an earlier report
        in the folder are removed, unless they have been changed since or are among `inputs`.
        """
        plots = {section.chart.name: section.chart.svg() for section in self.sections if section.chart}
        sections = self._with_notes()
        words = " ".join(cell for section in sections for row in section.table for cell in row)
        sections += [
            Section("Abbreviations", table=[("Short", "For"), *used_in(words)]),
            Section("This run", table=[("Setting", "Value"), *_flattened(self.record)]),
        ]
        contents: dict[str, pl.DataFrame | str] = {f"{name}.csv": each for name, each in self.tables.items()}
        contents |= {f"{name}.svg": svg for name, svg in plots.items()}
        contents["report.html"] = self._html(sections, page=True, plots=plots)
        *paths, run = prepared(folder, [*contents, "run.json"], inputs := list(inputs))
        for path, content in zip(paths, contents.values(), strict=True):
            _write(content, path)
        _remove_earlier(run, paths, inputs)
        record = self.record | {"files": {path.name: _digest(path) for path in paths}}
        _write(json.dumps(record, indent=2, default=str) + "\n", run)
        return paths[-1]

    def __repr__(self) -> str:
        return self.text()

    def text(self, notes: bool = True) -> str:
        """What `print` shows. A command leaves out the notes, which it has put on standard error."""
        blocks = []
        for section in (section for section in self._with_notes(notes) if section.brief):
            lines = [printable(section.heading or self.title), *(section.printed or section.lines())]
            for paragraph in section.text.splitlines():
                # A command must stay on one line to be copied.
                width = 10**6 if paragraph.startswith("$ ") else _WIDTH
                lines += textwrap.wrap(printable(paragraph.removeprefix("$ ")), width, break_on_hyphens=False)
            blocks.append("\n".join(lines))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return self._html([section for section in self._with_notes() if section.brief])

    def _html(self, sections: list[Section], **context: Any) -> str:
        return _PAGES.get_template("report.html").render(title=self.title, sections=sections, **context)

    def _with_notes(self, notes: bool = True) -> list[Section]:
        first, *rest = self.sections
        return [first._replace(text="\n".join([first.text, *self.record["notes"] * notes])), *rest]


def _write(content: pl.DataFrame | str, path: Path) -> None:
    if isinstance(content, str):
        with atomic(path) as temporary:
            temporary.write_text(content, "utf-8")
    else:
        write(content, path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _remove_earlier(run: Path, kept: list[Path], inputs: list[object]) -> None:
    """Remove the files that an earlier run.json lists. Only a matching digest proves that one is ours."""
    for path in set(run.parent.iterdir()) - set(kept):
        # There may be no run.json, or another program's, and `guard` raises for an input.
        with suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads(run.read_bytes())["files"][path.name] == _digest(path) and not path.is_symlink():
                guard(path, inputs)
                path.unlink()


def recorded(data: Dataset, seed: int, **settings: Any) -> dict[str, Any]:
    return {
        "version": version("fuzzrec"),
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


def ends(low: float | None, high: float | None, form: str = "+.4f") -> str:
    """An interval. One user alone gives none."""
    return "-" if figure(low) == "-" else f"{figure(low, form)} to {figure(high, form)}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return f"{figure(value, '+.4f')} ({ends(low, high)})".removesuffix(" (-)")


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
            values = value if isinstance(value, list) else [value]
            yield name.replace("_", " "), ", ".join(map(str, values))
