"""`evaluate`, `tune` and `reproduce`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import fuzzrec
from fuzzrec.cli import options, terminal
from fuzzrec.cli.asking import RuleFlags
from fuzzrec.cli.options import MODEL, DataOptions, Source, Text, Texts, UsageError, WorkOptions, option
from fuzzrec.cli.output import OUTPUT, OutputOptions, format_option
from fuzzrec.errors import unknown

if TYPE_CHECKING:
    from fuzzrec.evaluation.report import Report
    from fuzzrec.evaluation.splits import Folds

TEST, OTHERS = "Test", "Other programs"

ModelTexts = Annotated[
    Texts,
    option(MODEL, "--model NAME", 'A model, perhaps with settings of its own: "fprs k=20". Repeat for more.'),
]
Seed = Annotated[int, option(TEST, "--seed N", "The same seed gives the same run.")]


@dataclass(frozen=True)
class TestOptions:
    """What is held out, and what counts as a hit."""

    split: Annotated[
        Text,
        option(
            TEST,
            "--split NAME[:SIZE]",
            "random:0.2, k-fold:5, latest:0.2 (or a count), time:0.2 (or a date), given:5, new-items:0.2 "
            "or baskets:0.2. By default time:0.2 with a clock, latest:1 with only steps, else random:0.2.",
        ),
    ] = None
    test: Annotated[
        str | None, option(TEST, "--test FILE", "Your own test ratings; SOURCE is for training.")
    ] = None
    seed: Seed = 0
    n: Annotated[int, option(TEST, "-n N", "The length of the lists.")] = 10
    relevant: Annotated[
        float | None,
        option(TEST, "--relevant RATING", "The lowest rating of a hit. By default, 3/4 up the scale."),
    ] = None

    def folds(self, source: str | None, reading: DataOptions, saved: "fuzzrec.Model | None") -> "Folds":
        from fuzzrec.evaluation.splits import given_by_user, split
        from fuzzrec.io.reading import read_split

        if self.test is None:
            return split(saved.data if saved else reading.read(source), self.split, seed=self.seed)
        if source is None or saved or self.split not in (None, "random"):
            raise UsageError("--test needs a file of training ratings as SOURCE, and no --split.")
        data, trained = read_split(source, self.test, **reading.keywords)
        terminal.note(*data.notes)
        return given_by_user(data, trained, self.seed)


@dataclass(frozen=True)
class ReportOptions:
    """What is printed, and where the report goes."""

    format: Annotated[
        Literal["table", "csv", "tsv", "json", "jsonl"], format_option("table, csv, tsv, json or jsonl.")
    ] = "table"
    folder: Annotated[
        Text, option(OUTPUT, "-o --output FOLDER", "Write report.html, with its tables and plots, here.")
    ] = None

    def check(self, inputs: list[str | None]) -> None:
        if self.folder is not None:
            from fuzzrec.evaluation.report import check_folder

            check_folder(self.folder, inputs)

    def show(self, report: "Report", inputs: list[str | None]) -> None:
        # The folder comes first, since a reader such as `head` may close the pipe.
        page = None if self.folder is None else report.save(self.folder, inputs)
        if self.format == "table":
            OutputOptions().print([report.text(notes=False)])
        else:
            OutputOptions(self.format).write(report.results)
        if page:
            terminal.note(f"Wrote {page}.")


def evaluate(
    source: Source = None,
    *,
    models: ModelTexts = None,
    setting_texts: options.SettingTexts = None,
    held: TestOptions,
    only: Annotated[
        Literal["lists", "ratings", "carts"] | None,
        option(
            TEST,
            "--only TASK",
            "lists, ratings, or carts (the rest of a basket, from 3 of its items).",
        ),
    ] = None,
    save_folds: Annotated[
        Text, option(OTHERS, "--save-folds FOLDER", "Write train-1.csv, test-1.csv and so on here.")
    ] = None,
    predictions: Annotated[
        Texts, option(OTHERS, "--predictions [LABEL=]FILE", "Score a table of user, item, prediction.")
    ] = None,
    lists: Annotated[
        Texts,
        option(
            OTHERS, "--lists [LABEL=]FILE", "Score a table of user, item, rank. {fold} stands for 1, 2, ..."
        ),
    ] = None,
    per_user: Annotated[Text, option(OUTPUT, "--per-user FILE", "Write each user's figures here.")] = None,
    rules: RuleFlags,
    out: ReportOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Compare models on the same held-out ratings, and say which differences are real.

    Without --model: a saved model's own settings, or else one model of each kind.
    With --cap, --boost or --pin, each model is judged with those rules and without.
    """
    predicted, listed = _tables(predictions), _tables(lists)
    with work.applied():
        saved = reading.saved(source)
        chosen = _models(models, setting_texts, saved)
        folds = held.folds(source, reading, saved)
        tables = [*predicted.values(), *listed.values()]
        inputs = [*reading.inputs(source), held.test]
        inputs += [table.replace("{fold}", str(fold + 1)) for table in tables for fold in range(len(folds))]
        out.check(inputs)
        each_user = OutputOptions(output=per_user)
        if per_user == "-":
            raise UsageError("--per-user takes a file, such as users.csv.")
        each_user.check(inputs)
        if save_folds is not None:
            folds.save(save_folds, inputs)
        asked: dict[str, Any] = {"n": held.n, "relevant": held.relevant, "only": only}
        asked |= rules.keywords(folds.data)
        report = fuzzrec.evaluate(folds, chosen, predictions=predicted, lists=listed, **asked)
    if per_user is not None:
        each_user.write(report.per_user)
    out.show(report, inputs)


def tune(
    source: Source = None,
    *,
    choice: options.ModelOptions,
    tries: Annotated[
        Texts,
        option(
            MODEL,
            "--try KEY=A,B",
            "Values to try, such as k=10,40 or partition=learned. By default, the model's main settings.",
        ),
    ] = None,
    metric: Annotated[
        str, option(TEST, "--metric NAME", "What to improve: ndcg, recall, rmse, mae, ...")
    ] = "ndcg",
    trials: Annotated[int, option(TEST, "--trials N", "The most settings to try.")] = 50,
    held: TestOptions,
    out: ReportOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Search a model's settings on validation data, test the winner, and print the command that fits it."""
    # A value that itself holds commas, such as a table, is parted from the next by a semicolon.
    grid = {
        key: [part.strip() for part in values.split(";" if ";" in values else ",") if part.strip()]
        for key, values in options.settings(tries, "--try", "A,B, such as k=10,40").items()
    }
    inputs = [*reading.inputs(source), held.test]
    out.check(inputs)
    with work.applied():
        saved, words = reading.saved(source), _as_typed(source, reading)
        model = choice.unfitted(saved)
        folds, fixed = held.folds(source, reading, saved), options.settings(choice.setting_texts)
        search: dict[str, Any] = {"metric": metric, "trials": trials, "n": held.n, "relevant": held.relevant}
        report = fuzzrec.tune(folds, model, grid or None, **search, fixed=fixed, source=words)
    out.show(report, inputs)
    if out.format != "table" and report.command:
        terminal.note(report.command)


def reproduce(
    study: Annotated[
        Literal["content", "collaborative"],
        typer.Argument(metavar="STUDY", help="content or collaborative.", case_sensitive=False),
    ],
    source: Source = None,
    *,
    models: ModelTexts = None,
    users: Annotated[
        int | None, option(TEST, "--users N", "How many users to sample, if not the papers' 100 and 500.")
    ] = None,
    measures: Annotated[
        bool, option(TEST, "--measures", "Also test the fuzzy weight with every measure, and other weights.")
    ] = False,
    seed: Seed = 0,
    out: ReportOptions,
    reading: options.StudyDataOptions,
    work: WorkOptions,
) -> None:
    """Run a paper's study, and say which of its claims hold.

    The content study is from Zenebe and Norcio (2009), on ml-100k with ranked genres. The collaborative
    one is from Al-Shamri and Al-Ashwal (2014), on ml-1m. --model adds one of yours to the paper's.
    """
    out.check(inputs := reading.inputs(source))
    with work.applied():
        own, data = _models(models, None, None) or (), reading.read(source)
        report = fuzzrec.reproduce(study, data, own, seed=seed, users=users, measures=measures)
    terminal.note(*(note for note in report.record["notes"] if note not in data.notes))
    out.show(report, inputs)


def _models(texts: Texts, sets: Texts, saved: "fuzzrec.Model | None") -> "list[fuzzrec.Model] | None":
    """`--set` applies to each model that has the setting, unless the model names its own."""
    from fuzzrec.evaluation.systems import unfitted
    from fuzzrec.models.copies import changed

    shared = options.settings(sets)
    if not texts:
        return [options.ModelOptions(None, sets).unfitted(saved)] if saved or shared else None
    names = [name for text in texts for name in ([text] if "=" in text else text.split(","))]
    models = [unfitted(name) for name in names]
    known = {key for model in models for key in model.settings}
    for key in shared.keys() - known:
        raise unknown("setting", key, sorted(known))
    for at, (name, model) in enumerate(zip(names, models, strict=True)):
        applying = {key: value for key, value in shared.items() if key in model.settings}
        models[at] = changed(model, **applying | options.settings(name.split()[1:]))
    return models


def _tables(texts: list[str] | None) -> dict[str, str]:
    tables: dict[str, str] = {}
    for text in texts or ():
        label, equals, path = text.partition("=")
        if not equals or Path(text).is_file():
            label, path = Path(text).stem.replace("{fold}", "").strip("-_") or text, text
        if label in tables:
            raise UsageError(f"Two tables are called {label!r}. Name each as LABEL=FILE.")
        tables[label] = path
    return tables


def _as_typed(source: str | None, reading: DataOptions) -> list[str]:
    """The words that name the same data to another command. A database's address may hold a password."""
    words = [] if source is None else ["DATABASE_URL" if "://" in source else source]
    for name, value in reading.keywords.items():
        many = isinstance(value, list)
        flag = f"--{name.removesuffix('s') if many else name}"
        words += [word for each in (value if many else [value]) for word in (flag, each)]
    return words
