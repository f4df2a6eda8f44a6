"""Feedback kept in SQLite or PostgreSQL. A write returns only once it is durable."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError, needs_extra
from fuzzrec.service.feedback import Fact, applied, fingerprint, landmarks, mismatch
from fuzzrec.service.spelling import decoded, encoded, key, merged

with needs_extra("serve"):
    import sqlalchemy as sql
    from sqlalchemy.dialects import postgresql, sqlite

VERSION = 1
PATIENCE = 10
"""Seconds to wait for a connection or a lock."""

_schema = sql.MetaData()
_head = sql.Table(
    "fuzzrec_store",
    _schema,
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False),
)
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

# These last for one transaction, since a pooler such as PgBouncer then lends the connection to others.
# The second keeps a host that dies in mid-write from holding the revision's lock.
_POSTGRESQL_SETTINGS = f"""
    SELECT set_config('lock_timeout', '{PATIENCE}s', true),
        set_config('idle_in_transaction_session_timeout', '{3 * PATIENCE}s', true),
        CASE WHEN current_setting('synchronous_commit') = 'off'
            THEN set_config('synchronous_commit', 'on', true) END
"""


class UnavailableError(FuzzrecError):
    """The store cannot be read or written just now."""


def fold_in(data: Dataset, store: str | PathLike[str]) -> Dataset:
    """The data with a store's ratings, deletions, added and withdrawn items and forgotten users applied."""
    with closing(Store(store, create=False)) as opened:
        return applied(data, opened.about(data))


class Store:
    """The latest facts, each stamped with the revision that wrote it, so that readers can catch up."""

    def __init__(self, place: str | PathLike[str], create: bool = True) -> None:
        url = _url(str(place))
        self._file = Path(str(url.database)) if url.drivername == "sqlite" else None
        self.name = str(self._file or url.set(drivername="postgresql", query={}))
        if self._file and not self._file.is_file():
            if not create:
                raise FuzzrecError(f"There is no store at {self.name}.")
            try:
                self._file.touch(0o600, exist_ok=False)
            except OSError as error:
                if not self._file.is_file():
                    message = f"Cannot create {self.name}: {error.strerror}. Choose another --store."
                    raise FuzzrecError(message) from None
        self._engine = _engine(url)
        # SQLite makes a blocked caller sleep and retry, which is slower than a queue and can starve it.
        self._turn = threading.Lock() if self._file else nullcontext()
        self._prepare(create)
        self._watch = sqlite3.connect(self._file, timeout=0, check_same_thread=False) if self._file else None

    def close(self) -> None:
        self._engine.dispose()
        if self._watch:
            self._watch.close()

    def surely_at(self, revision: int) -> bool:
        """Whether nothing was written since. It never waits: where it would have to, it says no."""
        if self._watch is None:
            return False
        try:
            return self._watch.execute("SELECT revision FROM fuzzrec_store").fetchall() == [(revision,)]
        except sqlite3.Error:
            return False

    def read(self, since: int = 0) -> tuple[int, list[Fact]]:
        """The store's revision, and the facts written after revision `since`, oldest first."""
        with self._transaction() as connection:
            revision, rows = _rows(connection, since)
        facts = [decoded(row) for row in rows]
        if [encoded(fact) for fact in facts] == rows:
            return revision, facts
        # A store that cannot be written just now can still be read.
        with suppress(UnavailableError):
            self._normalize()
        return revision, merged(facts)

    def write(self, facts: Sequence[Fact]) -> None:
        """Store all of these or none."""
        with self._transaction() as connection:
            revision = _advance(connection)
            for fact in facts:
                if fact.kind == "forgotten":
                    connection.execute(_facts.delete().where(_facts.c.user_id == key(fact.user_id)))
            self._put(connection, facts, revision)

    def about(self, data: Dataset) -> list[Fact]:
        """Every fact, provided that they are about this data."""
        facts = self.read()[1]
        if reason := mismatch(data, facts):
            raise FuzzrecError(f"Cannot use the store {self.name}: {reason}. Choose another with --store.")
        return facts

    def claim(self, data: Dataset) -> str:
        """Check that the store is about this data, and note how to recognize the data as it now is.

        Returns the fingerprint of the data that the store was first used with.
        """
        known = {fact[:5] for fact in self.about(data) if fact.kind == "landmark"}
        first = next((text for _, _, item, _, text in known if not item), None) or fingerprint(data)
        marks = [*landmarks(data), Fact("landmark", text=first)]
        if known == {mark[:5] for mark in marks}:
            return first
        # On a full disk the old landmarks will do, and lists can still be served.
        with suppress(UnavailableError) if known else nullcontext(), self._transaction() as connection:
            revision = _advance(connection)
            connection.execute(_facts.delete().where(_facts.c.kind == "landmark"))
            forgotten = set(connection.scalars(sql.select(_facts.c.user_id).filter_by(kind="forgotten")))
            self._put(connection, [mark for mark in marks if key(mark.user_id) not in forgotten], revision)
        return first

    def _normalize(self) -> None:
        """Move rows to their ids' one key, where forgetting a user finds them."""
        with self._transaction() as connection:
            _advance(connection)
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
            insert = sqlite.insert(_facts) if self._file else postgresql.insert(_facts)
            newer = {c.name: insert.excluded[c.name] for c in _facts.c if not c.primary_key}
            upsert = insert.on_conflict_do_update(index_elements=_facts.primary_key, set_=newer)
            connection.execute(upsert, rows)

    def _prepare(self, create: bool) -> None:
        with self._transaction() as connection:
            encoding = "UTF8" if self._file else connection.scalar(sql.text("SHOW server_encoding"))
            if create and encoding != "UTF8":
                raise FuzzrecError(
                    f"Cannot use the store {self.name}: its encoding, {encoding}, is not safe for all text. "
                    "Use a database made with ENCODING 'UTF8'."
                )
            if create:  # Workers may start together.
                lock = "BEGIN IMMEDIATE" if self._file else "SELECT pg_advisory_xact_lock(7020)"
                connection.exec_driver_sql(lock)
            tables = sql.inspect(connection).get_table_names()
            if _head.name not in tables:
                if not create or (self._file and tables):
                    raise FuzzrecError(f"{self.name} is not a fuzzrec store.")
                _schema.create_all(connection)
                connection.execute(_head.insert().values(version=VERSION, revision=0))
            if (version := connection.execute(sql.select(_head.c.version)).scalar_one()) > VERSION:
                raise FuzzrecError(
                    f"The store {self.name} has schema version {version}, newer than this fuzzrec reads "
                    f"({VERSION}). Upgrade fuzzrec."
                )

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                if not self._file:
                    connection.exec_driver_sql(_POSTGRESQL_SETTINGS)
                yield connection
        except sql.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise UnavailableError(f"Cannot use the store {self.name}: {cause}.") from error


def _rows(connection: sql.Connection, since: int) -> tuple[int, list[Fact]]:
    """The store's revision, and the rows written after `since`."""
    # One statement is one snapshot, so no batch is seen in part.
    query = sql.select(_head.c.revision, *(_facts.c[name] for name in Fact._fields))
    query = query.select_from(_head.outerjoin(_facts, _facts.c.revision > since))
    rows = connection.execute(query.order_by(_facts.c.revision, _facts.c.time)).all()
    return rows[0][0], [Fact(*row[1:]) for row in rows if row[1]]


def _advance(connection: sql.Connection) -> int:
    """The next revision. Its row stays locked until the commit, so revisions appear in order."""
    connection.execute(_head.update().values(revision=_head.c.revision + 1))
    return int(connection.execute(sql.select(_head.c.revision)).scalar_one())


def _url(place: str) -> sql.URL:
    if "://" not in place or place.startswith("sqlite:///"):
        path = Path(place.removeprefix("sqlite:///")).expanduser()
        return sql.URL.create("sqlite", database=str(path.absolute()))
    with suppress(sql.exc.ArgumentError, ValueError):
        if (url := sql.make_url(place)).get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
    raise FuzzrecError("A store is a file, or a URL such as postgresql://user@host/database.")


def _engine(url: sql.URL) -> sql.Engine:
    if url.drivername != "sqlite":
        options = {
            "connect_timeout": PATIENCE,
            "tcp_user_timeout": 1000 * PATIENCE,
            "client_encoding": "utf8",
            # Behind a pooler, the next transaction may run where a statement was never prepared.
            "prepare_threshold": None,
        }
        pool = {"pool_pre_ping": True, "pool_timeout": PATIENCE}
        with needs_extra("serve"):
            # Writers queue for the revision. At a stricter level, all but the first would fail instead.
            return sql.create_engine(url, connect_args=options, isolation_level="READ COMMITTED", **pool)
    engine = sql.create_engine(url, connect_args={"timeout": PATIENCE})

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # The rollback journal stays, since before SQLite 3.51.3 concurrent writers can corrupt a WAL
        # database. With that journal only EXTRA makes a commit survive a power cut.
        for pragma in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
