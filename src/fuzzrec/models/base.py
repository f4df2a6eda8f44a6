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
from fuzzrec.data import totals
from fuzzrec.data.catalog import Catalog, Conditions
from fuzzrec.data.changes import with_newer
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.disk import DiskEvents
from fuzzrec.data.ids import Id, narrowed, texts
from fuzzrec.errors import FuzzrecError
from fuzzrec.explain import rules
from fuzzrec.explain.explanation import Explanation
from fuzzrec.explain.profile import profile
from fuzzrec.forks import refuses_if_forked
from fuzzrec.fuzzy.rules import RuleBase
from fuzzrec.io import model_file
from fuzzrec.io.personal import as_ratings
from fuzzrec.lazy import Lazy
from fuzzrec.models.copies import revised, trained
from fuzzrec.models.fitted import Fitted
from fuzzrec.models.question import Group, Question
from fuzzrec.models.settings import Settings
from fuzzrec.ranking import audience
from fuzzrec.ranking.about import About
from fuzzrec.ranking.query import Query, Ratings, position
from fuzzrec.ranking.ranker import Ranker
from fuzzrec.ranking.selection import Items, ListOptions, Selection, length, listed
from fuzzrec.rating.predictor import Predictor
from fuzzrec.similarity.attributes import AttributeSimilarity

Learned = TypeVar("Learned", default=Any)
Parts = tuple[Mapping[str, Ranker | Lazy[Ranker]], Predictor]
"""A ranker for each goal, and the predictor of ratings."""


@refuses_if_forked
@dataclass(kw_only=True, eq=False, frozen=True)
class Model(Settings, ABC, Generic[Learned]):
    """A recommender: make it with its settings, `fit` it, then ask. Asking changes nothing in it.

    Every list takes the keywords of `ListOptions`: `among`, `exclude`, `where`, `allow_seen`, `variety`,
    and the business rules `cap`, `boost` and `pin`.
    """

    kind: ClassVar[str]

    @property
    def by_partitions(self) -> bool:
        """Whether its lists can do without all the events in memory at once."""
        return True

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

    def _to_save(self, learned: Learned) -> Learned:
        """What was learned, less any part that is too slow to learn unless someone asks for it."""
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
        fitted = trained(self, data).fitted
        fitted.ranker(fitted.goal(None))  # The data's own goal is learned now, and the others when asked for.
        vars(self)["_fitted"] = fitted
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
            self,
            with_newer(replace(self.data, declared_scale=self.data.scale), read_newer(events, self.data)),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, with its events, to one file that `fuzzrec.load` reads.

        Args:
            path: The file. It is replaced whole or not at all.

        >>> import fuzzrec, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fuzzrec.Popular().fit(fuzzrec.read()).save(f"{folder}/films.fuzzrec")
        """
        fitted, data, training = self.fitted, replace(self.data, origins=()), self.fitted.training.held
        for each in (data, fitted.training):
            each.total(totals.ratings)  # Sums over events on disk are saved with them.
        earlier = training if isinstance(training, DiskEvents) and training is not data.held else None
        stored = model_file.Stored(self.kind, self.name, self.settings, data, len(training), earlier)
        model_file.write(path, stored, self._to_save(fitted.learned), fitted.known.similarity)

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
        about: str | About | None = None,
        traits: Mapping[str, Any] | None = None,
        group: Group | None = None,
        quantifier: str = "all",
        reasons: bool = False,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best items for a known user, a visitor, a user with more to say, or a group.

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
            about: Words that the items must all fit, to a degree: "dark funny 1990s, not horror". A warning
                names any that no item has.
            traits: The person's own attributes, such as {"age": 25}. The default model uses them until there
                is a history.
            group: In place of `user`, several users' ids; or a dict from each id, or a visitor's name, to
                any further ratings. Each member gets a column `degree_ID`, of how far an item suits them.
            quantifier: Whether an item must suit "all" of a group, or "most".
            reasons: Whether to add a `reason` column.
            **options: Filters, variety and business rules; see `ListOptions`.

        Returns:
            `rank`, `item`, `title`, `score`, `confidence` and `source`, best first.

        >>> import fuzzrec
        >>> model = fuzzrec.Hybrid().fit(fuzzrec.read())
        >>> model.recommend(ratings={96: 5}, n=1)["title"].to_list()  # 96 is Alien.
        ['Aliens (1986)']
        """
        asked = Question(user, ratings, prefer, avoid, goal, history, cart, about, traits, group, quantifier)
        return asked.answer(self.fitted, n, options, reasons)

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
            **options: Filters, variety and business rules; see `ListOptions`.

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
            **options: Filters, variety and business rules; see `ListOptions`.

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
        about: str | About | None = None,
        traits: Mapping[str, Any] | None = None,
        group: Group | None = None,
        quantifier: str = "all",
        n: int = 10,
        **options: Unpack[ListOptions],
    ) -> Explanation:
        """Why an item has the score that `recommend` gives it.

        Args:
            user, ratings, prefer, avoid, goal, history, cart, about, traits, group, quantifier: The question,
                as for `recommend`.
            item: The id of the item.
            n, **options: The list, as for `recommend`. A boost is a part of the score. A pin, and a cap that
                keeps the item out of this list, are parts that add 0.

        Returns:
            An `Explanation`, whose parts add up to the score.

        >>> import fuzzrec
        >>> fuzzrec.Content().fit(fuzzrec.read()).explain(item=130, ratings={96: 5}).parts[0].title
        'Alien (1979)'
        """
        asked = Question(user, ratings, prefer, avoid, goal, history, cart, about, traits, group, quantifier)
        fitted, goal, query, selection = asked.listing(self.fitted, n, options)
        return fitted.explanation(goal, query, position(self.data, item), selection)

    def audience(self, item: Id, n: int = 100, *, goal: str | None = None) -> pl.DataFrame:
        """The users to tell about an item: those who want it most, compared with how much they want others.

        Args:
            item: Its id. It may be new, with no events yet.
            n: How many users. Those who already have it are left out.
            goal: "next" or "overall", as for `recommend`.

        Returns:
            `rank`, `user` and `score`, best first.

        >>> import fuzzrec
        >>> fuzzrec.Content().fit(fuzzrec.read()).audience(96, n=3).columns
        ['rank', 'user', 'score']
        """
        users, n = self.data.users.values, length(n)
        scores = self.fitted.interest(goal, self.fitted.known.everyone, np.arange(len(users)), item)
        return audience.table(users, scores, n)

    def taste(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        ratings: Ratings | None = None,
        history: Items | None = None,
    ) -> pl.DataFrame:
        """What sets a person apart: the attribute values that they like more, or less, than others do.

        Args:
            user, ratings, history: The person, as for `recommend`.
            n: How many values of each attribute.

        Returns:
            `attribute`, `value`, `degree` (from -1 to 1) and `label` (from "strongly disliked" to
            "strongly liked"), the best liked first.

        >>> import fuzzrec
        >>> taste = fuzzrec.Popular().fit(fuzzrec.read()).taste(ratings={96: 5, 130: 5})  # Alien and Aliens.
        >>> taste.filter(value="Sigourney Weaver")["label"].to_list()
        ['liked']
        """
        if user is None and ratings is None and history is None:
            raise FuzzrecError("Say whose taste: give a user, ratings or a history.")
        query = Question(user, ratings, history=history).posed(self.fitted).query
        return profile(self.data, self.fitted.known.similarity, query.ratings, length(n))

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

    def _tables(
        self, goal: str | None, ids: pl.Series, selection: Selection, reasons: bool
    ) -> Iterator[pl.DataFrame]:
        users = np.arange(len(ids)) if ids is self.data.users.values else self.data.users.find_all(ids)
        return self.fitted.tables(
            self.fitted.goal(goal), self.fitted.known.everyone, users, ids.alias("user"), selection, reasons
        )

    def _users(self, users: Items | None) -> pl.Series:
        return self.data.users.values if users is None else narrowed(texts(listed(users, "user")))


def rule_bases(model: Model, goal: str | None = None) -> dict[str, RuleBase]:
    """By goal, the rules of one or of all."""
    if goal not in (None, *model.goals):
        raise FuzzrecError(f"This data has no rules for {goal!r}. Its goals are: {', '.join(model.goals)}.")
    found = {name: model.fitted.ranker(name).rules for name in model.goals if goal in (None, name)}
    if not (bases := {name: each for name, each in found.items() if each}):
        raise FuzzrecError(f"The model {model.name} has no rules. The default one, hybrid, does.")
    return bases
