"""`fit` and `inspect`."""

from pathlib import Path
from typing import Annotated

from fuzzrec.cli import terminal
from fuzzrec.cli.options import DATA, DataOptions, ModelOptions, Source, UsageError, WorkOptions, option
from fuzzrec.cli.output import OUTPUT, check_target
from fuzzrec.cli.serve import default_store
from fuzzrec.errors import needs_extra


def fit(
    source: Source = None,
    *,
    output: Annotated[str, option(OUTPUT, "-o --output MODEL", "The model file to write.")],
    store: Annotated[
        str | None, option(DATA, "--store PATH_OR_URL", "Fold in the feedback that the service has stored.")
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
        # A refit keeps all that the old file held, so it alone may replace its input.
        check_target(output, [store, *([] if saved else reading.inputs(source))])
        model = choice.unfitted(saved)
        data = saved.data if saved else reading.read(source)
        if store is not None:
            with needs_extra("serve"):
                from fuzzrec.service.store import fold_in
            data = fold_in(data, store)
        elif (unused := default_store(Path(output))).is_file():
            terminal.note(f"The feedback in {unused} is not folded in. To use it, add --store {unused}.")
        model.fit(data).save(output)
    users, items = data.shape
    terminal.note(
        f"Saved {model.name} to {output} (ratings: {len(data):,}, users: {users:,}, items: {items:,})."
    )
