"""The options that say who is asking, what their list may hold, and which model answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any, Literal

import fuzzrec
from fuzzrec.cli import terminal
from fuzzrec.cli.options import (
    DATA,
    DataOptions,
    ModelOptions,
    Text,
    Texts,
    UsageError,
    WorkOptions,
    option,
    settings,
)
from fuzzrec.cli.output import OutputOptions
from fuzzrec.errors import FuzzrecError, NotFoundError

PERSON, LIST, RULES = "For whom", "List", "Business rules"

Goal = Literal["next", "overall", "again", "cart"] | None

Prepared = tuple["fuzzrec.Dataset", Callable[[], "fuzzrec.Model"]]
"""The data at once and the model on call, so that a request is checked before a long fit."""


@dataclass(frozen=True)
class PersonOptions:
    """A known user, a visitor's ratings, tastes and session, or both; and what their list is for."""

    user: Annotated[Texts, option(PERSON, "--user ID", "A user in the data. Repeat it for a group.")] = None
    like: Annotated[
        Texts, option(PERSON, "--like ITEM[=RATING]", "An id or title. Bare, it gets the top rating.")
    ] = None
    dislike: Annotated[Texts, option(PERSON, "--dislike ITEM", "It gets the lowest rating.")] = None
    ratings: Annotated[
        Text, option(PERSON, "--ratings FILE", "A person's export, as from Goodreads, Letterboxd or IMDb.")
    ] = None
    prefer: Annotated[Texts, option(PERSON, "--prefer CONDITION", "A taste, such as genres=Horror.")] = None
    avoid: Annotated[Texts, option(PERSON, "--avoid CONDITION", "A distaste, such as genres=Romance.")] = None
    about: Annotated[
        Text, option(PERSON, "--about WORDS", "What the items must fit: 'dark funny 1990s'.")
    ] = None
    trait: Annotated[Texts, option(PERSON, "--trait NAME=VALUE", "A visitor's own, such as age=25.")] = None
    quantifier: Annotated[
        Literal["all", "most"],
        option(PERSON, "--quantifier WORD", "Whether to suit all of a group, or most."),
    ] = "all"
    history: Annotated[
        Texts, option(PERSON, "--history ITEM", "An item of a session. Repeat it, oldest first.")
    ] = None
    cart: Annotated[Texts, option(PERSON, "--cart ITEM", "An item in an order: list what goes with it.")] = (
        None
    )
    goal: Annotated[
        Goal,
        option(
            PERSON,
            "--goal GOAL",
            "next (the default where the data has an order), overall, or again for items already had.",
            case_sensitive=False,
        ),
    ] = None

    def __post_init__(self) -> None:
        # The model would say the same, but only after a long fit.
        if self.cart and self.goal in ("overall", "again"):
            raise UsageError(f"--goal {self.goal} cannot go with --cart.")
        if self.goal == "cart" and not self.cart:
            raise UsageError("--goal cart needs --cart.")
        own = self.like or self.dislike or self.trait or self.history or self.cart or self.goal == "again"
        if own and len(self.user or ()) > 1:
            raise UsageError(
                "A group cannot go with --like, --dislike, --trait, --history, --cart or --goal again."
            )

    def __bool__(self) -> bool:
        """Whether anyone is named or described."""
        return replace(self, goal=None, quantifier="all") != PersonOptions()

    @property
    def files(self) -> list[str]:
        return [self.ratings] if self.ratings else []

    def keywords(self, data: "fuzzrec.Dataset", reading: DataOptions) -> dict[str, Any]:
        """For `recommend` and `explain`."""
        from fuzzrec.cli import items
        from fuzzrec.io.personal import Library, read_library
        from fuzzrec.models.question import stated_traits
        from fuzzrec.ranking.about import About

        users = self.user or []
        for user in users:
            if data.users.find(user) < 0:
                raise NotFoundError(f"No user has the id {user!r}. For someone new, use --like instead.")
        if traits := settings(self.trait, "--trait", "VALUE, such as age=25"):
            stated_traits(data, None, traits)
        about = None if self.about is None else About.of(data.catalog, self.about)
        if about and about.unknown:
            terminal.note(about.note)
        who = (
            {"group": users, "quantifier": self.quantifier}
            if len(users) > 1
            else {"user": next(iter(users), None)}
        )
        ratings = read_library(self.ratings, data, **reading.of_any_table) if self.ratings else Library()
        ratings.update(items.ratings(data, self.like or [], self.dislike or []))
        history, cart = items.in_order(data, self.history), items.in_order(data, self.cart)
        stated = {
            "ratings": ratings,
            "prefer": self.prefer,
            "avoid": self.avoid,
            "about": about,
            "traits": traits,
        }
        return {**who, "goal": self.goal, "history": history, "cart": cart, **stated}


@dataclass(frozen=True)
class RuleFlags:
    """The business rules."""

    cap: Annotated[
        Texts,
        option(RULES, "--cap COLUMN=N", "At most N items share a value, or a word: category=2, title=2."),
    ] = None
    boost: Annotated[
        Texts, option(RULES, "--boost CONDITION:FACTOR", "Multiply such items' scores: 'margin>=0.5:1.2'.")
    ] = None
    pin: Annotated[Texts, option(RULES, "--pin ITEM", "Put it first. Repeat it for the next places.")] = None

    def keywords(self, data: "fuzzrec.Dataset") -> dict[str, Any]:
        """Checked now, so that a mistake does not wait for the fit."""
        from fuzzrec.cli import items
        from fuzzrec.ranking.business import BusinessRules, naming

        try:
            with naming("pin"):
                pin = items.in_order(data, self.pin)
            BusinessRules.of(data, self.cap, self.boost, pin)
        except FuzzrecError as error:
            raise FuzzrecError(f"--{error.for_command}") from None
        return {"cap": self.cap, "boost": self.boost, "pin": pin or None}


@dataclass(frozen=True, kw_only=True)
class ListFlags:
    """What shapes a list."""

    n: Annotated[int, option(LIST, "-n N", "How many items.")] = 10
    among: Annotated[
        list[str] | None, option(LIST, "--among ITEM|FILE", "Only these items, such as a stock list.")
    ] = None
    exclude: Annotated[Texts, option(LIST, "--exclude ITEM|FILE", "Never these items.")] = None
    where: Annotated[
        Texts, option(LIST, "--where CONDITION", "Only such items: genres=Horror, 'year>=1990'.")
    ] = None
    allow_seen: Annotated[bool, option(LIST, "--allow-seen", "Let in items already rated or seen.")] = False
    variety: Annotated[float, option(LIST, "--variety 0..1", "Give up score for a more varied list.")] = 0
    rules: RuleFlags

    @property
    def files(self) -> list[str]:
        from fuzzrec.cli.items import is_file

        return [text for text in [*(self.among or ()), *(self.exclude or ())] if is_file(text)]

    def keywords(self, data: "fuzzrec.Dataset", answer: "AnswerOptions") -> dict[str, Any]:
        """For `recommend`, `similar` and `explain`. Checked now, before any long fit."""
        from fuzzrec.cli import items
        from fuzzrec.ranking.selection import Selection

        options: Any = {
            "among": items.listed(data, self.among, **answer.reading.of_any_table),
            "exclude": items.listed(data, self.exclude, **answer.reading.of_any_table),
            "where": self.where,
            "allow_seen": self.allow_seen,
            "variety": self.variety,
        }
        Selection.of(data, self.n, options)
        return {"n": self.n, **options, **self.rules.keywords(data)}


@dataclass(frozen=True, kw_only=True)
class ModelSource:
    """A saved model, or the data and the settings for one to be fitted on the spot."""

    choice: ModelOptions
    reading: DataOptions
    work: WorkOptions

    def opened(self, source: str | None, other_tables: bool = False) -> Prepared:
        saved = self.reading.saved(source, other_tables)
        if saved and self.choice == ModelOptions():
            return saved.data, lambda: saved
        model = self.choice.unfitted(saved)
        if saved:
            terminal.note(f"Fitting {model.name} anew on the data in {source}, which stays as it is.")
        data = saved.data if saved else self.reading.read(source)
        from fuzzrec.models.copies import trained

        return data, lambda: trained(model, data)  # Only the goal of the one question is learned.


@dataclass(frozen=True, kw_only=True)
class AnswerOptions(ModelSource):
    """What every command that asks a model takes: the model, its data, and where the answer goes."""

    newer: Annotated[
        list[str] | None, option(DATA, "--newer FILE", "Later events, which count at once with no refit.")
    ] = None
    out: OutputOptions

    @contextmanager
    def prepared(self, source: str | None, *tables: str) -> Iterator[Prepared]:
        """A saved model as it is, or one to be fitted on the spot; either with the `newer` files' events.

        `tables` are the other files that the command reads, which its output must not replace.
        """
        from fuzzrec.data.changes import with_newer
        from fuzzrec.io.reading import read_newer

        reading, newer = self.reading, self.newer or []
        with self.work.applied():
            self.out.check([*reading.inputs(source), *newer, *tables])
            data, fit = self.opened(source, other_tables=bool(newer or tables))
            later = [read_newer(file, data, layout=reading.layout, **reading.of_any_table) for file in newer]
            terminal.note(*(note for events in later for note in events.notes))

            def fitted() -> "fuzzrec.Model":
                return reduce(fuzzrec.Model.updated, later, fit())

            yield reduce(with_newer, later, data), fitted
