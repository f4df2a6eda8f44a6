"""The options that say who is asking, and what their list may hold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from fuzzrec.cli.options import DataOptions, option
from fuzzrec.errors import NotFoundError

if TYPE_CHECKING:
    from fuzzrec.data.dataset import Dataset

PERSON, LIST = "For whom", "List"


@dataclass(frozen=True)
class PersonOptions:
    """A known user, a visitor's ratings and tastes, or both."""

    user: Annotated[str | None, option(PERSON, "--user ID", "A user in the data.")] = None
    like: Annotated[
        list[str] | None,
        option(PERSON, "--like ITEM[=RATING]", "An id or title. Bare, it gets the top rating."),
    ] = None
    dislike: Annotated[list[str] | None, option(PERSON, "--dislike ITEM", "It gets the lowest rating.")] = (
        None
    )
    prefer: Annotated[
        list[str] | None, option(PERSON, "--prefer CONDITION", "A taste, such as genres=Horror.")
    ] = None
    avoid: Annotated[
        list[str] | None, option(PERSON, "--avoid CONDITION", "A distaste, such as genres=Romance.")
    ] = None

    def __bool__(self) -> bool:
        return self != PersonOptions()

    def keywords(self, data: "Dataset") -> dict[str, Any]:
        """For `recommend` and `explain`."""
        from fuzzrec.cli import items

        if self.user is not None and data.users.find(self.user) < 0:
            raise NotFoundError(f"No user has the id {self.user!r}. For someone new, use --like instead.")
        ratings = items.ratings(data, self.like or [], self.dislike or [])
        return {"user": self.user, "ratings": ratings, "prefer": self.prefer, "avoid": self.avoid}


@dataclass(frozen=True)
class ListFlags:
    """What every list takes."""

    n: Annotated[int, option(LIST, "-n N", "How many items.")] = 10
    among: Annotated[
        list[str] | None, option(LIST, "--among ITEM|FILE", "Only these items, such as a stock list.")
    ] = None
    exclude: Annotated[list[str] | None, option(LIST, "--exclude ITEM|FILE", "Never these items.")] = None
    where: Annotated[
        list[str] | None, option(LIST, "--where CONDITION", "Only such items: genres=Horror, 'year>=1990'.")
    ] = None
    allow_seen: Annotated[bool, option(LIST, "--allow-seen", "Let in items already rated or seen.")] = False
    variety: Annotated[float, option(LIST, "--variety 0..1", "Give up score for a more varied list.")] = 0
    reasons: Annotated[
        bool, option(LIST, "--reasons", "Add a reason column to CSV and JSON. Tables always have one.")
    ] = False

    @property
    def files(self) -> list[str]:
        from fuzzrec.cli.items import is_file

        return [text for text in [*(self.among or ()), *(self.exclude or ())] if is_file(text)]

    def keywords(self, data: "Dataset", reading: DataOptions, for_people: bool) -> dict[str, Any]:
        """For `recommend` and `similar`, checked now so that a mistake does not wait for the fit."""
        from fuzzrec.cli import items
        from fuzzrec.ranking.selection import Selection

        options: Any = {
            "among": items.listed(data, self.among, **reading.of_any_table),
            "exclude": items.listed(data, self.exclude, **reading.of_any_table),
            "where": self.where,
            "allow_seen": self.allow_seen,
            "variety": self.variety,
        }
        Selection.of(data, self.n, options)
        return {"n": self.n, "reasons": self.reasons or for_people, **options}
