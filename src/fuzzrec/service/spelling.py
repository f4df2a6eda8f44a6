"""How a fact's ids are written in the store, so that each id has one key, and any id fits."""

import hashlib
import json
from collections.abc import Iterable
from operator import attrgetter

from fuzzrec.data import ids
from fuzzrec.service.feedback import Fact

LONGEST_KEY = 256
"""Two keys of this many characters fit in a row of a PostgreSQL index."""
_DIGEST = " sha256:"
"""No id begins with a space, so none is mistaken for a digest."""


def key(id: str) -> str:
    """The id itself, or a digest of it if PostgreSQL could not index it."""
    if len(id) <= LONGEST_KEY and "\0" not in id:
        return id
    return _DIGEST + digest(id)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def encoded(fact: Fact) -> Fact:
    """A fact as a row. Where a key is a digest, the whole ids are kept with the text."""
    user, item = key(fact.user_id), key(fact.item_id)
    if (user, item) == (fact.user_id, fact.item_id):
        return fact
    return fact._replace(user_id=user, item_id=item, text=json.dumps([fact.user_id, fact.item_id, fact.text]))


def decoded(row: Fact) -> Fact:
    """A row as a fact. Version 0.1.0 stored ids as they were sent, so they are normalized here."""
    kind, user, item, number, text, time, revision = row
    if user.startswith(_DIGEST) or item.startswith(_DIGEST):
        user, item, text = json.loads(str(text))
    return Fact(kind, ids.text(user), ids.text(item), number, text, time, revision)


def merged(facts: Iterable[Fact]) -> list[Fact]:
    """What would be left of these facts, oldest first, had their ids been normalized when they came."""
    latest = sorted({fact[:3]: fact for fact in facts}.values(), key=attrgetter("revision", "time"))
    forgotten = {fact.user_id: fact.revision for fact in latest if fact.kind == "forgotten"}
    # Forgetting a user erases their earlier facts, and any landmark that holds a rating of theirs.
    kept = (fact for fact in latest if fact.revision >= forgotten.get(fact.user_id, 0))
    return [fact for fact in kept if fact.kind != "landmark" or fact.user_id not in forgotten]
