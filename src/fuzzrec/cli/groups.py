"""Options that several commands share, declared once as the fields of a dataclass."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with each dataclass parameter spread into an option per field."""
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    parameters = [each for each in own if each.name not in groups]
    parameters += [each for group in groups.values() for each in signature(group).parameters.values()]

    def run(**given: Any) -> None:
        made = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **made)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    return run
