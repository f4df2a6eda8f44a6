"""What the service has been told about ratings, items and forgotten users since a data set was read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzzrec.data.dataset import Dataset
from fuzzrec.service.events import Coverage, Event, counts


class Fact(NamedTuple):
    """A row of the store. A later fact replaces one of the same kind, user and item.

    | kind | Says |
    |---|---|
    | rating | `number`, or null once taken back |
    | description | An item's title and attributes, as JSON `text` |
    | description:NAME | One of those alone: its kind and its value, as JSON `text` |
    | field:NAME | The same for a value that the model need not learn about, such as the stock |
    | withdrawn | `number` is 1, or 0 once offered again |
    | forgotten | The data set's own events by this user no longer count |
    | landmark | A rating or a title by which to recognize the data set; with no item, its fingerprint |
    """

    kind: str
    user_id: str = ""
    item_id: str = ""
    number: float | None = None
    text: str | None = None
    time: float = 0
    revision: int = 0

    @property
    def attribute(self) -> str:
        return self.kind.partition(":")[2]


@dataclass(frozen=True, eq=False)
class UserFeedback:
    """One user's feedback. Never changed in place, so that threads can share it."""

    forgotten: bool = False
    ratings: dict[str, Fact] = field(default_factory=dict)
    """By item, in the order in which they were last given."""

    def erases(self, item: str) -> bool:
        """Whether the data's own events of this user and item no longer count."""
        return self.forgotten or (item in self.ratings and self.ratings[item].number is None)


NO_FEEDBACK = UserFeedback()


@dataclass
class Feedback:
    """The facts so far, by user and by item."""

    by_user: dict[str, UserFeedback] = field(default_factory=dict)
    descriptions: dict[str, tuple[Fact, ...]] = field(default_factory=dict)
    """By item, oldest first. Only the first can be a whole one."""
    fields: dict[tuple[str, str], Fact] = field(default_factory=dict)
    """By item and attribute."""
    withdrawals: dict[str, bool] = field(default_factory=dict)
    forgotten: set[str] = field(default_factory=set)

    def add(self, facts: Iterable[Fact]) -> "Feedback":
        """Take in facts, oldest first."""
        changed: dict[str, UserFeedback] = {}
        for fact in facts:
            kind, user, item = fact[:3]
            if kind == "rating":
                if user not in changed:
                    changed[user] = UserFeedback(self.of(user).forgotten, dict(self.of(user).ratings))
                changed[user].ratings.pop(item, None)
                changed[user].ratings[item] = fact
            elif kind == "forgotten":
                changed[user] = UserFeedback(forgotten=True)
                self.forgotten.add(user)
            elif kind == "description":
                self.descriptions[item] = (fact,)
            elif kind.startswith("description:"):
                self.descriptions[item] = (
                    *(f for f in self.descriptions.get(item, ()) if f.kind != kind),
                    fact,
                )
                self.fields.pop((item, fact.attribute), None)
            elif kind.startswith("field:"):
                self.fields[item, fact.attribute] = fact
            elif kind == "withdrawn":
                self.withdrawals[item] = bool(fact.number)
        self.by_user.update(changed)
        return self

    def of(self, user: str) -> UserFeedback:
        return self.by_user.get(user, NO_FEEDBACK)

    def withdrawn(self, before: Iterable[str]) -> frozenset[str]:
        """The items not on offer, given those that a data set had withdrawn."""
        latest = dict.fromkeys(before, True) | self.withdrawals
        return frozenset(item for item, out in latest.items() if out)

    def news(self, data: Dataset, coverage: Coverage, events: Iterable[Event]) -> list[Event]:
        """Of some stored events, those that add to what is left of the data."""
        return [
            event
            for event in events
            if (not coverage.holds(event) or self.of(event.user).erases(event.item)) and counts(data, event)
        ]
