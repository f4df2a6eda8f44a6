"""What requests and answers look like, and their limits."""

from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictInt, StringConstraints

from fuzzrec.data import ids
from fuzzrec.models.question import LARGEST_GROUP
from fuzzrec.ranking.selection import ListOptions

LARGEST_BODY = 4 * 2**20
SHORT_LIST, LONGEST_LIST = 50, 1000
LARGEST_BATCH = 10_000
REPEATED = ("among", "exclude", "where", "cap", "boost", "pin", "history", "cart")
"""The parameters that a query may give several times."""


def _id(value: Any) -> str:
    if type(value) not in (int, str):
        raise ValueError("an id is text or a whole number")
    if not (id := ids.text(value)):
        raise ValueError("an id cannot be blank")
    id.encode()  # Half a surrogate pair raises a ValueError here.
    return id


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("text cannot hold a NUL character")
    value.encode()  # Half a surrogate pair raises a ValueError here.
    return value


def _rules(mark: str, given: Any) -> Any:
    """A body's object, as the texts that a query has. The library checks them."""
    return [f"{name}{mark}{value}" for name, value in given.items()] if isinstance(given, dict) else given


def path_id(segment: str) -> str:
    """Routes match the path as it was sent, so that an id may hold an escaped slash."""
    return _id(unquote(segment, errors="strict"))


Id = Annotated[str, BeforeValidator(_id, json_schema_input_type=str | StrictInt)]
PathId = Annotated[str, AfterValidator(path_id)]
Text = Annotated[str, StringConstraints(max_length=2000), AfterValidator(_text)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Length = Annotated[int, Field(ge=1, le=LONGEST_LIST)]
Ids = Annotated[list[Id], Field(max_length=10 * LARGEST_BATCH)]
Session = Annotated[list[Id], Field(max_length=LONGEST_LIST)]
Goal = Literal["next", "overall", "again", "cart"]
Conditions = Annotated[list[Text], Field(max_length=50, examples=[["genres=Horror"]])]
Caps = Annotated[
    list[Text],
    Field(max_length=10),
    BeforeValidator(partial(_rules, "="), json_schema_input_type=dict[str, int] | list[str]),
]
Boosts = Annotated[
    list[Text],
    Field(max_length=50),
    BeforeValidator(partial(_rules, ":"), json_schema_input_type=dict[str, float] | list[str]),
]
Prose = Annotated[str, StringConstraints(max_length=100_000), AfterValidator(_text)]
Value = Prose | Number | list[Text] | list[Number] | dict[Text, Number] | None


class Request(BaseModel, extra="forbid"):
    """A field with an unknown name is refused, so that a misspelled one does not pass unnoticed."""


class Search(Request):
    q: Text = Field(
        "", description="An id, or part of a title or attribute value. Left out, the most rated come first."
    )
    n: Length = 10
    offset: int = Field(0, ge=0, description="How many matches to skip.")


class Listing(Request):
    n: Length = 10
    among: Ids | None = Field(None, description="Only these items.")
    exclude: Ids = Field([], description="Never these items.")
    where: Conditions = Field([], description="Conditions on catalog values, such as year>=1990.")
    allow_seen: bool = False
    variety: float = Field(0, ge=0, le=1, description="How much score to give up for a more varied list.")
    cap: Caps = Field([], description='At most so many items share a value: {"category": 2}, or category=2.')
    boost: Boosts = Field([], description='Factors for scores: {"margin>=0.5": 1.2}, or margin>=0.5:1.2.')
    pin: Session = Field([], description="These items come first, if the list may hold them.")

    @property
    def is_simple(self) -> bool:
        """Whether the list is short, and needs no work on conditions, variety or business rules."""
        return self.n <= SHORT_LIST and not (self.where or self.variety or self.cap or self.boost or self.pin)

    def options(self) -> dict[str, Any]:
        """Those that were given, as keywords for the model."""
        given = self.model_fields_set & ListOptions.__optional_keys__
        return {name: getattr(self, name) for name in given}


class Occasion(Listing):
    """What a list is for, and what the person is doing just now. An explanation is of such a list."""

    goal: Goal | None = Field(None, description="By default next, where events have an order; else overall.")
    history: Session = Field([], description="The items of a session, oldest first.")
    cart: Session = Field([], description="The items in an order. The list is of what goes with them.")
    about: Text | None = Field(
        None, description="Words that the items must all fit, such as dark funny 1990s."
    )

    def stated(self) -> dict[str, Any]:
        """As keywords for the model."""
        stated = {"history": self.history, "cart": self.cart} | ({"goal": self.goal} if self.goal else {})
        return stated | {"n": self.n, **self.options()}


class UserListing(Occasion):
    @property
    def is_simple(self) -> bool:
        return super().is_simple and self.about is None and len(self.history) + len(self.cart) <= SHORT_LIST


class Visitor(Occasion):
    ratings: dict[Id, Number] = Field({}, max_length=LARGEST_BATCH, examples=[{"1": 5}])
    prefer: Conditions = []
    avoid: Conditions = []
    traits: dict[Text, Value] = Field({}, max_length=50, description="Their own attributes, such as an age.")
    group: list[Id] | None = Field(None, max_length=LARGEST_GROUP, description="Users to make one list for.")
    quantifier: Literal["all", "most"] = Field("all", description="How many of a group an item must suit.")
    model: Literal["ftm", "fprs"] | None = Field(None, description="A paper's method, in place of the model.")

    def stated(self) -> dict[str, Any]:
        return super().stated() | self.model_dump(
            include={"ratings", "prefer", "avoid", "traits", "quantifier"}
        )


class VisitorListing(Visitor):
    """A visitor's ratings and tastes, with the options of their list."""


class VisitorQuestion(Visitor):
    item: Id


class User(Request):
    user: Id


class Pair(User):
    item: Id


class Pairs(Request):
    pairs: list[Pair] = Field(max_length=LARGEST_BATCH)


class Problem(BaseModel):
    detail: str


class Pick(BaseModel, coerce_numbers_to_str=True):
    rank: int
    item: str
    title: str | None
    score: float
    confidence: float
    source: str
    reason: str


class Picks(BaseModel):
    items: list[Pick]
    unknown_words: list[str] = Field([], description="With `about`, its words that no item has.")
    unknown_items: list[str] = Field([], description="Those of the `cart` or `history` that were skipped.")


class GroupPick(Pick):
    degrees: dict[str, float] = Field({}, description="For a group, how far the item suits each member.")


class GroupPicks(Picks):
    items: list[GroupPick]  # type: ignore[assignment]


class Prospect(BaseModel, coerce_numbers_to_str=True):
    rank: int
    user: str
    score: float


class Audience(BaseModel):
    items: list[Prospect]


class Leaning(BaseModel):
    attribute: str
    value: str
    degree: float = Field(description="From -1 to 1.")
    label: str


class Taste(BaseModel):
    items: list[Leaning]


class Item(BaseModel):
    item: str
    title: str | None
    attributes: dict[str, float | str | list[str] | list[int] | dict[str, float]]
    memberships: dict[str, dict[str, float]]
    chosen: bool = Field(description="Whether anyone in the model's data has rated or bought it.")


class Items(BaseModel):
    items: list[Item]
    total: int = Field(description="How many items match in all.")


class Rated(BaseModel):
    item: str
    title: str | None
    rating: float


class RatedItems(BaseModel):
    items: list[Rated]


class Happened(BaseModel):
    item: str
    title: str | None
    event: str | None
    rating: float | None
    count: float | None
    time: float | None = Field(description="In seconds since 1970.")
    basket: str | None
    live: bool = Field(description="Whether it is newer than the model.")


class History(BaseModel):
    items: list[Happened]
    total: int


class Prediction(BaseModel):
    user: str
    item: str
    prediction: float
    source: str


class Predictions(BaseModel):
    items: list[Prediction]


class ScorePart(BaseModel, coerce_numbers_to_str=True):
    kind: str
    contribution: float
    text: str
    item: str | None
    title: str | None
    rating: float | None
    shared: dict[str, list[str]]


class Explanation(BaseModel, coerce_numbers_to_str=True):
    item: str
    title: str | None
    score: float
    confidence: float
    source: str
    rule: str
    reason: str
    parts: list[ScorePart]
    memberships: dict[str, dict[str, float]]


class Rule(BaseModel):
    goal: Goal
    rule: str
    effect: float


class Rules(BaseModel):
    items: list[Rule]


class About(BaseModel):
    model: str
    users: int
    items: int
    ratings: int
    scale: list[float] = Field(description="The lowest and the highest rating.")
    steps: list[float] = Field(description="The ratings to offer a person, rising. Empty if implicit.")
    fingerprint: str = Field(description="Differs between data sets, and outlasts refits and item changes.")
    sampled: bool = Field(description="Whether the papers' methods are fitted on only some of the users.")
    implicit: bool
    goals: list[Goal] = Field(description="Those that the data can teach.")
    attributes: dict[str, str]
    notes: list[str]


class Health(BaseModel):
    status: Literal["ready"]
    models_loaded: int
    model_file_refused: bool
