"""The commands that ask a model: `recommend`, `similar`, `explain` and `predict`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fuzzrec.cli import terminal
from fuzzrec.cli.asking import PERSON, ListFlags, PersonOptions
from fuzzrec.cli.options import DataOptions, ModelOptions, Newer, Source, UsageError, WorkOptions, option
from fuzzrec.cli.output import OUTPUT, OutputOptions

if TYPE_CHECKING:
    import polars as pl

    from fuzzrec.explain.explanation import Explanation


def recommend(
    source: Source = None,
    *,
    everyone: Annotated[bool, option(PERSON, "--all", "Every user in the data.")] = False,
    person: PersonOptions,
    listing: ListFlags,
    out: OutputOptions,
    newer: Newer = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """List the best items for a user, a visitor or everyone.

    For example: fuzzrec recommend --like Alien --like "Toy Story=2"
    """
    if everyone and person:
        raise UsageError("--all cannot go with --user, --like, --dislike, --prefer or --avoid.")
    if not everyone and not person:
        raise UsageError("Say for whom: --user ID, --like ITEM, --prefer CONDITION or --all.")
    with work.applied():
        out.check([*reading.inputs(source), *(newer or ()), *listing.files])
        data, fitted = choice.prepared(source, reading, newer, other_tables=bool(listing.files))
        asked = listing.keywords(data, reading, out.for_people)
        if everyone:
            out.write(fitted().recommend_batches(**asked))
        else:
            asked |= person.keywords(data)
            out.write(_noting_empty(fitted().recommend(**asked)))


def similar(
    source: Source = None,
    *,
    basket: Annotated[list[str], option(None, "--item ITEM", "An id or title. Repeat it for a basket.")],
    listing: ListFlags,
    out: OutputOptions,
    newer: Newer = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """List the items most similar to one item, or to several."""
    from fuzzrec.cli import items

    with work.applied():
        out.check([*reading.inputs(source), *(newer or ()), *listing.files])
        data, fitted = choice.prepared(source, reading, newer, other_tables=bool(listing.files))
        ids = [items.item(data, text) for text in basket]
        asked = listing.keywords(data, reading, out.for_people)
        out.write(_noting_empty(fitted().similar(ids, **asked)))


def explain(
    source: Source = None,
    *,
    item: Annotated[str, option(None, "--item ITEM", "An id or title.")],
    person: PersonOptions,
    out: OutputOptions,
    newer: Newer = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Say why an item has its score for a user or a visitor.

    It prints prose. As CSV or JSON it gives every part of the score.
    """
    if not person:
        raise UsageError("Say for whom: --user ID, --like ITEM or --prefer CONDITION.")
    from fuzzrec.cli import items

    with work.applied():
        out.check([*reading.inputs(source), *(newer or ())])
        data, fitted = choice.prepared(source, reading, newer)
        target, asked = items.item(data, item), person.keywords(data)
        explanation = fitted().explain(item=target, **asked)
        if out.for_people:
            out.prose(str(explanation))
        else:
            out.write(_parts(explanation))


def predict(
    source: Source,
    pairs: Annotated[
        str, typer.Argument(metavar="PAIRS", help="A table with a user and an item in each row.")
    ],
    *,
    parts: Annotated[bool, option(OUTPUT, "--parts", "Add the amounts that each prediction sums.")] = False,
    out: OutputOptions,
    newer: Newer = None,
    choice: ModelOptions,
    reading: DataOptions,
    work: WorkOptions,
) -> None:
    """Predict the rating of each pair of a user and an item."""
    from fuzzrec.io.reading import read_pairs

    with work.applied():
        out.check([*reading.inputs(source), *(newer or ()), pairs])
        table = read_pairs(pairs, **reading.of_any_table)
        model = choice.prepared(source, reading, newer, other_tables=True).fitted()
        predicted = model.predict(table, parts=parts)
        out.write(predicted)
    total, fallbacks = len(predicted), (predicted["source"] != model.name).sum()
    terminal.note(f"Fallbacks: {fallbacks:,} of {total:,} predictions ({fallbacks / max(total, 1):.1%}).")


def _noting_empty(table: "pl.DataFrame") -> "pl.DataFrame":
    if table.is_empty():
        terminal.note("No item is left to list. Loosen the filters, or add --allow-seen.")
    return table


def _parts(explanation: "Explanation") -> "pl.DataFrame":
    import polars as pl

    rows = [
        vars(part)
        | {"shared": "; ".join(f"{name}={'|'.join(values)}" for name, values in part.shared.items()) or None}
        for part in explanation.parts
    ]
    text, number = pl.String, pl.Float64
    item = pl.Series([explanation.item]).dtype
    return pl.DataFrame(
        rows,
        {
            "kind": text,
            "contribution": number,
            "text": text,
            "item": item,
            "title": text,
            "rating": number,
            "shared": text,
        },
    )
