"""The result of a SQL query as a Table. Nothing is ever committed."""

import os
import re
import sqlite3
from contextlib import ExitStack, closing
from typing import Any

import polars as pl

from fuzzrec.data.files import locate
from fuzzrec.data.table import Table, series
from fuzzrec.errors import FuzzrecError, needs_extra

_BATCH = 100_000


def is_query(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"\s*(select|with)\s", source, re.IGNORECASE))


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[\w+]{2,}://", source))


def read_query(database: Any, query: str, name: str) -> Table:
    """`database` is a SQLite file, a URL, a SQLAlchemy engine or connection, or a DB-API connection."""
    try:
        with ExitStack() as stack:
            cursor = stack.enter_context(closing(_connect(database, stack).cursor()))
            cursor.execute(query)
            header = [column[0] for column in cursor.description or ()]
            batches = []
            while header and (rows := cursor.fetchmany(_BATCH)):
                batches.append(
                    pl.DataFrame({str(at): series(c) for at, c in enumerate(zip(*rows, strict=True))})
                )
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
        with needs_extra("serve"):
            from sqlalchemy import NullPool, create_engine

            url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", database)
            database = create_engine(url, poolclass=NullPool)
    if isinstance(database, str | os.PathLike):
        if not (path := locate(database)[0]).is_file():
            raise FuzzrecError(f"There is no database file {str(path)!r}.")
        return stack.enter_context(closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)))
    if hasattr(database, "raw_connection"):
        connection = stack.enter_context(closing(database.raw_connection()))
        if database.dialect.name == "postgresql":
            connection.cursor().execute("SET TRANSACTION READ ONLY")
        return connection
    if hasattr(database, "exec_driver_sql"):
        return database.connection
    if not hasattr(database, "cursor"):
        raise FuzzrecError("--query needs a database as the source: a SQLite file, a URL or a connection.")
    return database
