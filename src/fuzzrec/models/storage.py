"""The model file: a signature, a format version, a SHA-256 checksum, then a NumPy archive. No pickle."""

import hashlib
import io
import json
import struct
from dataclasses import asdict, astuple, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fuzzrec.arrays import Floats, Rows
from fuzzrec.data.catalog import Attribute, Catalog
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Ids
from fuzzrec.data.writing import atomic
from fuzzrec.errors import FuzzrecError
from fuzzrec.forks import refuse_if_forked
from fuzzrec.fuzzy.scale import Scale

SIGNATURE = b"\x89fuzzrec"
VERSION = 1
_HEAD = struct.Struct("<8sI32s")

Learned = dict[str, Rows | Floats]
"""Arrays by name. Any `Rows`, and any table named "each_...", has a row per item."""


class Stored(NamedTuple):
    kind: str
    name: str
    settings: dict[str, Any]
    data: Dataset
    learned: Learned


def is_model_file(path: str | PathLike[str]) -> bool:
    """Whether this is meant as a model file, by its name or its first bytes."""
    path = Path(path)
    if path.suffix == ".fuzzrec" or not path.is_file():
        return path.suffix == ".fuzzrec"
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def write(path: str | PathLike[str], stored: Stored) -> None:
    data = stored.data
    header = {
        "kind": stored.kind,
        "name": stored.name,
        "settings": stored.settings,
        "attributes": [astuple(attribute) for attribute in data.catalog.attributes],
        "named": data.catalog.named,
        "scale": data.declared_scale and astuple(data.declared_scale),
        "implicit": data.implicit,
        "notes": data.notes,
        "withdrawn": data.withdrawn,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=_plain).encode(), np.uint8),
        "users": _packed(data.users.values.to_frame("id")),
        "items": _packed(data.items.values.to_frame("id")),
        "catalog": _packed(data.catalog.table),
        "user": data.user,
        "item": data.item,
        "rating": data.rating,
        **({} if data.time is None else {"time": data.time}),
    }
    for name, part in {
        "unrated": data.unrated,
        **{f"learned.{n}": p for n, p in stored.learned.items()},
    }.items():
        arrays |= (
            {f"{name}/{f}": a for f, a in part._asdict().items()} if isinstance(part, Rows) else {name: part}
        )
    body = io.BytesIO()
    np.savez(body, **arrays)
    with atomic(Path(path)) as temporary, temporary.open("wb") as file:
        file.write(_HEAD.pack(SIGNATURE, VERSION, hashlib.sha256(body.getbuffer()).digest()))
        file.write(body.getbuffer())


def read(path: str | PathLike[str]) -> Stored:
    refuse_if_forked()
    try:
        with Path(path).open("rb") as file:
            head = file.read(_HEAD.size)
            if len(head) < _HEAD.size or not head.startswith(SIGNATURE):
                raise FuzzrecError(f"{path} is not a fuzzrec model file, or its start is damaged.")
            _, version, checksum = _HEAD.unpack(head)
            if version > VERSION:
                raise FuzzrecError(
                    f"{path} has format version {version}, newer than {VERSION}. Upgrade fuzzrec to read it."
                )
            body = file.read()
    except OSError as error:
        raise FuzzrecError(f"Cannot read {path}: {error.strerror}.") from error
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise FuzzrecError(f"{path} is damaged: its checksum does not match. Restore it, or fit again.")
    try:
        return _unpacked(dict(np.load(io.BytesIO(body), allow_pickle=False)))
    except (KeyError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise FuzzrecError(f"{path} is not a model that fuzzrec wrote: {error!r}.") from error


def _unpacked(arrays: dict[str, Any]) -> Stored:
    for name in [name.removesuffix("/start") for name in arrays if name.endswith("/start")]:
        arrays[name] = Rows(*(arrays.pop(f"{name}/{field}") for field in Rows._fields))
    header = json.loads(arrays["header"].tobytes())
    users, items, catalog = (pl.read_ipc(arrays[name].tobytes()) for name in ("users", "items", "catalog"))
    data = Dataset(
        Ids(users["id"]),
        Ids(items["id"]),
        arrays["user"],
        arrays["item"],
        arrays["rating"],
        arrays.get("time"),
        arrays["unrated"],
        Catalog(catalog, tuple(Attribute(*attribute) for attribute in header["attributes"]), header["named"]),
        header["scale"] and Scale(*header["scale"]),
        header["implicit"],
        tuple(header["notes"]),
        tuple(header["withdrawn"]),
    )
    learned = {
        name.removeprefix("learned."): part for name, part in arrays.items() if name.startswith("learned.")
    }
    return Stored(header["kind"], header["name"], header["settings"], data, learned)


def _packed(table: pl.DataFrame) -> NDArray[np.uint8]:
    return np.frombuffer(table.write_ipc(None, compression="zstd").getvalue(), np.uint8)


def _plain(setting: Any) -> Any:
    if isinstance(setting, np.generic):
        return setting.item()
    if is_dataclass(setting) and not isinstance(setting, type):
        return asdict(setting)
    raise FuzzrecError(
        "A model with your own similarity function cannot be saved: a model file holds no code."
    )
