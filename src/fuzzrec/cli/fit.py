"""`fit` and `rollback`."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import typer

import fuzzrec
from fuzzrec.cli import terminal
from fuzzrec.cli.options import DATA, DataOptions, ModelOptions, Source, UsageError, WorkOptions, option
from fuzzrec.cli.output import OUTPUT, check_target
from fuzzrec.cli.serve import NO_STORE, default_store
from fuzzrec.errors import FuzzrecError, needs_extra


def fit(
    source: Source = None,
    *,
    output: Annotated[str, option(OUTPUT, "-o --output MODEL", "The model file to write.")],
    force: Annotated[
        bool, option(OUTPUT, "--force", "Replace the model even if the new data has shrunk or looks wrong.")
    ] = False,
    predictions: Annotated[
        bool | None,
        option(
            OUTPUT,
            "--predictions/--no-predictions",
            "On over 2 million events, whether to learn to predict ratings now, or at the first prediction. "
            "By default, as in the model that is replaced.",
        ),
    ] = None,
    store: Annotated[
        str | None,
        option(
            DATA,
            "--store PATH_OR_URL",
            "The service's feedback, to fold in. By default NAME.feedback.db, if it is beside the model; "
            f"{NO_STORE} leaves it out.",
        ),
    ] = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Fit a model and save it, with its data, in one file.

    Given a saved model, it fits again on that model's data and with its settings. A model that it
    replaces is kept for fuzzrec rollback.
    """
    if output == "-":
        raise UsageError("A model is saved to a file. Name one with -o, such as films.fuzzrec.")
    began = time.time()
    with work.applied():
        saved = reading.saved(source)
        if store is None:
            # Leaving out a served model's store would bring back the users that it has forgotten.
            models = [source, output] if source and saved else [output]
            beside = dict.fromkeys(default_store(Path(name).expanduser().absolute()) for name in models)
            stores = [str(path) for path in beside if path.is_file()]
        else:
            stores = [] if store == NO_STORE else [store]
        # A refit keeps all that the old file held, so it alone may replace its input.
        check_target(output, [*stores, *([] if saved else reading.inputs(source))])
        model = choice.unfitted(saved)
        target = Target(output, stores, began, saved if source == output else None)
        data = saved.data if saved else reading.read(source)
        data = target.renewed(data, source, named=store is not None, force=force)
        keep = target.check(data, force, needs_store=store is None and not stores)
        if predictions:
            _require_ratings(data)
        target.save(with_predictions(model.fit(data), predictions, saved or target.old), keep)


def rollback(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model file that fuzzrec fit has replaced.")
    ],
) -> None:
    """Put back the model that the last fit replaced. A running service switches to it.

    The two change places, so a second rollback undoes the first.
    """
    from fuzzrec.models.versions import previous, roll_back

    with WorkOptions().applied():
        restored, kept = roll_back(path := Path(os.path.expanduser(model)))  # noqa: PTH111
    terminal.note(f"Put back the earlier {restored.name} in {model} ({_sizes(restored.data)}).")
    terminal.note(*[f"The model that was there is now {previous(path)}."] * kept)


@dataclass(frozen=True)
class Target:
    """A model file to be written, with the stores of the service that serves it."""

    name: str
    stores: list[str]
    began: float
    """When the work began. It becomes the file's time, so that an export from meanwhile counts as newer."""
    loaded: "fuzzrec.Model | None" = None
    """The model that is in the file now, if it has been loaded already."""

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.name))  # noqa: PTH111

    def folded(
        self,
        data: "fuzzrec.Dataset",
        source: str | None,
        named: bool = True,
        served: "fuzzrec.Dataset | None" = None,
    ) -> "fuzzrec.Dataset":
        """The data that was read from `source`, with the stores' feedback. `served` is for `fold_in`."""
        from fuzzrec.io.writing import written

        for place in self.stores:
            data = _folded(data, place, named, written(source), served)
        return data

    def renewed(
        self,
        data: "fuzzrec.Dataset",
        source: str | None,
        named: bool = True,
        served: "fuzzrec.Dataset | None" = None,
        force: bool = False,
    ) -> "fuzzrec.Dataset":
        """As `folded`, and with any column for filters that the service has and the new catalog lacks."""
        given = data.catalog.table.columns
        try:
            data = self.folded(data, source, named, served)
        except FuzzrecError:
            # A store takes a badly cut export for another data set, but the export is what needs mending.
            self.check(data, force)
            raise
        if not (self.stores and self.old):
            return data
        old = self.old.data.catalog
        if lost := [each for each in old.attributes if each.weight == 0 and each.name not in given]:
            names = ", ".join(repr(each.name) for each in lost)
            terminal.note(f"The new data has no {names}, so the items keep what they had there.")
        return replace(data, catalog=data.catalog.filled_from(old, lost))

    @cached_property
    def old(self) -> "fuzzrec.Model | None":
        from fuzzrec.models.versions import in_place

        return self.loaded or in_place(self.path)

    def check(self, data: "fuzzrec.Dataset", force: bool = False, needs_store: bool = False) -> bool:
        """Refuse data that should not replace the model's. Returns whether there is a model to keep."""
        from fuzzrec.evaluation.guard import objections
        from fuzzrec.models.versions import previous

        if (old := self.old) is None:
            return False
        check_target(str(previous(self.path)), self.stores)
        if needs_store and not force and old.data.folded.keys() - data.folded.keys():
            raise FuzzrecError(
                f"{self.name} stays as it is, because it includes a service's store, without which forgotten "
                f"users would come back. Name it with --store, or do without by --store {NO_STORE}."
            )
        if not force and (found := objections(old.data, data)):
            # What users had erased is no loss. Folding takes time, so it waits until it could matter.
            with suppress(FuzzrecError):
                found = objections(self.folded(old.data, self.name), data) if self.stores else found
            if found:
                raise FuzzrecError(
                    f"{self.name} stays as it is, because {'; and '.join(found)}. "
                    "If the new data is right, give fuzzrec fit --force."
                )
        return True

    def save(self, model: "fuzzrec.Model", keep: bool, confirm: Callable[[], None] = lambda: None) -> None:
        """`confirm` is the last chance to raise an error, once the slow work is done."""
        from fuzzrec.models.versions import previous, replacing

        with replacing(self.path, keep) as draft:
            try:
                model.save(draft)
            except FuzzrecError as error:
                raise FuzzrecError(error.for_command.replace(str(draft), self.name)) from error
            with suppress(OSError):
                os.utime(draft, (self.began, self.began))
            confirm()
        terminal.note(f"Saved {model.name} to {self.name} ({_sizes(model.data)}).")
        terminal.note(*[f"The model before it is kept as {previous(self.path)}."] * keep)


def with_predictions(
    model: "fuzzrec.Model", wanted: bool | None, old: "fuzzrec.Model | None"
) -> "fuzzrec.Model":
    """The model, having learned to predict ratings if that is `wanted`, or else if the old one had."""
    from fuzzrec.models.hybrid import Hybrid, deferred_blend

    had = isinstance(old, Hybrid) and not old.data.implicit and not deferred_blend(old)
    if (learn := deferred_blend(model)) and (had if wanted is None else wanted):
        try:
            _require_ratings(model.data)
            learn()
        except FuzzrecError as error:
            if wanted:
                raise
            # Data that has outgrown the memory must not stop the lists from being renewed.
            terminal.note(f"Unlike the old model, this one is saved without predictions. {error.for_command}")
    return model


def _require_ratings(data: "fuzzrec.Dataset") -> None:
    from fuzzrec.rating.predictor import require_memory_to_predict

    if data.implicit:
        raise UsageError(
            "This data is implicit feedback, with no ratings to predict. Leave out --predictions."
        )
    require_memory_to_predict(data, "Give --predictions with more --memory.")


def _sizes(data: "fuzzrec.Dataset") -> str:
    return f"ratings: {len(data):,}, users: {len(data.users):,}, items: {len(data.items):,}"


def _folded(
    data: "fuzzrec.Dataset", store: str, named: bool, written: float, served: "fuzzrec.Dataset | None"
) -> "fuzzrec.Dataset":
    """The data with a store's feedback. If the user did not name the store, they are told of it."""
    try:
        with needs_extra("serve"):
            from fuzzrec.service.folding import fold_in
        data = fold_in(data, store, written, served)
    except FuzzrecError as error:
        if named:
            raise
        advice = f"The feedback beside the model counts unless you add --store {NO_STORE}."
        raise FuzzrecError(f"{advice} {error}") from error
    if not named:
        terminal.note(f"Folded in the feedback in {store}.")
    return data
