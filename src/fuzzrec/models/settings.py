"""Settings, checked once for the library, the command line and the service."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, Self, get_type_hints

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from fuzzrec.errors import FuzzrecError, unknown

Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def one_of(kind: str, names: Collection[str]) -> AfterValidator:
    """Text must be one of these names, in any case. Anything else that the type allows passes."""

    def check(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if (name := value.strip().lower().replace("_", "-")) not in names:
            raise unknown(kind, value, names)
        return name

    return AfterValidator(check)


def _weights(value: Any) -> Any:
    if isinstance(value, str):
        value = value.split(",")
    if isinstance(value, list | tuple):
        return {name.strip(): weight or 1 for name, _, weight in (str(part).partition(":") for part in value)}
    return value


Weights = Annotated[dict[str, NotNegative], BeforeValidator(_weights)]
"""Attributes as {"genres": 2, "cast": 1}, ["genres", "cast"] or "genres:2,cast"."""


@dataclass(kw_only=True, eq=False, frozen=True)
class Settings:
    """A frozen dataclass whose fields are checked against their annotations as it is made."""

    def __new__(cls, /, *_: Any, **settings: Any) -> Self:
        for name in settings.keys() - _adapters(cls).keys():
            raise unknown("setting", name, _adapters(cls))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, adapter in _adapters(type(self)).items():
            value = getattr(self, name)
            try:
                empty = isinstance(value, str) and value.lower() == "none"
                object.__setattr__(self, name, adapter.validate_python(None if empty else value))
            except ValidationError as error:
                problem = error.errors()[0]
                if isinstance(cause := problem.get("ctx", {}).get("error"), FuzzrecError):
                    raise cause from None
                raise FuzzrecError(f"Setting {name!r} cannot be {value!r}. {problem['msg']}.") from None

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by name."""
        return {name: getattr(self, name) for name in _adapters(type(self))}


def _field_adapters(cls: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: TypeAdapter(hints[field.name]) for field in fields(cls)}


_adapters: Callable[[type], dict[str, TypeAdapter[Any]]] = cache(_field_adapters)
