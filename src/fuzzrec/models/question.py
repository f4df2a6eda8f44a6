"""All that shapes one list, as users state it, and the query that it becomes."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.arrays import Bools
from fuzzrec.data.catalog import Catalog, Conditions
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id, text
from fuzzrec.data.roles import key
from fuzzrec.errors import FuzzrecError, NotFoundError, unknown
from fuzzrec.fuzzy.aggregation import QUANTIFIERS
from fuzzrec.io.personal import Library, as_ratings
from fuzzrec.models.fitted import Fitted
from fuzzrec.ranking import group as groups
from fuzzrec.ranking.about import About
from fuzzrec.ranking.query import Person, Query, Ratings, Taste
from fuzzrec.ranking.selection import Items, ListOptions, Selection, conditions, listed, marked
from fuzzrec.signals.traits import FEWEST_PEOPLE, Traits

LARGEST_GROUP = 100

Group = Items | Mapping[Any, Ratings | Person | None]
"""Users' ids; or by id or by a visitor's name, any further ratings."""


class Posed(NamedTuple):
    fitted: Fitted
    """The model, whose ranker for the goal is the group's if there is one."""
    goal: str
    query: Query
    barred: Bools | None
    """The items that the question itself rules out."""


class Question(NamedTuple):
    """The fields are the arguments of `Model.recommend`."""

    user: Id | None = None
    ratings: Ratings | None = None
    prefer: Conditions | None = None
    avoid: Conditions | None = None
    goal: str | None = None
    history: Items | None = None
    cart: Items | None = None
    about: str | About | None = None
    traits: Mapping[str, Any] | None = None
    group: Group | None = None
    quantifier: str = "all"

    def answer(self, fitted: Fitted, n: int, options: ListOptions, reasons: bool) -> pl.DataFrame:
        fitted, goal, query, selection = self.listing(fitted, n, options)
        table = fitted.top(goal, query, selection, reasons)
        if self.group is None:
            return table
        items = fitted.known.data.items.find_all(table["item"])
        members = (member for member in fitted.ranker(goal).signals if isinstance(member, groups.Member))
        return table.with_columns(pl.Series(f"degree_{each.name}", each.degrees[items]) for each in members)

    def listing(self, fitted: Fitted, n: int, options: ListOptions) -> tuple[Fitted, str, Query, Selection]:
        """As `posed`, with all that the list may hold."""
        data = fitted.known.data
        ratings = as_ratings(self.ratings, data)
        fitted, goal, query, barred = self._replace(ratings=ratings).posed(fitted)
        selection = fitted.selection(n, options)
        if isinstance(ratings, Library) and ratings.unrated and not selection.allow_seen:
            selection = selection.without(marked(data.items.find_all(ratings.unrated), len(data.items)))
        return fitted, goal, query, selection if barred is None else selection.without(barred)

    def posed(self, fitted: Fitted) -> Posed:
        known, data = fitted.known, fitted.known.data
        prefer, avoid = conditions(self.prefer), conditions(self.avoid)
        session, cart = ([] if items is None else list(listed(items)) for items in (self.history, self.cart))
        ratings = as_ratings(self.ratings, data)
        rated = ratings is not None and len(ratings) > 0
        # Someone who only says what they like has no order of events.
        stated = rated or bool(prefer or avoid or self.about or self.traits)
        in_order = self.user is not None or self.group is not None or bool(session) or not stated
        goal = fitted.goal(self.goal, in_order, bool(cart))
        if self.quantifier not in QUANTIFIERS:
            raise unknown("quantifier", self.quantifier, QUANTIFIERS)
        if self.group is None:
            query = known.query(self.user, ratings, session, cart, goal == "next")
            barred = marked(data.items.find_all(cart), len(data.items)) if cart else None
        else:
            if self.user is not None or rated or session or cart or self.traits or goal == "again":
                raise FuzzrecError(
                    "A group's list takes no user, ratings, traits, history, cart or goal 'again'."
                )
            members = _members(data, self.group)
            people = Query.of_people(data, list(members.values()))
            ranker, query = groups.joined(fitted.ranker(goal), people, list(members), self.quantifier)
            fitted = replace(fitted, rankers={goal: ranker})
            barred = marked(people.ratings.column[people.likings < 0.5 - 1e-9], len(data.items))
        wishes = [(each, True) for each in prefer] + [(each, False) for each in avoid]
        tastes = [Taste(each, known.similarity.belonging(each), wanted) for each, wanted in wishes]
        if (about := self.about) is not None:
            if not isinstance(about, About):  # Whoever looked the words up has also named the unknown ones.
                about = About.of(data.catalog, about)
                if about.unknown:
                    warnings.warn(about.note, stacklevel=4)
            tastes.append(Taste(about.words, about.degrees.astype(np.float32), True, required=True))
            barred = (about.degrees == 0) | (False if barred is None else barred)
        if self.traits:
            query = replace(query, traits=stated_traits(data, self.user, self.traits))
            if goal in ("next", "overall") and not any(
                isinstance(s, Traits) for s in fitted.ranker(goal).signals
            ):
                raise FuzzrecError(
                    f"Traits need the default model, fitted on {FEWEST_PEOPLE} or more users with some."
                )
        return Posed(fitted, goal, replace(query, tastes=tuple(tastes)) if tastes else query, barred)


def _members(data: Dataset, group: Group) -> dict[str, Person]:
    members = {}
    for id, more in (group if isinstance(group, Mapping) else dict.fromkeys(listed(group, "user"))).items():
        if data.users.find(id) < 0 and more is None:
            raise NotFoundError(f"No user has the id {id!r}.")
        members[text(id)] = more if isinstance(more, Person) else Person(data.users.find(id), more)
    if not 0 < len(members) <= LARGEST_GROUP:
        raise FuzzrecError(f"A group has from 1 to {LARGEST_GROUP} people, not {len(members):,}.")
    return members


def stated_traits(data: Dataset, user: Id | None, given: Mapping[str, Any]) -> Catalog:
    """One person's traits: these, and for a user any others that the data has."""
    from fuzzrec.io.inference.descriptions import catalog_row

    traits = data.traits
    if not traits.attributes:
        raise FuzzrecError("The model's data has no traits of users. Read a table of them with --users.")
    if not isinstance(given, Mapping):
        raise FuzzrecError("Give traits by name, such as {'age': 25}.")
    for name in given:
        if key(str(name)) not in (key(trait.name) for trait in traits.attributes):
            raise unknown("trait", name, (trait.name for trait in traits.attributes))
    row = catalog_row(traits, "visitor", None, given)
    for trait in (trait for trait in traits.attributes if trait.listed):
        counts, own = (
            traits.values(trait)["value"].value_counts(sort=True),
            replace(traits, table=row).values(trait),
        )
        for value in own.filter(~pl.col("value").is_in(counts["value"].implode()))["value"]:
            # A rare value could be one person's, so only the common ones are offered.
            raise unknown(
                trait.name, value[:100], counts.filter(pl.col("count") >= FEWEST_PEOPLE)["value"].head(1000)
            )
    both = pl.concat([row, traits.table.filter(item=text(user))]) if user is not None else row
    return replace(traits, table=both.select(pl.all().drop_nulls().first()))
