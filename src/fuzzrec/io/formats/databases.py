"""The result of a SQL query as a Table. The database is never changed."""

import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import polars as pl

from fuzzrec.errors import FuzzrecError, needs_extra
from fuzzrec.io.formats.files import locate
from fuzzrec.io.table import Table, series

_BATCH = 100_000
_TEXTS_AND_COMMENTS = r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/"""
_READS = r"[\s(]*(select|with|values|table|from)\b"
# A second statement could do anything. Every way to add rows has an INTO.
_WRITES = r";\s*[^\s;]|\binto\b|\bdelete\s+from\b|\bupdate\b.*\bset\b"


def is_query(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"\s*(select|with)\s", source, re.IGNORECASE))


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[\w+]{2,}://", source))


def read_query(database: Any, query: str, name: str) -> Table:
    """`database` is a SQLite file, a URL, a SQLAlchemy engine or connection, or a DB-API connection."""
    # A caller's connection may commit by itself, so a change must be refused before it is sent.
    words = re.sub(_TEXTS_AND_COMMENTS, " ", str(query).lower(), flags=re.DOTALL)
    if not re.match(_READS, words) or re.search(_WRITES, words, re.DOTALL):
        raise FuzzrecError(f"Did not run {name}: a database is read-only to fuzzrec. Give one SELECT.")
    try:
        with ExitStack() as stack:
            cursor = _connect(database, stack)
            # DuckDB's connection is its own cursor. A new one would not see its temporary tables.
            if not hasattr(cursor, "fetchmany"):
                cursor = stack.enter_context(closing(cursor.cursor()))
            cursor.execute(query)
            header = [column[0] for column in cursor.description or ()]
            batches = []
            while header and (rows := cursor.fetchmany(_BATCH)):
                if isinstance(rows[0], Mapping):
                    header, rows = list(rows[0]), [row.values() for row in rows]
                columns = enumerate(zip(*rows, strict=True))
                batches.append(pl.DataFrame({str(at): series(cells) for at, cells in columns}))
            frame = pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame()
    except (FuzzrecError, MemoryError):
        raise
    except Exception as error:  # Each driver has its own family of errors.
        cause = re.sub(r"://\S*@", "://", str(getattr(error, "orig", error)).strip().partition("\n")[0])
        raise FuzzrecError(f"Could not run {name}: {cause.rstrip('.')}.") from error
    return Table.of(name, frame.get_columns(), header)


def _connect(database: Any, stack: ExitStack) -> Any:
    if isinstance(database, str) and database.startswith("sqlite:///"):
        database = database.removeprefix("sqlite:///")
    if is_url(database):
        database = _engine(database)
    if isinstance(database, str | os.PathLike):
        if not (path := locate(database)[0]).is_file():
            raise FuzzrecError(f"There is no database file {str(path)!r}.")
        return stack.enter_context(closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)))
    if hasattr(database, "raw_connection"):
        connection = stack.enter_context(closing(database.raw_connection()))
        if database.dialect.name == "postgresql":
            # A SELECT can call a function that writes. An autocommit engine begins no transaction.
            cursor = stack.enter_context(closing(connection.cursor()))
            cursor.execute("BEGIN READ ONLY" if connection.autocommit else "SET TRANSACTION READ ONLY")
            stack.callback(cursor.execute, "ROLLBACK")
        return connection
    if hasattr(database, "exec_driver_sql"):
        return database.connection
    if not hasattr(database, "cursor"):
        raise FuzzrecError("--query needs a database as the source: a SQLite file, a URL or a connection.")
    return database


def _engine(url: str) -> Any:
    url_with_driver = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
    with needs_extra("serve"):
        from sqlalchemy import NullPool, create_engine

        try:
            return create_engine(url_with_driver, poolclass=NullPool)
        except ModuleNotFoundError as error:
            if error.name == "psycopg":  # This is the only driver that the extra brings.
                raise
            driver = "mysqlclient" if error.name == "MySQLdb" else error.name
            address = f"A {url.partition(':')[0]}:// address"
            raise FuzzrecError(f"{address} needs the driver {driver}, which is not installed.") from error
