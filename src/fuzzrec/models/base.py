"""What every model does for its users. A model itself says only what it learns, and which signals it uses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from typing import Any, ClassVar, Generic, Self, Unpack

import numpy as np
import polars as pl
from typing_extensions import TypeVar

from fuzzrec.arrays import Ints, Rows
from fuzzrec.compute import require_memory
from fuzzrec.data.catalog import Catalog, Conditions
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id, narrowed, texts
from fuzzrec.errors import FuzzrecError
from fuzzrec.explain import rules
from fuzzrec.explain.explanation import Explanation
from fuzzrec.forks import refuses_if_forked
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.io import model_file
from fuzzrec.io.personal import Library, as_ratings
from fuzzrec.lazy import Lazy
from fuzzrec.models.fitted import Fitted, Known
from fuzzrec.models.settings import Settings
from fuzzrec.ranking.query import Query, Ratings, position
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import Items, ListOptions, Selection, conditions, listed
from fuzzrec.rating.predictor import Predictor
from fuzzrec.similarity.attributes import AttributeSimilarity

Learned = TypeVar("Learned", default=Any)
Parts = tuple[Mapping[str, Ranker | Lazy[Ranker]], Predictor]
"""A ranker for each goal, and the predictor of ratings."""


@refuses_if_forked
@dataclass(kw_only=True, eq=False, frozen=True)
class Model(Settings, ABC, Generic[Learned]):
    """A recommender: make it with its settings, `fit` it, then ask. Asking changes nothing in it.

    Every list takes the keywords of `ListOptions`: `among`, `exclude`, `where`, `allow_seen` and `variety`.
    """

    kind: ClassVar[str]

    def _learn(self, data: Dataset, similarity: AttributeSimilarity) -> Learned | None:
        """What is slow to learn, and so is saved."""
        return None

    @abstractmethod
    def _assemble(self, data: Dataset, similarity: AttributeSimilarity, learned: Learned) -> Parts:
        """Quick, since anything costly in the parts waits until it is needed."""

    def _with_items(
        self, learned: Learned, data: Dataset, similarity: AttributeSimilarity, changed: Ints
    ) -> Learned:
        """What was learned, for a catalog in which these items are new or are described anew."""
        return learned

    def _similarity(self, catalog: Catalog) -> AttributeSimilarity:
        return AttributeSimilarity(catalog)

    @property
    def name(self) -> str:
        """What `source` calls this model: its kind, or the preset that made it."""
        return str(vars(self).get("_name", self.kind))

    @property
    def fitted(self) -> Fitted:
        """The model at work, for the rest of fuzzrec."""
        if not isinstance(fitted := vars(self).get("_fitted"), Fitted):
            raise FuzzrecError("This model has not been fitted. Call fit(data) first.")
        return fitted

    @property
    def data(self) -> Dataset:
        """What the model was fitted on, and any events that it was updated with."""
        return self.fitted.known.data

    @property
    def chosen(self) -> dict[str, Any]:
        """The settings that were left open, with the values that the fit gave them."""
        return {}

    @property
    def goals(self) -> tuple[str, ...]:
        """The goals that the data can teach: "next" needs an order, "again" repeats, and "cart" baskets."""
        data = self.fitted.training
        taught = {"next": data.ordered, "overall": True, "again": data.repeats, "cart": data.has_baskets}
        return tuple(goal for goal in taught if taught[goal])

    def _repr_html_(self) -> str:
        rows = self.settings | {"ratings": "not fitted"}
        if "_fitted" in vars(self):
            rows |= {name: f"{value:g} (chosen)" for name, value in self.chosen.items()} | {
                "ratings": f"{len(self.data):,}"
            }
        cells = "".join(
            f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>" for name, value in rows.items()
        )
        return f"<p><b>{escape(self.name)}</b></p><table>{cells}</table>"

    def fit(self, data: Any) -> Self:
        """Learn from events, forgetting any earlier fit.

        Args:
            data: A Dataset, or any one source that `fuzzrec.read` takes.

        Returns:
            The model itself.

        >>> import fuzzrec
        >>> fuzzrec.Popular().fit({"user": [1, 2], "item": ["tea", "jam"]}).data
        <Dataset: 2 interactions, 2 users, 2 items>
        """
        if not isinstance(data, Dataset):
            from fuzzrec.io.reading import read

            data = read(data)
        require_memory(120 * len(data), f"Fitting {len(data):,} ratings")
        similarity = self._similarity(data.catalog)
        vars(self)["_fitted"] = assembled(self, data, data, similarity, self._learn(data, similarity)).fitted
        return self

    def updated(self, events: Any) -> Self:
        """A copy that also knows later events, with no refit. They change only their own users' results.

        Args:
            events: A Dataset, or any source that `fuzzrec.read` takes. It is read as the model's own data
                was, and may hold new users and new items.

        >>> import fuzzrec
        >>> model = fuzzrec.Popular().fit({"user": [1, 2, 3], "item": ["tea", "tea", "jam"]})
        >>> model.updated({"user": [4], "item": ["tea"]}).recommend(user=4)["item"].to_list()
        ['jam']
        """
        from fuzzrec.io.reading import read_newer

        return revised(
            self, replace(self.data, declared_scale=self.data.scale).updated(read_newer(events, self.data))
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, with its events, to one file that `fuzzrec.load` reads.

        Args:
            path: The file. It is replaced whole or not at all.

        >>> import fuzzrec, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fuzzrec.Popular().fit(fuzzrec.read()).save(f"{folder}/films.fuzzrec")
        """
        fitted = self.fitted
        stored = self.kind, self.name, self.settings, replace(self.data, origins=()), len(fitted.training.log)
        model_file.write(path, model_file.Stored(*stored), fitted.learned, fitted.known.similarity)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        ratings: Ratings | None = None,
        prefer: Conditions | None = None,
        avoid: Conditions | None = None,
        goal: str | None = None,
        history: Items | None = None,
        cart: Items | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best items for a known user, for a visitor, or for a user with more to say.

        Args:
            user: An id in the data. For someone new, leave it out.
            n: How many items.
            ratings: Ratings by item id, which count as the person's latest. None takes one back. Or the
                file or frame of their export from another site, whose items are matched by id or title.
            prefer: Stated tastes, as conditions such as "genres=Horror".
            avoid: Stated distastes, likewise.
            goal: "next" for what they will want next, "overall" for what they would like at all, or "again"
                for the items that they have had, the most due first. By default "next" where the data has an
                order, but "overall" for a visitor who gives only ratings or tastes. Under "next", ratings
                count in the order given.
            history: The items of a session, oldest first. They follow the user's own events.
            cart: The items in an order. The list is then of what goes with them, which is the goal "cart".
                An empty cart is the same as none.
            reasons: Whether to add a `reason` column.
            **options: Filters and variety; see `ListOptions`.

        Returns:
            `rank`, `item`, `title`, `score`, `confidence` and `source`, best first.

        >>> import fuzzrec
        >>> model = fuzzrec.Hybrid().fit(fuzzrec.read())
        >>> model.recommend(ratings={96: 5}, n=1)["title"].to_list()  # 96 is Alien.
        ['Aliens (1986)']
        """
        cart, ratings = _each(cart), as_ratings(ratings, self.data)
        goal, query = self._question(user, ratings, prefer, avoid, goal, history, cart)
        selection = self.fitted.selection(n, options)
        if cart and selection.allow_seen:
            selection = selection.without(self.data.items.find_all(cart), len(self.data.items))
        if isinstance(ratings, Library) and ratings.unrated and not selection.allow_seen:
            selection = selection.without(self.data.items.find_all(ratings.unrated), len(self.data.items))
        return self.fitted.top(goal, query, selection, reasons)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        goal: str | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """A list for every user, each equal to what `recommend` gives them.

        Args:
            n: How many items for each.
            users: Only these, in this order. An unknown one gets what is popular, or with a clock, what is
                selling now.
            goal: As for `recommend`.
            reasons: Whether to add a `reason` column.
            **options: Filters and variety; see `ListOptions`.

        Returns:
            `user`, then the columns of `recommend`.

        >>> import fuzzrec
        >>> fuzzrec.Popular().fit(fuzzrec.read()).recommend_all(n=3, users=[1, 2]).shape
        (6, 7)
        """
        ids, selection = self._users(users), self.fitted.selection(n, options)
        rows = len(ids) * selection.n
        require_memory(90 * rows, f"A table of {rows:,} recommendations (recommend_batches streams them)")
        return pl.concat(self._tables(goal, ids, selection, reasons))

    def recommend_batches(
        self,
        n: int = 10,
        *,
        users: Items | None = None,
        goal: str | None = None,
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> Iterator[pl.DataFrame]:
        """The table of `recommend_all` in pieces, so that it need never be in memory at once.

        Args:
            n, users, goal, reasons, **options: As for `recommend_all`.

        >>> import fuzzrec
        >>> sum(len(table) for table in fuzzrec.Popular().fit(fuzzrec.read()).recommend_batches(n=2))
        3000
        """
        return self._tables(goal, self._users(users), self.fitted.selection(n, options), reasons)

    def similar(
        self, item: Items, n: int = 10, *, reasons: bool = False, **options: Unpack[ListOptions]
    ) -> pl.DataFrame:
        """The items most similar to one item, or to several together.

        Args:
            item: An id, or several.
            n: How many items.
            reasons: Whether to add a `reason` column.
            **options: Filters and variety; see `ListOptions`.

        Returns:
            The columns of `recommend`.

        >>> import fuzzrec
        >>> fuzzrec.Content().fit(fuzzrec.read()).similar(211, n=1)["title"].to_list()  # 211 is Toy Story.
        ['Toy Story 2 (1999)']
        """
        query = self.fitted.known.query(ratings=dict.fromkeys(listed(item), self.data.scale.high))
        if not len(query.ratings.column):
            raise FuzzrecError("Name at least one item to find similar ones.")
        return self.fitted.top("similar", query, self.fitted.selection(n, options), reasons)

    def similar_all(
        self, n: int = 10, *, reasons: bool = False, **options: Unpack[ListOptions]
    ) -> pl.DataFrame:
        """For every item on offer, the list that `similar` gives it.

        Args:
            n, reasons, **options: As for `similar`.

        Returns:
            `item`, then `rank`, `similar` (the id of the similar item) and the usual columns.

        >>> import fuzzrec
        >>> fuzzrec.Content().fit(fuzzrec.read()).similar_all(n=1).filter(item=211)["title"].to_list()
        ['Toy Story 2 (1999)']
        """
        return pl.concat(self.similar_batches(n, reasons=reasons, **options))

    def similar_batches(
        self, n: int = 10, *, reasons: bool = False, **options: Unpack[ListOptions]
    ) -> Iterator[pl.DataFrame]:
        """The table of `similar_all` in pieces, so that it need never be in memory at once.

        Args:
            n, reasons, **options: As for `similar`.

        >>> import fuzzrec
        >>> next(fuzzrec.Popular().fit(fuzzrec.read()).similar_batches()).columns[:3]
        ['item', 'rank', 'similar']
        """
        fitted, items, scale = self.fitted, np.arange(len(self.data.items)), self.data.scale
        each = Query.of_visitors(
            Rows.of_sizes(np.ones_like(items), items, np.full(len(items), float(scale.high))), scale
        )
        items = items[fitted.offered] if len(fitted.offered) else items
        ids = self.data.items.take(items).alias("item")
        return fitted.tables("similar", each, items, ids, fitted.selection(n, options), reasons)

    def explain(
        self,
        user: Id | None = None,
        item: Id | None = None,
        *,
        ratings: Ratings | None = None,
        prefer: Conditions | None = None,
        avoid: Conditions | None = None,
        goal: str | None = None,
        history: Items | None = None,
        cart: Items | None = None,
    ) -> Explanation:
        """Why an item has the score that `recommend` gives it.

        Args:
            user, ratings, prefer, avoid, goal, history, cart: The question, as for `recommend`.
            item: The id of the item.

        Returns:
            An `Explanation`, whose parts add up to the score.

        >>> import fuzzrec
        >>> fuzzrec.Content().fit(fuzzrec.read()).explain(item=130, ratings={96: 5}).parts[0].title
        'Alien (1979)'
        """
        goal, query = self._question(user, ratings, prefer, avoid, goal, history, cart)
        return self.fitted.explanation(goal, query, position(self.data, item))

    def rules(self, goal: str | None = None) -> pl.DataFrame:
        """The fuzzy rules that matter most to the scores, in words. Only `Hybrid` has rules.

        Args:
            goal: Only this one's rules. By default, those of all the `goals`.

        Returns:
            `goal`, `rule` and `effect` (what the rule adds to a score), the largest first within each goal.

        >>> import fuzzrec
        >>> fuzzrec.Hybrid(learn_rules=False).fit(fuzzrec.read()).rules().columns
        ['goal', 'rule', 'effect']
        """
        return rules.table(rule_bases(self, goal))

    def predict(self, pairs: Any, *, ratings: Ratings | None = None, parts: bool = False) -> pl.DataFrame:
        """The ratings that people would give.

        Args:
            pairs: A frame or file with a user and an item in each row; or with `ratings`, just item ids.
            ratings: A visitor's ratings by item id.
            parts: Whether to add a column for each amount in the sum, which is then clipped to the scale.

        Returns:
            `user`, `item`, `prediction` and `source`, in the order given.

        >>> import fuzzrec
        >>> fuzzrec.Popular().fit(fuzzrec.read()).predict({"user": [42], "item": [96]}).columns
        ['user', 'item', 'prediction', 'source']
        """
        row: Ints
        if ratings is not None:
            table = narrowed(texts(listed(pairs))).to_frame("item")
            query, row = (
                self.fitted.known.query(ratings=as_ratings(ratings, self.data)),
                np.zeros(len(table), np.int32),
            )
        else:
            from fuzzrec.io.reading import read_pairs

            table = read_pairs(pairs)
            users, row = np.unique(self.data.users.find_all(table["user"]), return_inverse=True)
            query = self.fitted.known.everyone.take(users)
        predicted = self.fitted.predictions(query, row, self.data.items.find_all(table["item"]))
        return table.with_columns(predicted if parts else predicted.select("prediction", "source"))

    def _question(
        self,
        user: Id | None,
        ratings: Ratings | None,
        prefer: Conditions | None,
        avoid: Conditions | None,
        goal: str | None,
        history: Items | None,
        cart: Items | None,
    ) -> tuple[str, Query]:
        ratings, prefer, avoid = as_ratings(ratings, self.data), conditions(prefer), conditions(avoid)
        session, basket = _each(history), _each(cart)
        stated = bool(prefer or avoid) or (ratings is not None and len(ratings) > 0)
        goal = self._goal(goal, user is not None or bool(session) or not stated, bool(basket))
        return goal, self.fitted.known.query(user, ratings, prefer, avoid, session, basket, goal == "next")

    def _goal(self, asked: str | None, in_order: bool = True, cart: bool = False) -> str:
        if asked == "cart" and not cart:
            raise FuzzrecError("The goal 'cart' needs a cart with at least one item.")
        return self.fitted.goal(None if asked == "cart" else asked, in_order, cart)

    def _tables(
        self, goal: str | None, ids: pl.Series, selection: Selection, reasons: bool
    ) -> Iterator[pl.DataFrame]:
        users = np.arange(len(ids)) if ids is self.data.users.values else self.data.users.find_all(ids)
        return self.fitted.tables(
            self._goal(goal), self.fitted.known.everyone, users, ids.alias("user"), selection, reasons
        )

    def _users(self, users: Items | None) -> pl.Series:
        return self.data.users.values if users is None else narrowed(texts(listed(users, "user")))


def _each(items: Items | None) -> list[Id]:
    return [] if items is None else list(listed(items))


def rule_bases(model: Model, goal: str | None = None) -> dict[str, RuleBase]:
    """By goal, the rules of one or of all."""
    if goal not in (None, *model.goals):
        raise FuzzrecError(f"This data has no rules for {goal!r}. Its goals are: {', '.join(model.goals)}.")
    found = {name: model.fitted.ranker(name).rules for name in model.goals if goal in (None, name)}
    if not (bases := {name: each for name, each in found.items() if each}):
        raise FuzzrecError(f"The model {model.name} has no rules. The default one, hybrid, does.")
    return bases


Made = TypeVar("Made", bound=Model)


def changed(model: Made, name: str | None = None, fitted: Fitted | None = None, /, **settings: Any) -> Made:
    """A copy with these settings in place of its own. It is unfitted unless it is given its fit."""
    copy = replace(model, **settings)
    vars(copy).update({"_name": name or model.name} | ({"_fitted": fitted} if fitted else {}))
    return copy


def assembled(
    model: Made, training: Dataset, data: Dataset, similarity: AttributeSimilarity, learned: Any
) -> Made:
    """A fitted copy, from what was learned on `training`, that answers for the users in `data`."""
    parts = model._assemble(training, similarity, learned)
    return changed(
        model, None, Fitted(model.name, training, learned, Known(data, similarity), *parts, data.withdrawn)
    )


def revised(model: Made, data: Dataset, described: Ints | None = None) -> Made:
    """A copy for data that has more events, users or items than the model's, or items `described` anew."""
    training, learned, similarity = model.fitted.training, model.fitted.learned, model.fitted.known.similarity
    items = np.arange(len(training.items), len(data.items))
    training = training_part(data, len(training.log))
    if len(items := items if described is None else np.union1d(items, described)):
        similarity = model._similarity(data.catalog)
        learned = model._with_items(learned, training, similarity, items)
    return assembled(model, training, data, similarity, learned)


def training_part(data: Dataset, events: int) -> Dataset:
    """The data as it was before any update."""
    return data if events == len(data.log) else replace(data, log=data.log.take(slice(events)))


def with_items(model: Made, table: pl.DataFrame) -> Made:
    """A copy that also knows these catalog rows, with no refit."""
    data = model.data.with_items(table)
    return revised(model, data, data.items.find_all(table["item"]))
