"""Options that several commands share, declared once as the fields of a dataclass. Groups may nest."""

from collections.abc import Callable
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with each dataclass parameter spread into an option per field."""
    parameters = _options(command)

    def run(**given: Any) -> None:
        _call(command, given)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    return run


def _options(taker: Any) -> list[Parameter]:
    """The options of a command or a group: its own, then those of each group that it takes."""
    every = signature(taker).parameters.values()
    grouped = [one for each in every if is_dataclass(each.annotation) for one in _options(each.annotation)]
    return [each for each in every if not is_dataclass(each.annotation)] + grouped


def _call(taker: Any, given: dict[str, Any]) -> Any:
    """Call a command, or make a group, with its share of the options given."""
    kinds = {name: each.annotation for name, each in signature(taker).parameters.items()}
    return taker(**{name: _call(k, given) if is_dataclass(k) else given[name] for name, k in kinds.items()})
