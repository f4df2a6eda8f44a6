"""The errors that a user can cause, each with a one-line message."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeVar

Value = TypeVar("Value")

_VALUE = r'[ =]("[^"]+"|\w+=\w+|(?:\w+:)+\w+|[\w.:-]*\d|\w+(?:-\w+)+|skip)'
_NAMES = "column|event|attribute|items|scale|unrated|dates|encoding|query|relevant|layout|damaged|about|users"
_NAMES += "|memory"
_OPTION = re.compile(rf"(?<![\w'-])--({_NAMES})\b(?:{_VALUE}(?: --\1{_VALUE})*)?")


def _as_keyword(found: re.Match[str]) -> str:
    keyword = f"{found[1]}s" if found[1] in ("column", "event", "attribute") else found[1]
    values = [value.strip(' ="') for value in found[0].split(f"--{found[1]}")[1:]]
    shown = json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)
    return f"{keyword}={shown if any(values) else ''}"


class FuzzrecError(ValueError):
    """Something about the input or the request is wrong. The message says what, and how to fix it.

    A message is written with the command line's options. Python's callers are told of keywords instead.

    >>> print(FuzzrecError("Say which: --dates day-first, or --column user=1 --column item=2."))
    Say which: dates="day-first", or columns=["user=1", "item=2"].
    """

    def __str__(self) -> str:
        return _OPTION.sub(_as_keyword, self.for_command)

    @property
    def for_command(self) -> str:
        return super().__str__()


class NotFoundError(FuzzrecError):
    """A user or item was asked for that the data does not hold."""


def unknown(kind: str, name: object, known: Iterable[str]) -> FuzzrecError:
    """The error for a name that is not among `known`, offering the nearest one.

    >>> print(unknown("setting", "alpah", ["alpha", "k"]))
    Unknown setting 'alpah'. Did you mean 'alpha'?
    """
    names = {option.casefold(): option for option in known}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        hint = f"Did you mean {names[nearest[0]]!r}?"
    elif names:
        hint = f"Choose from: {', '.join(list(names.values())[:20])}{', ...' if len(names) > 20 else '.'}"
    else:
        hint = "There are none here."
    return FuzzrecError(f"Unknown {kind} {name!r}. {hint}")


def by_key(option: str, pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """What a repeatable option says about each key. Two values for one key are an error."""
    values: dict[str, Value] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise FuzzrecError(f"{option} gives {key!r} two different values. Keep one.")
    return values


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional extra, so that a missing one names the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.metadata import requires

        # Someone who installed a wheel has no source folder, and fuzzrec's name is not on PyPI.
        requirements = (requirement.partition(";") for requirement in requires("fuzzrec") or ())
        packages = [package for package, _, when in requirements if re.search(rf"extra == .{extra}\W", when)]
        raise FuzzrecError(
            f"This needs fuzzrec's {extra!r} extra ({error.name} is missing). "
            f'Run: pip install ".[{extra}]" in its source folder, or: pip install {shlex.join(packages)}'
        ) from error
