"""The model file: a signature, a format version, a SHA-256 checksum, then a NumPy archive. No pickle.

From version 3 the archive comes after its length, and events that are held on disk follow it. They have
checksums of their own, and are read only when they are needed.
"""

import hashlib
import io
import json
import os
import struct
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fuzzrec.data.dataset import Dataset
from fuzzrec.data.disk import DiskEvents, Extent, File
from fuzzrec.errors import FuzzrecError
from fuzzrec.io.writing import atomic
from fuzzrec.lazy import Lazy

SIGNATURE = b"\x89fuzzrec"
VERSION = 3
_HEAD, _LENGTH = struct.Struct("<8sI32s"), struct.Struct("<Q")


class Stored(NamedTuple):
    """A model, less what it learned."""

    kind: str
    name: str
    settings: dict[str, Any]
    data: Dataset
    trained_on: int
    """How many of the events it was fitted on. The rest came in updates."""
    training: DiskEvents | None = None
    """Those events, where they are on disk and so are not simply the first."""


def is_model_file(path: str | PathLike[str]) -> bool:
    """Whether this is meant as a model file, by its name or its first bytes."""
    path = Path(path)
    if path.suffix == ".fuzzrec" or not path.is_file():
        return path.suffix == ".fuzzrec"
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def write(path: str | PathLike[str], stored: Stored, learned: Any, similarity: object) -> None:
    """The attribute similarity follows from the catalog, so it is left out wherever `learned` holds it."""
    packer = _Packer(similarity)
    header = packer.packed({"model": stored, "learned": learned})["dict"]
    np.savez(
        body := io.BytesIO(), **packer.arrays, header=np.frombuffer(json.dumps(header).encode(), np.uint8)
    )
    with atomic(path, private=True) as temporary, temporary.open("wb") as file:
        file.write(_HEAD.pack(SIGNATURE, VERSION, hashlib.sha256(body.getbuffer()).digest()))
        file.write(_LENGTH.pack(body.getbuffer().nbytes))
        file.write(body.getbuffer())
        for extent in packer.extents:
            file.write(extent.file.read(extent.offset, extent.size))


class Contents(NamedTuple):
    version: int
    arrays: dict[str, Any]
    events: Extent
    """All that follows the archive."""


def read(path: str | PathLike[str]) -> Contents:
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
            size, length = os.fstat(file.fileno()).st_size, -1
            if version >= 3:
                [length] = _LENGTH.unpack(file.read(_LENGTH.size).ljust(_LENGTH.size))
            body = b"" if length > size > 0 else file.read(length)  # A pipe has a size of 0.
            rest = size and size - file.tell()
            held = os.fdopen(os.dup(file.fileno()), "rb") if rest else None
            events = Extent(File(Path(path).absolute(), held=held), size - rest, rest)
    except OSError as error:
        raise FuzzrecError(f"Cannot read {path}: {error.strerror}.") from error
    if version < 1 or len(body) < length or hashlib.sha256(body).digest() != checksum:
        raise FuzzrecError(f"{path} is damaged: its checksum does not match. Restore it, or fit again.")
    return Contents(version, dict(np.load(io.BytesIO(body), allow_pickle=False)), events)


def unpacked(node: Any, contents: Contents, types: Mapping[str, Any], similarity: object = None) -> Any:
    """What was packed. It makes nothing but arrays, tables, plain values and these types."""
    if not isinstance(node, dict):
        return node
    [(form, content)] = node.items()
    if form in ("array", "table", "series"):
        array = contents.arrays[content]
        table = array if form == "array" else pl.read_ipc(array.tobytes())
        return table.to_series() if form == "series" else table
    if form == "similarity":
        return similarity
    if form == "extent":
        (offset, size), (file, start, length) = content, contents.events
        if offset + size > length:
            raise FuzzrecError(f"{file.path} is damaged: its end is missing. Restore it, or fit again.")
        return Extent(file, start + offset, size)
    if form in ("tuple", "lazy"):
        values = tuple(unpacked(each, contents, types, similarity) for each in content)
        return values if form == "tuple" else Lazy.of(values[0])
    named = {name: unpacked(each, contents, types, similarity) for name, each in content.items()}
    return named if form == "dict" else types[form](**named)


class _Packer:
    """Makes JSON in which each object names its form or its class, and sets arrays and events aside."""

    def __init__(self, similarity: object) -> None:
        self.similarity, self.arrays, self.extents = similarity, dict[str, Any](), list[Extent]()

    def packed(self, value: Any) -> Any:
        arrays = self.arrays
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if value is self.similarity:
            return {"similarity": None}
        if isinstance(value, np.ndarray):
            name = next((name for name, array in arrays.items() if array is value), str(len(arrays)))
            arrays[name] = value
            return {"array": name}
        if isinstance(value, pl.DataFrame | pl.Series):
            written = pl.DataFrame(value).write_ipc(None, compression="zstd")
            arrays[name := str(len(arrays))] = np.frombuffer(written.getvalue(), np.uint8)
            return {"series" if isinstance(value, pl.Series) else "table": name}
        if isinstance(value, Extent):
            self.extents.append(value)
            return {"extent": [sum(each.size for each in self.extents[:-1]), value.size]}
        if isinstance(value, Lazy):
            return {"lazy": [self.packed(value())]}
        if is_dataclass(value) or hasattr(value, "_fields"):
            names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
            return {type(value).__name__: {name: self.packed(getattr(value, name)) for name in names}}
        if isinstance(value, Mapping):
            return {"dict": {name: self.packed(each) for name, each in value.items()}}
        if isinstance(value, tuple | list):
            return {"tuple": list(map(self.packed, value))}
        raise FuzzrecError(
            "A model with your own similarity function cannot be saved: a model file holds no code."
        )
