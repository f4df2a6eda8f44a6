"""`serve`."""

import os
import re
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from fuzzrec.cli import terminal
from fuzzrec.cli.options import DataOptions, ModelOptions, Source, Text, UsageError, WorkOptions, option
from fuzzrec.errors import needs_extra

SERVICE = "Service"
NO_STORE = "none"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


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
    every: Annotated[
        Text,
        option(SERVICE, "--refit-every TIME", "Refit in the background if anything is new: 30m, 1h, 1d."),
    ] = None,
    export: Annotated[
        Text,
        option(
            SERVICE,
            "--refit-from EXPORT",
            "For a saved model, the export to read again when it changes. Data options apply to it.",
        ),
    ] = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Serve a model over HTTP, with a page to explore it. New ratings count at once.

    A saved model is replaced, with no pause, whenever its file is.
    """
    from fuzzrec import compute
    from fuzzrec.io.model_file import is_model_file
    from fuzzrec.io.writing import written

    with needs_extra("serve"):
        from fuzzrec.service import server
        from fuzzrec.service.refit import Schedule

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
        store = str(default_store(path if saved else Path(re.sub(r"[*?]", "all", name))))
    if export is not None and not (saved and every):
        raise UsageError("--refit-from needs a saved model as SOURCE, and --refit-every.")
    if export is not None and (export == "-" or not written(export) or is_model_file(export)):
        raise UsageError(f"--refit-from takes an export that is there to be read again, not {export!r}.")
    # The service loads a saved model itself, so that it knows which version of the file it has.
    as_saved, schedule = saved and (export is not None or not reading.keywords), None
    with work.applied():
        if every is not None:
            export = export if saved or source == "-" else source
            share = replace(work, threads=max(compute.thread_count() // 4, 1))
            job = {"export": export, "reading": reading.keywords if export else {}, "work": asdict(share)}
            schedule = Schedule(_seconds(every), job, time.time())
        model = path if as_saved else choice.unfitted().fit(reading.read(source))
    with compute.using(memory=work.memory):
        server.serve(model, store, host, port, workers, terminal.note, schedule)


def _seconds(text: str) -> float:
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", text.strip().lower())
    if not parts or (seconds := float(parts[1]) * _SECONDS[parts[2]]) < 1:
        raise UsageError(
            f"--refit-every takes a time of at least a second, such as 30m, 1h or 1d, not {text!r}."
        )
    return seconds
