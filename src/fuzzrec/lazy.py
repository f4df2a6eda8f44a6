"""Work that waits until it is needed. It depends on frozen inputs alone, so waiting changes no answer."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar

Value = TypeVar("Value")
_NOT_YET = object()


class Lazy(Generic[Value]):
    """A costly part of a fitted model, made by the first call. Two threads may both make it, to the same end.

    >>> Lazy(pow, 2, 10)()
    1024
    """

    def __init__(self, make: Callable[..., Value], *arguments: Any) -> None:
        self._state: partial[Value] | tuple[Value] = partial(make, *arguments)

    @classmethod
    def of(cls, value: Value) -> "Lazy[Value]":
        """One that is made already."""
        (made := cls(lambda: value))()
        return made

    @property
    def made(self) -> bool:
        return isinstance(self._state, tuple)

    def __call__(self) -> Value:
        if isinstance(state := self._state, partial):
            state = self._state = (state(),)
        return state[0]


@dataclass(frozen=True, eq=False)
class Shared:
    """An input from which several signals derive the same thing."""

    derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, derive: Callable[[Self], Value]) -> Value:
        """`derive(self)`, computed for whoever asks first."""
        value: Value = self.derived.get(derive, _NOT_YET)
        if value is _NOT_YET:
            value = self.derived[derive] = derive(self)
        return value
