"""A connection to SQLite or PostgreSQL, set up so that a commit is durable and no wait is endless."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from fuzzrec.errors import FuzzrecError, needs_extra

with needs_extra("serve"):
    import sqlalchemy as sql
    from sqlalchemy.dialects import postgresql, sqlite

PATIENCE = 10
"""Seconds to wait for a connection or a lock."""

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


class Database:
    def __init__(self, place: str | PathLike[str], create: bool) -> None:
        url = _url(str(place))
        self.file = Path(str(url.database)) if url.drivername == "sqlite" else None
        self.name = str(self.file or url.set(drivername="postgresql", query={}))
        if self.file and not self.file.is_file():
            if not create:
                raise FuzzrecError(f"There is no store at {self.name}.")
            try:
                self.file.touch(0o600, exist_ok=False)
            except OSError as error:
                if not self.file.is_file():
                    message = f"Cannot create {self.name}: {error.strerror}. Choose another --store."
                    raise FuzzrecError(message) from None
        self._engine = _engine(url)
        # SQLite makes a blocked caller sleep and retry, which is slower than a queue and can starve it.
        self._turn = threading.Lock() if self.file else nullcontext()
        self._reader = sqlite3.connect(self.file, timeout=0, check_same_thread=False) if self.file else None
        self._reading = threading.Lock()

    def close(self) -> None:
        self._engine.dispose()
        if self._reader:
            with self._reading:
                self._reader.close()

    def insert(self, table: sql.Table) -> Any:
        """A statement that can say what to do on a conflict."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    def rows_at_once(self, query: str, values: Mapping[str, Any]) -> list[Any] | None:
        """A query's rows, or None where that would mean waiting: for a writer, or for the network."""
        if self._reader is None or not self._reading.acquire(blocking=False):
            return None
        try:
            return self._reader.execute(query, values).fetchall()
        except sqlite3.Error:
            return None
        finally:
            self._reading.release()

    def rows(self, query: str, values: Mapping[str, Any]) -> list[Any]:
        if (rows := self.rows_at_once(query, values)) is not None:
            return rows
        # One statement needs no transaction around it, which would take three more trips to the server.
        with self._turn, self._reporting(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            return list(connection.execute(sql.text(query), values))

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        with self._turn, self._reporting(), self._engine.begin() as connection:
            if not self.file:
                connection.exec_driver_sql(_POSTGRESQL_SETTINGS)
            yield connection

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sql.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise UnavailableError(f"Cannot use the store {self.name}: {cause}.") from error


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
