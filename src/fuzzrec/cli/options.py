"""The options that say which data, which model, and where the work runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import fuzzrec
from fuzzrec.cli import stopping, terminal
from fuzzrec.errors import FuzzrecError, by_key

DATA, MODEL, WORK = "Data", "Model", "Work"
MOST_THREADS = 1024
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

Text = str | None
Texts = list[str] | None
"""An option that may be repeated."""


class UsageError(FuzzrecError):
    """The options do not go together."""


def option(panel: str | None, usage: str, help: str, **more: Any) -> Any:
    """An option from its usage, such as "-o --output FILE", under a heading of the help."""
    names = [word for word in usage.split() if word.startswith("-")]
    value = next((word for word in usage.split() if word not in names), "")
    return typer.Option(*names, metavar=value, help=help, rich_help_panel=panel, **more)


Source = Annotated[
    Text,
    typer.Argument(
        metavar="SOURCE",
        help="A saved model, a ratings file (- for standard input), a folder or quoted pattern of them, "
        "a MovieLens zip, folder or name (ml-100k), or a database. Left out, the bundled sample.",
    ),
]


@dataclass(frozen=True)
class StudyDataOptions:
    """The keywords of `fuzzrec.read`, which parses them, but for --users. In a study that is a number."""

    items: Annotated[Text, option(DATA, "--items FILE", "The catalog: a row per item.")] = None
    tags: Annotated[Text, option(DATA, "--tags FILE", "A table of item, value and perhaps weight.")] = None
    scale: Annotated[Text, option(DATA, "--scale MIN:MAX", "The lowest and highest rating.")] = None
    attributes: Annotated[
        Texts,
        option(
            DATA,
            "--attribute COLUMN",
            "A catalog column, as COLUMN[:KIND[:WEIGHT]]. Kinds: ranked, set, graded, number, text, vector.",
        ),
    ] = None
    columns: Annotated[
        Texts, option(DATA, "--column ROLE=NAME", "Which column is which, such as rating=Stars.")
    ] = None
    events: Annotated[
        Texts, option(DATA, "--event KIND=WEIGHT", "The weight of a kind of event, such as buy=10.")
    ] = None
    unrated: Annotated[
        Text, option(DATA, "--unrated RATING", "The rating that means seen but not rated.")
    ] = None
    dates: Annotated[Text, option(DATA, "--dates ORDER", "day-first or month-first.")] = None
    encoding: Annotated[Text, option(DATA, "--encoding NAME", "Of text files, if not UTF-8.")] = None
    query: Annotated[Text, option(DATA, "--query SQL", "Selects the ratings from a database.")] = None
    layout: Annotated[
        Text,
        option(
            DATA,
            "--layout NAME",
            "rows (the default), users-by-items, items-by-users, user-lists, item-blocks or one-user.",
        ),
    ] = None
    damaged: Annotated[
        Text, option(DATA, "--damaged ACTION", "At a damaged row: stop (the default) or skip.")
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that were given."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def inputs(self, source: str | None) -> list[str | None]:
        """What no output may replace."""
        return [source, self.items, self.tags, self.keywords.get("users")]

    @property
    def of_any_table(self) -> dict[str, Any]:
        """The keywords that also apply to a file of pairs or of items."""
        return {"columns": self.columns, "encoding": self.encoding}

    def saved(self, source: Text, other_tables: bool = False, quiet: bool = False) -> "fuzzrec.Model | None":
        """The model in `source`, if it is a model file.

        Its data was read long ago, so an option is refused unless it serves the command's other tables.
        """
        from fuzzrec.data.origin import lasting
        from fuzzrec.io.model_file import is_model_file

        if source is None or not is_model_file(path := os.path.expanduser(source)):  # noqa: PTH111
            return None
        for name in self.keywords:
            if not (other_tables and name in (*self.of_any_table, "layout")):
                flag = name if name in ("items", "tags", "users", "dates") else name.removesuffix("s")
                raise UsageError(
                    f"--{flag} cannot apply to {source}, a saved model that holds its own data. "
                    "Leave it out, or give the ratings instead."
                )
        model = fuzzrec.load(path)
        terminal.note(*(() if quiet else lasting(model.data.notes)))
        return model

    def read(self, source: str | None, *, quiet: bool = False) -> "fuzzrec.Dataset":
        """The data in `source`, a model file's included. Its notes go to standard error."""
        if model := self.saved(source, quiet=quiet):
            return model.data
        data = fuzzrec.read(source, **self.keywords)
        terminal.note(*(() if quiet else data.notes))
        return data


@dataclass(frozen=True)
class DataOptions(StudyDataOptions):
    """All the keywords of `fuzzrec.read`."""

    users: Annotated[Text, option(DATA, "--users FILE", "A row per user, with traits such as age.")] = None


SettingTexts = Annotated[Texts, option(MODEL, "--set KEY=VALUE", "A setting of the model, such as k=40.")]


def settings(texts: Texts, flag: str = "--set", form: str = "VALUE, such as k=40") -> dict[str, str]:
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
        Text,
        option(
            MODEL,
            "--model NAME",
            "hybrid (the default), content, user-neighbors, item-neighbors, popular, trending, frequent, "
            "or a paper's preset such as ftm or fprs.",
        ),
    ] = None
    setting_texts: SettingTexts = None

    def unfitted(self, saved: "fuzzrec.Model | None" = None) -> "fuzzrec.Model":
        """The model asked for. Without `--model`, it starts from the settings of a saved one."""
        changes = settings(self.setting_texts)
        if self.model_name is not None:
            return fuzzrec.model(self.model_name, **changes)
        return fuzzrec.model(saved.name, **saved.settings | changes) if saved else fuzzrec.model(**changes)


def limit_threads(threads: int | None) -> int | None:
    # Polars and BLAS size their pools as they are imported, so this cannot wait for the command.
    if threads is not None:
        if not 1 <= threads <= MOST_THREADS:
            raise UsageError(f"--threads must be from 1 to {MOST_THREADS}, not {threads}.")
        os.environ.update(dict.fromkeys(_BLAS_THREADS, str(threads)), POLARS_MAX_THREADS=str(threads))
    return threads


Threads = Annotated[
    int | None,
    option(WORK, "--threads N", "How many threads to use. By default, one per core.", callback=limit_threads),
]


@dataclass(frozen=True)
class WorkOptions:
    """Where the work runs."""

    threads: Threads = None
    cluster: Annotated[Text, option(WORK, "--cluster ADDRESS", "Spread the work over a Dask cluster.")] = None
    memory: Annotated[
        Text,
        option(
            WORK,
            "--memory SIZE",
            "How much to plan for, such as 8GB. Larger data is worked through from disk. By default 4GB, or "
            "half of what is free.",
        ),
    ] = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside this, the library works as asked, with progress bars on a terminal."""
        progress = terminal.progress if sys.stderr.isatty() else None
        with stopping.promptly(), fuzzrec.using(self.threads, self.cluster, progress, memory=self.memory):
            yield
