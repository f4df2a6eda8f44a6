"""The options that say which data, which model, and where the work runs."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from fuzzrec.cli import stopping, terminal
from fuzzrec.errors import FuzzrecError, by_key

if TYPE_CHECKING:
    from fuzzrec.data.dataset import Dataset
    from fuzzrec.models.base import Model

DATA, MODEL, WORK = "Data", "Model", "Work"
MOST_THREADS = 1024
_THREAD_VARIABLES = (
    "POLARS_MAX_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class UsageError(FuzzrecError):
    """The options do not go together."""


def option(panel: str | None, usage: str, help: str, **more: Any) -> Any:
    """An option from its usage, such as "-o --output FILE", under a heading of the help."""
    names = [word for word in usage.split() if word.startswith("-")]
    value = next((word for word in usage.split() if word not in names), "")
    return typer.Option(*names, metavar=value, help=help, rich_help_panel=panel, **more)


Source = Annotated[
    str | None,
    typer.Argument(
        metavar="SOURCE",
        help="A saved model, a ratings file (- for standard input), a MovieLens zip, folder or name "
        "(ml-100k), or a database. Left out, the bundled sample.",
    ),
]


@dataclass(frozen=True)
class DataOptions:
    """The keywords of `fuzzrec.read`, which parses them."""

    items: Annotated[str | None, option(DATA, "--items FILE", "The catalog: a row per item.")] = None
    tags: Annotated[str | None, option(DATA, "--tags FILE", "A table of item, value and perhaps weight.")] = (
        None
    )
    scale: Annotated[str | None, option(DATA, "--scale MIN:MAX", "The lowest and highest rating.")] = None
    attributes: Annotated[
        list[str] | None,
        option(
            DATA,
            "--attribute COLUMN",
            "A catalog column, as COLUMN[:KIND[:WEIGHT]]. Kinds: ranked, set, graded, number.",
        ),
    ] = None
    columns: Annotated[
        list[str] | None, option(DATA, "--column ROLE=NAME", "Which column is which, such as rating=Stars.")
    ] = None
    events: Annotated[
        list[str] | None,
        option(DATA, "--event KIND=WEIGHT", "The weight of a kind of event, such as buy=10."),
    ] = None
    unrated: Annotated[
        str | None, option(DATA, "--unrated RATING", "The rating that means seen but not rated.")
    ] = None
    dates: Annotated[str | None, option(DATA, "--dates ORDER", "day-first or month-first.")] = None
    encoding: Annotated[str | None, option(DATA, "--encoding NAME", "Of text files, if not UTF-8.")] = None
    query: Annotated[str | None, option(DATA, "--query SQL", "Selects the ratings from a database.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that were given."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def inputs(self, source: str | None) -> list[str | None]:
        """What no output may replace."""
        return [source, self.items, self.tags]

    @property
    def of_any_table(self) -> dict[str, Any]:
        """The keywords that also apply to a file of pairs or of items."""
        return {"columns": self.columns, "encoding": self.encoding}

    def saved(self, source: str | None, *, other_tables: bool = False, quiet: bool = False) -> "Model | None":
        """The model in `source`, if it is a model file.

        Its data was read long ago, so an option is refused unless it serves the command's other tables.
        """
        from fuzzrec.io.model_file import is_model_file

        if source is None or not is_model_file(path := os.path.expanduser(source)):  # noqa: PTH111
            return None
        for name in self.keywords:
            if not (other_tables and name in self.of_any_table):
                flag = name if name in ("items", "tags", "dates") else name.removesuffix("s")
                raise UsageError(
                    f"--{flag} cannot apply to {source}, a saved model that holds its own data. "
                    "Leave it out, or give the ratings instead."
                )
        from fuzzrec.models.loading import load

        model = load(path)
        terminal.note(*(() if quiet else model.data.notes))
        return model

    def read(self, source: str | None, *, quiet: bool = False) -> "Dataset":
        """The data in `source`, a model file's included. Its notes go to standard error."""
        if model := self.saved(source, quiet=quiet):
            return model.data
        from fuzzrec.io.reading import read

        data = read(source, **self.keywords)
        terminal.note(*(() if quiet else data.notes))
        return data

    def newer(self, file: str, data: "Dataset") -> "Dataset":
        from fuzzrec.io.reading import read_newer

        events = read_newer(file, data, **self.of_any_table)
        terminal.note(*events.notes)
        return events


class Prepared(NamedTuple):
    """The data at once and the model on call, so that a request is checked before a long fit."""

    data: "Dataset"
    fitted: Callable[[], "Model"]


Newer = Annotated[
    list[str] | None, option(DATA, "--newer FILE", "Later events, which count at once with no refit.")
]
SettingTexts = Annotated[
    list[str] | None, option(MODEL, "--set KEY=VALUE", "A setting of the model, such as k=40.")
]


def settings(
    texts: list[str] | None, flag: str = "--set", form: str = "VALUE, such as k=40"
) -> dict[str, str]:
    """`--set` options by key. The model checks and converts the values."""
    pairs = [text.partition("=") for text in texts or ()]
    for key, equals, _ in pairs:
        if not equals:
            raise UsageError(f"{flag} takes KEY={form}, not {key!r}.")
    return by_key(flag, ((key.strip().lower().replace("-", "_"), value.strip()) for key, _, value in pairs))


@dataclass(frozen=True)
class ModelOptions:
    """Which model to fit."""

    model_name: Annotated[
        str | None,
        option(
            MODEL,
            "--model NAME",
            "hybrid (the default), content, user-neighbors, item-neighbors, popular, "
            "or a paper's preset such as ftm or fprs.",
        ),
    ] = None
    setting_texts: SettingTexts = None

    def unfitted(self, saved: "Model | None" = None) -> "Model":
        """The model asked for. Without `--model`, it starts from the settings of a saved one."""
        from fuzzrec.models.presets import model

        changes = settings(self.setting_texts)
        if self.model_name is not None:
            return model(self.model_name, **changes)
        return model(saved.name, **saved.settings | changes) if saved else model(**changes)

    def prepared(
        self,
        source: str | None,
        reading: DataOptions,
        newer: list[str] | None = None,
        *,
        other_tables: bool = False,
    ) -> Prepared:
        """A saved model as it is, or one to be fitted on the spot; either with the `newer` files' events."""
        saved = reading.saved(source, other_tables=other_tables or bool(newer))
        model = None if saved and self == ModelOptions() else self.unfitted(saved)
        if saved and model:
            terminal.note(f"Fitting {model.name} anew on the data in {source}, which stays as it is.")
        data = saved.data if saved else reading.read(source)
        later = [reading.newer(file, data) for file in newer or ()]

        def fitted() -> "Model":
            made = model.fit(data) if model else saved
            assert made
            return reduce(type(made).updated, later, made)

        return Prepared(reduce(type(data).updated, later, data), fitted)

    def fitted(self, source: str | None, reading: DataOptions) -> "Model":
        return self.prepared(source, reading).fitted()


def _limit_threads(threads: int | None) -> int | None:
    # Polars and BLAS size their pools as they are imported, so this cannot wait for the command.
    if threads is not None:
        if not 1 <= threads <= MOST_THREADS:
            raise UsageError(f"--threads must be from 1 to {MOST_THREADS}, not {threads}.")
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    return threads


Threads = Annotated[
    int | None,
    option(
        WORK,
        "--threads N",
        "How many threads to use. By default, one per core.",
        callback=_limit_threads,
    ),
]


@dataclass(frozen=True)
class WorkOptions:
    """Where the work runs."""

    threads: Threads = None
    cluster: Annotated[
        str | None, option(WORK, "--cluster ADDRESS", "Spread the work over a Dask cluster.")
    ] = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside this, the library works as asked, with progress bars on a terminal."""
        from fuzzrec.compute import using

        progress = terminal.progress if sys.stderr.isatty() else None
        with stopping.promptly(), using(self.threads, self.cluster, progress):
            yield
