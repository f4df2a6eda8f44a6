"""`fit`."""

from pathlib import Path
from typing import Annotated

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

    Given a saved model, it fits again on that model's data and with its settings.
    """
    if output == "-":
        raise UsageError("A model is saved to a file. Name one with -o, such as films.fuzzrec.")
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
        data = saved.data if saved else reading.read(source)
        for place in stores:
            data = _folded(data, place, named=store is not None)
        model.fit(data).save(output)
    sizes = f"ratings: {len(data):,}, users: {len(data.users):,}, items: {len(data.items):,}"
    terminal.note(f"Saved {model.name} to {output} ({sizes}).")


def _folded(data: "fuzzrec.Dataset", store: str, named: bool) -> "fuzzrec.Dataset":
    """The data with a store's feedback. If the user did not name the store, they are told of it."""
    try:
        with needs_extra("serve"):
            from fuzzrec.service.folding import fold_in
        data = fold_in(data, store)
    except FuzzrecError as error:
        if named:
            raise
        advice = f"The feedback beside the model counts unless you add --store {NO_STORE}."
        raise FuzzrecError(f"{advice} {error}") from error
    if not named:
        terminal.note(f"Folded in the feedback in {store}.")
    return data
