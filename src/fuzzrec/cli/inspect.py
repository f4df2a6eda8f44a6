"""`inspect`."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

from fuzzrec.cli.options import DataOptions, Source, Text, UsageError, WorkOptions, option
from fuzzrec.cli.output import OUTPUT, OutputOptions, format_option


def inspect(
    source: Source = None,
    *,
    format: Annotated[Literal["table", "json"] | None, format_option("table (the default) or json.")] = None,
    output: Annotated[Text, option(OUTPUT, "-o --output FILE", "Write to this file: .json or .txt.")] = None,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Show what was understood about the data, and a saved model's settings."""
    from fuzzrec.text import printable

    if format is None and output not in (None, "-"):
        if not str(output).lower().endswith((".json", ".txt")):
            raise UsageError(f"A summary is JSON or text, so end {output} in .json or .txt.")
        format = "json" if str(output).lower().endswith(".json") else "table"
    out = OutputOptions(format, output)
    out.check(reading.inputs(source))
    with work.applied():
        model = reading.saved(source, quiet=True)
        summary = (model.data if model else reading.read(source, quiet=True)).summary()
    about, lines = {}, [str(summary)]
    if model:
        settings = model.settings | (own := model.chosen)
        about = {"model": model.name, "settings": settings, "chosen": list(own)}
        width = max(map(len, settings), default=0)
        lines += ["", printable(f"Model: {model.name}")]
        lines += [printable(f"  {k:{width}}  {v}{' (chosen)' * (k in own)}") for k, v in settings.items()]
    if out.for_people:
        out.prose("\n".join(lines))
    else:
        out.print([json.dumps(summary.to_dict() | about, indent=2, default=asdict)])
