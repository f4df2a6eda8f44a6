"""The commands that ask a model: `recommend`, `similar`, `explain` and `predict`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fuzzrec.cli import terminal
from fuzzrec.cli.asking import LIST, PERSON, AnswerOptions, ListFlags, PersonOptions
from fuzzrec.cli.options import Source, Texts, UsageError, option
from fuzzrec.cli.output import OUTPUT

if TYPE_CHECKING:
    import polars as pl

    from fuzzrec.explain.explanation import Explanation

Reasons = Annotated[
    bool, option(LIST, "--reasons", "Add a reason column to CSV and JSON. Tables always have one.")
]


def recommend(
    source: Source = None,
    *,
    everyone: Annotated[bool, option(PERSON, "--all", "Every user in the data.")] = False,
    person: PersonOptions,
    listing: ListFlags,
    reasons: Reasons = False,
    answer: AnswerOptions,
) -> None:
    """List the best items for a user, a visitor or everyone.

    For example: fuzzrec recommend --like Alien --like "Toy Story=2"
    """
    if everyone and person:
        raise UsageError(
            "--all cannot go with --user, --like, --dislike, --prefer, --avoid, --about, --trait, "
            "--history, --cart or --ratings."
        )
    if not everyone and not person:
        raise UsageError(
            "Say for whom: --user ID, --like ITEM, --history ITEM, --cart ITEM, --about WORDS or --all."
        )
    with answer.prepared(source, *listing.files, *person.files) as (data, fitted):
        asked = listing.keywords(data, answer)
        asked["reasons"] = reasons or answer.out.for_people
        if everyone:
            answer.out.write(fitted().recommend_batches(goal=person.goal, **asked))
        else:
            asked |= person.keywords(data, answer.reading)
            answer.out.write(_noting_empty(fitted().recommend(**asked), person))


def similar(
    source: Source = None,
    *,
    basket: Annotated[Texts, option(None, "--item ITEM", "An id or title. Repeat it for a basket.")] = None,
    every: Annotated[bool, option(None, "--all", "A list for every item.")] = False,
    listing: ListFlags,
    reasons: Reasons = False,
    answer: AnswerOptions,
) -> None:
    """List the items most similar to one item, to several, or to each."""
    if every == bool(basket):
        raise UsageError("Give either --item ITEM or --all.")
    from fuzzrec.cli import items

    with answer.prepared(source, *listing.files) as (data, fitted):
        ids = [items.item(data, text) for text in basket or ()]
        asked = listing.keywords(data, answer)
        asked["reasons"] = reasons or answer.out.for_people
        answer.out.write(
            fitted().similar_batches(**asked) if every else _noting_empty(fitted().similar(ids, **asked))
        )


def explain(
    source: Source = None,
    *,
    item: Annotated[str, option(None, "--item ITEM", "An id or title.")],
    person: PersonOptions,
    listing: ListFlags,
    answer: AnswerOptions,
) -> None:
    """Say why an item has its score for a user or a visitor.

    It prints prose. As CSV or JSON it gives every part of the score.
    """
    if not person:
        raise UsageError(
            "Say for whom: --user ID, --like ITEM, --history ITEM, --cart ITEM or --prefer CONDITION."
        )
    from fuzzrec.cli import items

    with answer.prepared(source, *listing.files, *person.files) as (data, fitted):
        target, asked = items.item(data, item), person.keywords(data, answer.reading)
        asked |= listing.keywords(data, answer)
        explanation = fitted().explain(item=target, **asked)
        if answer.out.for_people:
            answer.out.prose(str(explanation))
        else:
            answer.out.write(_parts(explanation))


def predict(
    source: Source,
    pairs: Annotated[str, typer.Argument(metavar="PAIRS", help="A table with a user and an item per row.")],
    *,
    parts: Annotated[bool, option(OUTPUT, "--parts", "Add the amounts that each prediction sums.")] = False,
    answer: AnswerOptions,
) -> None:
    """Predict the rating of each pair of a user and an item."""
    from fuzzrec.io.reading import read_pairs

    with answer.prepared(source, pairs) as (_, fitted):
        table = read_pairs(pairs, **answer.reading.of_any_table)
        model = fitted()
        predicted = model.predict(table, parts=parts)
        answer.out.write(predicted)
    total, fallbacks = len(predicted), (predicted["source"] != model.name).sum()
    terminal.note(f"Fallbacks: {fallbacks:,} of {total:,} predictions ({fallbacks / max(total, 1):.1%}).")


def _noting_empty(table: "pl.DataFrame", person: PersonOptions | None = None) -> "pl.DataFrame":
    if table.is_empty() and person and person.about:
        terminal.note("No item that is left to list fits all of those words. Try fewer.")
    elif table.is_empty() and person and person.goal == "again":
        terminal.note("No item is left to list. --goal again lists only items that they have had and liked.")
    elif table.is_empty():
        terminal.note("No item is left to list. Loosen the filters, or add --allow-seen.")
    return table


def _parts(explanation: "Explanation") -> "pl.DataFrame":
    import polars as pl

    rows = [
        vars(part)
        | {"shared": "; ".join(f"{name}={'|'.join(values)}" for name, values in part.shared.items()) or None}
        for part in explanation.parts
    ]
    item = pl.Series([explanation.item]).dtype
    types: dict[str, Any] = {"kind": str, "contribution": float, "text": str, "item": item, "title": str}
    return pl.DataFrame(rows, types | {"rating": float, "shared": str})
