"""The commands whose answers are about people: `audience` and `taste`."""

from typing import Annotated, Literal

from fuzzrec.cli.asking import LIST, PERSON, AnswerOptions, PersonOptions
from fuzzrec.cli.options import Source, Text, Texts, UsageError, option


def audience(
    source: Source = None,
    *,
    item: Annotated[str, option(None, "--item ITEM", "An id or title. It may be new.")],
    n: Annotated[int, option(LIST, "-n N", "How many users.", min=1)] = 100,
    goal: Annotated[
        Literal["next", "overall"] | None,
        option(LIST, "--goal GOAL", "next or overall.", case_sensitive=False),
    ] = None,
    answer: AnswerOptions,
) -> None:
    """List the users to tell about an item."""
    from fuzzrec.cli import items

    with answer.prepared(source) as (data, fitted):
        target = items.item(data, item)
        answer.out.write(fitted().audience(target, n, goal=goal))


def taste(
    source: Source = None,
    *,
    user: Annotated[Text, option(PERSON, "--user ID", "A user in the data.")] = None,
    like: Annotated[Texts, option(PERSON, "--like ITEM[=RATING]", "An id or title.")] = None,
    dislike: Annotated[Texts, option(PERSON, "--dislike ITEM", "It gets the lowest rating.")] = None,
    export: Annotated[Text, option(PERSON, "--ratings FILE", "A person's export from another site.")] = None,
    n: Annotated[int, option(LIST, "-n N", "How many values of each attribute.", min=1)] = 10,
    answer: AnswerOptions,
) -> None:
    """Show what sets a user's or a visitor's taste apart."""
    person = PersonOptions(user=None if user is None else [user], like=like, dislike=dislike, ratings=export)
    if not person:
        raise UsageError("Say whose: --user ID, or --like ITEM.")
    with answer.prepared(source, *person.files) as (data, fitted):
        ratings = person.keywords(data, answer.reading)["ratings"]
        answer.out.write(fitted().taste(user, n, ratings=ratings or None))
