"""`serve`."""

import os
import re
from pathlib import Path
from typing import Annotated

from fuzzrec.cli import terminal
from fuzzrec.cli.options import DataOptions, ModelOptions, Source, UsageError, WorkOptions, option
from fuzzrec.errors import needs_extra

SERVICE = "Service"
NO_STORE = "none"


def default_store(model: Path) -> Path:
    return model.parent / f"{model.stem}.feedback.db"


def serve(
    source: Source = None,
    *,
    host: Annotated[
        str, option(SERVICE, "--host ADDRESS", "Any but a loopback address needs a key in FUZZREC_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, option(SERVICE, "--port N", "0 takes a free one.", min=0, max=65535)] = 8000,
    store: Annotated[
        str | None,
        option(
            SERVICE,
            "--store PATH_OR_URL",
            "Where feedback is kept: a SQLite file or a PostgreSQL URL. By default NAME.feedback.db, "
            "beside a saved model or else in the current folder.",
        ),
    ] = None,
    workers: Annotated[int, option(SERVICE, "--workers N", "Processes that answer.", min=1, max=256)] = 1,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Serve a model over HTTP, with a page to explore it. New ratings count at once.

    A saved model is replaced, with no pause, whenever its file is.
    """
    from fuzzrec.io.model_file import is_model_file

    with needs_extra("serve"):
        from fuzzrec.service import server

    port = server.check_address(host, port)
    path = Path(os.path.expanduser(source or "sample"))  # noqa: PTH111
    saved = source is not None and is_model_file(path)
    if saved and choice != ModelOptions():
        raise UsageError(
            f"{source} is served as it is saved, so that a refit can replace it. "
            "Give --model and --set to fuzzrec fit instead."
        )
    if store == NO_STORE:
        raise UsageError("The service needs a store for its feedback. Give --store a file or a URL.")
    if store is None:
        # A database's URL may hold a password, which must not end up in a file's name.
        name = "database" if re.match(r"\w[\w+]+://", source or "") else path.absolute().name
        store = str(default_store(path if saved else Path(name)))
    # The service loads a saved model itself, so that it knows which version of the file it has.
    as_saved = saved and not reading.keywords
    with work.applied():
        model = path if as_saved else choice.unfitted().fit(reading.read(source))
    server.serve(model, store, host, port, workers, terminal.note)
