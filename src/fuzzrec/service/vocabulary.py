"""What the console calls the things in a data set."""

from pydantic import BaseModel, Field

from fuzzrec.data import verbs
from fuzzrec.data.dataset import Dataset

_NOUNS = {
    "bought": {"user": "customer", "item": "product", "event": "order line", "basket": "order"},
    "borrowed": {"user": "borrower", "event": "loan"},
    "watched": {"user": "viewer"},
    "read": {"user": "reader"},
}


class Vocabulary(BaseModel):
    """Nouns whose plural takes an s, and verbs in the past tense."""

    verb: str
    plain: str = Field(description="The verb for an event that names no kind.")
    user: str = "user"
    item: str = "item"
    event: str = "event"
    basket: str = "basket"

    @classmethod
    def of(cls, data: Dataset) -> "Vocabulary":
        """
        >>> import fuzzrec
        >>> words = Vocabulary.of(fuzzrec.read({"user": [1, 1], "item": [7, 7], "event": ["view", "buy"]}))
        >>> words.user, words.verb, words.event
        ('customer', 'chose', 'event')
        """
        if not data.implicit:
            return cls(verb="rated", plain="rated", event="rating")
        plain = verbs.verb(data.headings)
        nouns = _NOUNS.get(data.verb, {})
        # A shop that also logs views is still a shop, though its people no longer all did one thing.
        if data.verb == verbs.CHOSE and "bought" in (plain, *(verbs.of_kind(k) for k in data.kinds.texts)):
            nouns = _NOUNS["bought"] | {"event": "event"}
        return cls(verb=data.verb, plain=plain, **nouns)
