"""What the console calls the things in a data set."""

from pydantic import BaseModel

from fuzzrec.data import verbs
from fuzzrec.data.dataset import Dataset

_NOUNS = {
    "bought": {"user": "customer", "item": "product", "event": "order line", "basket": "order"},
    "borrowed": {"user": "borrower", "event": "loan"},
    "watched": {"user": "viewer"},
    "read": {"user": "reader"},
}


class Vocabulary(BaseModel):
    """Nouns whose plural takes an s, and a verb in the past tense."""

    verb: str
    user: str = "user"
    item: str = "item"
    event: str = "event"
    basket: str = "basket"

    @classmethod
    def of(cls, data: Dataset) -> "Vocabulary":
        """
        >>> import fuzzrec
        >>> Vocabulary.of(fuzzrec.read({"user": [1, 1], "item": [7, 7], "event": ["view", "buy"]}))
        Vocabulary(verb='chose', user='customer', item='product', event='event', basket='order')
        """
        if not data.implicit:
            return cls(verb="rated", event="rating")
        # A shop that also logs views is still a shop, though its people no longer all did one thing.
        if data.verb == verbs.CHOSE and any(verbs.verb([kind]) == "bought" for kind in data.kinds.texts):
            return cls(verb=data.verb, **_NOUNS["bought"] | {"event": "event"})
        return cls(verb=data.verb, **_NOUNS.get(data.verb, {}))
