"""Reading options, given as Python values or as they are typed on the command line."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import astuple
from typing import Any, NamedTuple, cast, get_args

from fuzzrec.data.catalog import Attribute, Kind
from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError, by_key, unknown
from fuzzrec.fuzzy.scale import Scale
from fuzzrec.io.inference.times import DateOrder

ScaleLike = Scale | str | tuple[float, float]
Assignments = Mapping[str, Any] | Iterable[str] | str | None
"""A dict, or `KEY=VALUE` strings."""
Attributes = Mapping[str, Any] | Iterable[str | Attribute] | str


class Wish(NamedTuple):
    """What the user said about an attribute."""

    kind: Kind | None = None
    weight: float = 1.0


def number(option: str, value: Any, least: float = -math.inf) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(parsed := float(value)) and parsed >= least:
            return parsed
    bound = f" of {least:g} or more" if least > -math.inf else ""
    raise FuzzrecError(f"{option} needs a number{bound}, not {value!r}.")


def scale(given: ScaleLike | None) -> Scale | None:
    if given is None or isinstance(given, Scale):
        return given
    ends = given.split(":") if isinstance(given, str) else given
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise FuzzrecError(f"--scale takes MIN:MAX, such as 1:5, not {given!r}.")
    return Scale(*(number("--scale", end) for end in ends))


def columns(given: Assignments) -> dict[str, str]:
    chosen = []
    for role, name in _assignments("--column", "ROLE=NAME, such as rating=Stars", given):
        if (role := {"timestamp": "time"}.get(key(role), key(role))) not in ROLES:
            raise unknown("--column role", role, ROLES)
        if role == "charge" and key(str(name)) != "none":
            raise FuzzrecError(
                f"Charges are known by their titles, so the role takes only 'none', not {name!r}."
            )
        chosen.append((role, str(name).strip()))
    return by_key("--column", chosen)


def events(given: Assignments) -> dict[str, float]:
    weights = _assignments("--event", "KIND=WEIGHT, such as buy=10", given)
    return by_key("--event", ((key(kind), number("--event", weight)) for kind, weight in weights))


def choice(option: str, given: Any, known: Iterable[str]) -> str:
    if (name := str(given).strip().lower().replace("_", "-")) not in known:
        raise unknown(option, given, known)
    return name


def dates(given: Any) -> DateOrder | None:
    if given is not None and given not in get_args(DateOrder):
        raise unknown("--dates order", given, get_args(DateOrder))
    return cast(DateOrder | None, given)


def attributes(given: Attributes | None) -> dict[str, Wish]:
    """
    >>> attributes(["genres:ranked:2", "year"])
    {'genres': Wish(kind='ranked', weight=2.0), 'year': Wish(kind=None, weight=1.0)}
    """
    entries: list[Any]
    if isinstance(given, Mapping):
        entries = [(name, *(v if isinstance(v, tuple | list) else [v])) for name, v in given.items()]
    else:
        listed = [given] if isinstance(given, str) else given or ()
        entries = [astuple(each) if isinstance(each, Attribute) else str(each).split(":") for each in listed]
    wishes = []
    for name, *rest in entries:
        if len(rest) > 2:
            raise FuzzrecError(f"--attribute takes COLUMN[:KIND[:WEIGHT]], but {name!r} has more parts.")
        if len(rest) == 1 and str(rest[0]).replace(".", "", 1).isdecimal():
            rest = [None, *rest]
        kind, weight = [*rest, None, None][:2]
        kinds: dict[str, Kind | None] = {"": None} | {known: known for known in get_args(Kind)}
        if (kind := str(kind or "").strip().lower()) not in kinds:
            raise unknown("--attribute kind", kind, get_args(Kind))
        weight = 1.0 if weight in (None, "") else number("--attribute's weight", weight, 0)
        wishes.append((str(name), Wish(kinds[kind], weight)))
    return by_key("--attribute", wishes)


def _assignments(option: str, form: str, given: Assignments) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    entries = [str(entry) for entry in ([given] if isinstance(given, str) else given or ())]
    for entry in entries:
        if "=" not in entry:
            raise FuzzrecError(f"{option} takes {form}, not {entry!r}.")
    return [entry.partition("=")[::2] for entry in entries]
