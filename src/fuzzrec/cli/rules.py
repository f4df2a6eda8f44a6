"""The command that shows a model's fuzzy rules, in words or as a drawing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fuzzrec.cli import terminal
from fuzzrec.cli.asking import Goal, ModelSource
from fuzzrec.cli.options import Source, UsageError, option
from fuzzrec.cli.output import OUTPUT, Format, OutputOptions, check_target
from fuzzrec.errors import FuzzrecError

if TYPE_CHECKING:
    from fuzzrec.fuzzy.rules import RuleBase

DRAWN = (".svg", ".png", ".pdf", ".html")
SHOWN = 10
"""How many rules of each goal a table for people shows, unless -n says."""


def rules(
    source: Source = None,
    *,
    goal: Annotated[
        Goal, option(None, "--goal GOAL", "Only next, overall, again or cart.", case_sensitive=False)
    ] = None,
    n: Annotated[
        int | None, option(None, "-n N", f"Rules per goal. By default {SHOWN} in a table, else all.", min=1)
    ] = None,
    format: Format = None,
    output: Annotated[
        str | None,
        option(OUTPUT, "-o --output FILE", "A drawing (.svg, .png or .pdf), a page (.html), or a table."),
    ] = None,
    origin: ModelSource,
) -> None:
    """Print the model's fuzzy rules in words, or draw their sets and effects."""
    from fuzzrec.evaluation.charts import require_plots
    from fuzzrec.explain.rules import table
    from fuzzrec.io.writing import FORMATS, format_of
    from fuzzrec.models.base import rule_bases

    out, suffix = OutputOptions(format, output), Path(output or "").suffix.lower()
    drawn = output if suffix in DRAWN else None
    if drawn:
        if format or n:
            raise UsageError(f"{drawn} shows every rule as a drawing, so leave out -n and --format.")
        require_plots()
        check_target(drawn, origin.reading.inputs(source))
    else:
        if out.path and not format:
            try:
                format_of(out.path)
            except FuzzrecError:
                endings = f"{', '.join(DRAWN)} for a drawing, or in .{', .'.join(FORMATS)} for a table"
                raise UsageError(f"-o takes a file whose name ends in {endings}.") from None
        out.check(origin.reading.inputs(source))
    with origin.work.applied():
        _, fit = origin.opened(source)
        goals = rule_bases(fit(), goal)
    if drawn:
        return _draw(goals, drawn, suffix)
    told = table(goals)
    most = n or (SHOWN if out.for_people else len(told))
    shown = told.group_by("goal", maintain_order=True).head(min(most, len(told)))
    # A sentence already ends in its effect.
    out.write(shown.drop("effect") if out.for_people else shown)
    if not n and len(shown) < len(told):
        terminal.note(f"These are the largest {len(shown)} of {len(told)} rules. -n shows more.")
    return None


def _draw(goals: dict[str, "RuleBase"], path: str, suffix: str) -> None:
    from fuzzrec.evaluation.rule_plots import drawing, page
    from fuzzrec.io.writing import atomic

    with atomic(path) as temporary:
        temporary.write_bytes(page(goals).encode() if suffix == ".html" else drawing(goals, suffix[1:]))
