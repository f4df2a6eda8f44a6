"""What the service is told, kept in SQLite or PostgreSQL. A write returns only once it is durable."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from os import PathLike
from typing import Any

from fuzzrec.data.actions import family
from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, needs_extra
from fuzzrec.service.database import Database, UnavailableError
from fuzzrec.service.events import Event, Sent
from fuzzrec.service.feedback import Fact
from fuzzrec.service.landmarks import fingerprint, landmarks, mismatch
from fuzzrec.service.spelling import decoded, digest, encoded, key, merged

with needs_extra("serve"):
    import sqlalchemy as sql

VERSION = 2
MOST_EVENTS = 10_000
"""Of a user's events since the fit, only this many count until the next. A robot must not slow others."""
MOST_FOR_AUDIENCES = 200_000
"""An audience looks at everyone, so it takes only this many of the events since the fit."""
_PAGE = 20_000

_schema = sql.MetaData()
_head = sql.Table(
    "fuzzrec_store",
    _schema,
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False),
    sql.Column("logged", sql.BigInteger),
    sql.Column("identity", sql.Text),
)
"""One row. `revision` is that of the latest facts, and `logged` that of the latest events."""
_facts = sql.Table(
    "fuzzrec_facts",
    _schema,
    sql.Column("user_id", sql.Text, primary_key=True),
    sql.Column("item_id", sql.Text, primary_key=True),
    sql.Column("kind", sql.Text, primary_key=True),
    sql.Column("number", sql.Double),
    sql.Column("text", sql.Text),
    sql.Column("time", sql.Double, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False, index=True),
)
_events = sql.Table(
    "fuzzrec_events",
    _schema,
    sql.Column("revision", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
    sql.Column("user_id", sql.Text, nullable=False),
    sql.Column("long_user_id", sql.Text),
    sql.Column("item_id", sql.Text, nullable=False),
    sql.Column("kind", sql.Text),
    sql.Column("rating", sql.Double),
    sql.Column("count", sql.Double),
    sql.Column("time", sql.Double, nullable=False),
    sql.Column("basket", sql.Text),
    sql.Column("digest", sql.Text),
    # This finds a user's events, and refuses a second copy of one that came with an id.
    sql.Index("fuzzrec_events_by_user", "user_id", "digest", unique=True),
)
_turns = sql.Table(
    "fuzzrec_turns",
    _schema,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("time", sql.Double, nullable=False),
)
_EVENTS = (
    "SELECT coalesce(long_user_id, user_id), item_id, kind, rating, count, time, basket, revision "
    "FROM fuzzrec_events WHERE revision > :since"
)
_OWN_EVENTS = f"{_EVENTS} AND user_id = :user ORDER BY revision + 0 DESC LIMIT {MOST_EVENTS}"
"""The `+ 0` keeps a planner from walking everyone's events in order, in search of one user's."""


class Store:
    """The latest facts and a log of events, each stamped with its revision so that readers can catch up.

    A revision is the time in microseconds, or later. So it goes on rising when a backup is restored.
    """

    def __init__(self, place: str | PathLike[str], create: bool = True) -> None:
        self._database = Database(place, create)
        self.name = self._database.name
        try:
            self.identity = self._prepare(create)
        except FuzzrecError:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def revision(self) -> int:
        """That of the latest write of any kind."""
        return int(max(self._database.rows("SELECT revision, logged FROM fuzzrec_store", {})[0]))

    def surely_at(self, revision: int) -> bool:
        """Whether no fact was written since. It never waits: where it would have to, it says no."""
        return self._database.rows_at_once("SELECT revision FROM fuzzrec_store", {}) == [(revision,)]

    def read(self, since: int = 0) -> tuple[int, list[Fact]]:
        """The revision of the latest facts, and those written after revision `since`, oldest first."""
        if since and self._database.rows("SELECT revision FROM fuzzrec_store", {})[0][0] == since:
            return since, []
        with self._database.transaction() as connection:
            revision, rows = _rows(connection, since)
        facts = [decoded(row) for row in rows]
        if [encoded(fact) for fact in facts] == rows:
            return revision, facts
        # A store that cannot be written just now can still be read.
        with suppress(UnavailableError):
            self._normalize()
        return revision, merged(facts)

    def write(self, facts: Sequence[Fact]) -> None:
        """Store all of these or none. Forgetting a user, or taking a rating back, erases the events too."""
        with self._database.transaction() as connection:
            revision = _advance(connection, _head.c.revision)
            for fact in facts:
                if fact.kind == "forgotten":
                    for table in (_facts, _events):
                        connection.execute(table.delete().filter_by(user_id=key(fact.user_id)))
                elif fact.kind == "rating" and fact.number is None and "\0" not in fact.item_id:
                    pair = {"user_id": key(fact.user_id), "item_id": fact.item_id}
                    connection.execute(_events.delete().filter_by(**pair))
            self._put(connection, facts, revision)

    def append(self, events: Sequence[Sent]) -> list[bool]:
        """Store all of these or none. Returns which are new: not those whose id had come before."""
        if not events:
            return []
        with self._database.transaction() as connection:
            first = _advance(connection, _head.c.logged, len(events)) - len(events) + 1
            rows = [_row(id, event, first + at) for at, (id, event) in enumerate(events)]
            connection.execute(self._database.insert(_events).on_conflict_do_nothing(), rows)
            new = set(connection.scalars(sql.select(_events.c.revision).where(_events.c.revision >= first)))
        return [first + at in new for at in range(len(events))]

    def events_of(self, user: str, since: int = 0, wait: bool = True) -> list[Event] | None:
        """A user's events after a revision, in the order stored. None if it would have to `wait`."""
        read = self._database.rows if wait else self._database.rows_at_once
        rows = read(_OWN_EVENTS, {"user": key(user), "since": since})
        return None if rows is None else list(map(Event._make, reversed(rows)))

    def events(self, since: int, until: int) -> Iterator[list[Event]]:
        """Everyone's, in the order stored. They come a page at a time, so that no writer waits long."""
        query = f"{_EVENTS} AND revision <= :until ORDER BY revision LIMIT {_PAGE}"
        while rows := self._database.rows(query, {"since": since, "until": until}):
            yield (page := list(map(Event._make, rows)))
            since = page[-1].revision

    def latest_events(self, since: int) -> list[Event]:
        """Everyone's latest, in the order stored."""
        query = f"{_EVENTS} ORDER BY revision DESC LIMIT {MOST_FOR_AUDIENCES}"
        return list(map(Event._make, reversed(self._database.rows(query, {"since": since}))))

    def take_turn(self, name: str, seconds: float) -> bool:
        """True for one caller in each period, whatever its process or host."""
        now = time.time()
        insert = self._database.insert(_turns).values(name=name, time=now)
        taking = insert.on_conflict_do_update(
            index_elements=["name"], set_={"time": now}, where=_turns.c.time <= now - seconds
        )
        with self._database.transaction() as connection:
            return connection.execute(taking.returning(_turns.c.name)).first() is not None

    def about(self, data: Dataset) -> tuple[int, list[Fact]]:
        """As `read` from the start, provided that the facts are about this data."""
        revision, facts = self.read()
        if reason := mismatch(data, facts, self._has_events):
            raise FuzzrecError(f"Cannot use the store {self.name}: {reason}. Choose another with --store.")
        return revision, facts

    def claim(self, data: Dataset) -> str:
        """Check that the store is about this data, and note how to recognize the data as it now is.

        Returns the fingerprint of the data that the store was first used with.
        """
        known = {fact[:5] for fact in self.about(data)[1] if fact.kind == "landmark"}
        first = next((text for _, _, item, _, text in known if not item), None) or fingerprint(data)
        marks = [*landmarks(data), Fact("landmark", text=first)]
        if known == {mark[:5] for mark in marks}:
            return first
        # On a full disk the old landmarks will do, and lists can still be served.
        with (
            suppress(UnavailableError) if known else nullcontext(),
            self._database.transaction() as connection,
        ):
            revision = _advance(connection, _head.c.revision)
            connection.execute(_facts.delete().where(_facts.c.kind == "landmark"))
            forgotten = set(connection.scalars(sql.select(_facts.c.user_id).filter_by(kind="forgotten")))
            self._put(connection, [mark for mark in marks if key(mark.user_id) not in forgotten], revision)
        return first

    def _has_events(self, user: str, item: str) -> bool:
        return any(event.item == item for event in self.events_of(user) or ())

    def _normalize(self) -> None:
        """Move rows to their ids' one key, where forgetting a user finds them."""
        with self._database.transaction() as connection:
            _advance(connection, _head.c.revision)
            rows = _rows(connection, 0)[1]
            wanted = {encoded(fact) for fact in merged(map(decoded, rows))}
            for row in set(rows) - wanted:
                stale = _facts.delete().filter_by(kind=row.kind, user_id=row.user_id, item_id=row.item_id)
                connection.execute(stale)
            if moved := wanted - set(rows):
                connection.execute(_facts.insert(), [row._asdict() for row in moved])

    def _put(self, connection: sql.Connection, facts: Sequence[Fact], revision: int) -> None:
        now = time.time()
        # A table keeps no order, so a microsecond between the facts of a batch records theirs.
        stamped = (fact._replace(time=now + at / 1e6, revision=revision) for at, fact in enumerate(facts))
        if rows := list({fact[:3]: encoded(fact)._asdict() for fact in stamped}.values()):
            insert = self._database.insert(_facts)
            newer = {c.name: insert.excluded[c.name] for c in _facts.c if not c.primary_key}
            upsert = insert.on_conflict_do_update(index_elements=_facts.primary_key, set_=newer)
            connection.execute(upsert, rows)

    def _prepare(self, create: bool) -> str:
        """Make the tables, or bring older ones up to date, in one transaction. Returns the identity."""
        file = self._database.file
        with self._database.transaction() as connection:
            encoding = "UTF8" if file else connection.scalar(sql.text("SHOW server_encoding"))
            if create and encoding != "UTF8":
                raise FuzzrecError(
                    f"Cannot use the store {self.name}: its encoding, {encoding}, is not safe for all text. "
                    "Use a database made with ENCODING 'UTF8'."
                )
            # Workers may start together.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if file else "SELECT pg_advisory_xact_lock(7020)")
            tables = sql.inspect(connection).get_table_names()
            if _head.name not in tables:
                if not create or (file and tables):
                    raise FuzzrecError(f"{self.name} is not a fuzzrec store.")
                _head.create(connection)
                connection.execute(_head.insert().values(version=0, revision=0))
            if (version := connection.execute(sql.select(_head.c.version)).scalar_one()) > VERSION:
                raise FuzzrecError(
                    f"The store {self.name} has schema version {version}, newer than this fuzzrec reads "
                    f"({VERSION}). Upgrade fuzzrec."
                )
            if version == 1:
                for column in ("logged BIGINT", "identity TEXT"):
                    connection.exec_driver_sql(f"ALTER TABLE fuzzrec_store ADD COLUMN {column}")
            if version < VERSION:
                _schema.create_all(connection)
                connection.execute(
                    _head.update().values(version=VERSION, logged=0, identity=uuid.uuid4().hex)
                )
            return str(connection.execute(sql.select(_head.c.identity)).scalar_one())


def _row(id: str | None, event: Event, revision: int) -> dict[str, Any]:
    user, item, kind, rating, count, time, basket, _ = event
    return {
        "revision": revision,
        "user_id": (short := key(user)),
        "long_user_id": None if short == user else user,
        "item_id": item,
        "kind": kind,
        "rating": rating,
        "count": count,
        "time": time,
        "basket": basket,
        # With only the id, an order's number would keep one of its lines, and none of its returns.
        "digest": id and digest(f"{id}\0{item}\0{family(kind or '')}")[:32],
    }


def _rows(connection: sql.Connection, since: int) -> tuple[int, list[Fact]]:
    """The revision of the latest facts, and the rows written after `since`."""
    # One statement is one snapshot, so no batch is seen in part.
    query = sql.select(_head.c.revision, *(_facts.c[name] for name in Fact._fields))
    query = query.select_from(_head.outerjoin(_facts, _facts.c.revision > since))
    rows = connection.execute(query.order_by(_facts.c.revision, _facts.c.time)).all()
    return rows[0][0], [Fact(*row[1:]) for row in rows if row[1]]


def _advance(connection: sql.Connection, counter: sql.Column[int], by: int = 1) -> int:
    """The last of some new revisions. Their row stays locked until the commit, so they appear in order."""
    greatest = "max" if connection.dialect.name == "sqlite" else "greatest"
    update = f"UPDATE fuzzrec_store SET {counter.name} = {greatest}(revision, logged, :now) + :by"
    connection.execute(sql.text(update), {"now": time.time_ns() // 1000, "by": by})
    return int(connection.execute(sql.select(counter)).scalar_one())
