"""The model file: a signature, a format version, a SHA-256 checksum, then a NumPy archive. No pickle."""

import hashlib
import io
import json
import struct
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.writing import atomic
from fuzzrec.lazy import Lazy

SIGNATURE = b"\x89fuzzrec"
VERSION = 2
_HEAD = struct.Struct("<8sI32s")


class Stored(NamedTuple):
    """A model, less what it learned."""

    kind: str
    name: str
    settings: dict[str, Any]
    data: Dataset
    trained_on: int
    """How many of the events it was fitted on. The rest came in updates."""


def is_model_file(path: str | PathLike[str]) -> bool:
    """Whether this is meant as a model file, by its name or its first bytes."""
    path = Path(path)
    if path.suffix == ".fuzzrec" or not path.is_file():
        return path.suffix == ".fuzzrec"
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def write(path: str | PathLike[str], stored: Stored, learned: Any, similarity: object) -> None:
    """The attribute similarity follows from the catalog, so it is left out wherever `learned` holds it."""
    arrays: dict[str, Any] = {}
    header = _packed({"model": stored, "learned": learned}, arrays, similarity)["dict"]
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    body = io.BytesIO()
    np.savez(body, **arrays)
    with atomic(Path(path)) as temporary, temporary.open("wb") as file:
        file.write(_HEAD.pack(SIGNATURE, VERSION, hashlib.sha256(body.getbuffer()).digest()))
        file.write(body.getbuffer())


def read(path: str | PathLike[str]) -> tuple[int, dict[str, Any]]:
    """The format's version, and the archive's arrays by name."""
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
    return version, dict(np.load(io.BytesIO(body), allow_pickle=False))


def unpacked(
    node: Any, arrays: Mapping[str, Any], types: Mapping[str, type], similarity: object = None
) -> Any:
    """What `_packed` was given. It makes nothing but arrays, tables, plain values and these types."""
    if not isinstance(node, dict):
        return node
    [(form, content)] = node.items()
    if form in ("array", "table", "series"):
        table = arrays[content] if form == "array" else pl.read_ipc(arrays[content].tobytes())
        return table.to_series() if form == "series" else table
    if form == "similarity":
        return similarity
    if form in ("tuple", "lazy"):
        values = tuple(unpacked(each, arrays, types, similarity) for each in content)
        return values if form == "tuple" else Lazy(values.__getitem__, 0)
    named = {name: unpacked(each, arrays, types, similarity) for name, each in content.items()}
    return named if form == "dict" else types[form](**named)


def _packed(value: Any, arrays: dict[str, Any], similarity: object) -> Any:
    """As JSON, in which each object names its form or its class. Arrays and tables go into `arrays`."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if value is similarity:
        return {"similarity": None}
    if isinstance(value, np.ndarray):
        name = next((name for name, array in arrays.items() if array is value), str(len(arrays)))
        arrays[name] = value
        return {"array": name}
    if isinstance(value, pl.DataFrame | pl.Series):
        written = pl.DataFrame(value).write_ipc(None, compression="zstd")
        arrays[name := str(len(arrays))] = np.frombuffer(written.getvalue(), np.uint8)
        return {"series" if isinstance(value, pl.Series) else "table": name}
    if isinstance(value, Lazy):
        return {"lazy": [_packed(value(), arrays, similarity)]}
    if is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
        return {
            type(value).__name__: {name: _packed(getattr(value, name), arrays, similarity) for name in names}
        }
    if isinstance(value, Mapping):
        return {"dict": {name: _packed(each, arrays, similarity) for name, each in value.items()}}
    if isinstance(value, tuple | list):
        return {"tuple": [_packed(each, arrays, similarity) for each in value]}
    raise FuzzrecError(
        "A model with your own similarity function cannot be saved: a model file holds no code."
    )
