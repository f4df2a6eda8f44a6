"""Records what a NumPy function would compute, by calling it with symbols in the place of arrays."""

import math
from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class Per(IntEnum):
    """What an array has an entry for, when a row x is compared with other rows y."""

    NOTHING = 0
    X = 1
    COLUMN = 2
    X_RATING = 3
    Y_RATING = 4
    CO_RATING = 5
    Y = 6


class Step(NamedTuple):
    """An operation on the results of earlier steps. Of a constant or an input, `slot` says which it is."""

    operation: str
    per: Per
    operands: tuple[int, ...] = ()
    slot: int = 0


class Untraceable(Exception):
    """The function does something that only real arrays can."""


COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
LOGICAL = ("bitwise_and", "bitwise_or", "bitwise_xor")
ARITHMETIC = ("add", "subtract", "multiply", "divide", "absolute", "sqrt", "floor", "log", "power")


class Trace:
    """The steps so far. One that is asked for twice is recorded once."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.constants: list[float] = []
        self.inputs: list[tuple[Hashable, Per]] = []

    def input(self, name: Hashable, per: Per) -> "Symbol":
        return self._recorded(Step("input", per, slot=_place(self.inputs, (name, per))))

    def sum(self, term: Any) -> "Symbol":
        """For each y, the total of a term over the columns that it has in common with x."""
        term = self.symbol(term)
        if term.step.per == Per.Y:
            raise Untraceable("a sum of what is already one value per row")
        return self._recorded(Step("sum", Per.Y, (term.number,)))

    def symbol(self, value: Any) -> "Symbol":
        if isinstance(value, Symbol):
            return value
        if not isinstance(value, Real) or isinstance(value, bool):
            raise Untraceable(f"a value of the type {type(value).__name__}")
        return self._recorded(Step("constant", Per.NOTHING, slot=_place(self.constants, float(value))))

    def apply(self, operation: str, *values: Any) -> "Symbol":
        operands = [self.symbol(value) for value in values]
        levels = {operand.step.per for operand in operands}
        if Per.Y in levels and levels - {Per.NOTHING, Per.X, Per.Y}:
            raise Untraceable("a mix of values per rating and per row")
        first, last = operands[0].step, operands[-1]
        if (
            (operation, first.operation) == ("multiply", "one")
            and last.step.per >= first.per
            and not last.is_truth
        ):
            return Symbol(self, last.number)  # So an absent weight costs nothing.
        return self._recorded(Step(operation, max(levels), tuple(operand.number for operand in operands)))

    def _recorded(self, step: Step) -> "Symbol":
        return Symbol(self, _place(self.steps, step))


class Symbol(NDArrayOperatorsMixin):
    """Stands for an array. Operators and NumPy's elementwise functions add steps to its trace."""

    def __init__(self, trace: Trace, number: int) -> None:
        self.trace, self.number = trace, number

    @property
    def step(self) -> Step:
        return self.trace.steps[self.number]

    @property
    def is_truth(self) -> bool:
        return self.step.operation in COMPARISONS + LOGICAL

    def astype(self, kind: Any) -> "Symbol":
        if np.dtype(kind).kind not in ("fi" if self.is_truth else "f"):
            raise Untraceable(f"astype({np.dtype(kind)})")
        return self.trace.apply("multiply", self, 1)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> "Symbol":
        if method != "__call__" or options.keys() - {"out"}:
            raise Untraceable(f"{ufunc.__name__}.{method} with these arguments")
        name, truths = ufunc.__name__, all(isinstance(v, Symbol) and v.is_truth for v in values)
        if truths and name in _ON_TRUTHS:
            result = _ON_TRUTHS[name](*values)
        elif name in _DERIVED:
            result = _DERIVED[name](*(self.trace.symbol(value) for value in values))
        elif name in ARITHMETIC + COMPARISONS + LOGICAL * truths:
            result = self.trace.apply(name, *values)
        else:
            raise Untraceable(f"numpy.{name}")
        for target in options.get("out", ()):  # As in `a += b`, which every name for `a` must see.
            target.number = result.number
            return target  # type: ignore[no-any-return]
        return result  # type: ignore[no-any-return]

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        if function.__name__ not in _DERIVED or options:
            raise Untraceable(f"numpy.{function.__name__}")
        return _DERIVED[function.__name__](*values)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("a look at an array's values, as by `if` or an index")

    __bool__ = __array__ = __len__ = __getitem__ = __setitem__ = __float__ = __index__ = _refuse


def _place(known: list[Any], value: Any) -> int:
    if value not in known:
        known.append(value)
    return known.index(value)


def _where(condition: Any, a: Any, b: Any) -> Symbol:
    trace = next(value.trace for value in (condition, a, b) if isinstance(value, Symbol))
    condition = trace.symbol(condition)
    if all(trace.symbol(value).is_truth for value in (a, b)):
        raise Untraceable("numpy.where between truths")
    return trace.apply("where", condition if condition.is_truth else condition != 0, a, b)


def _extreme(beats: np.ufunc) -> Callable[[Symbol, Symbol], Symbol]:
    def extreme(a: Symbol, b: Symbol) -> Symbol:
        a, b = (b, a) if a.step.operation == "constant" else (a, b)
        best = _where(beats(b, a), b, a)
        # As in NumPy, a NaN on either side wins.
        return best if b.step.operation == "constant" else _where(b != b, b, best)

    return extreme


def _power(base: Any, exponent: Symbol) -> Any:
    known = base.trace.constants[exponent.step.slot] if exponent.step.operation == "constant" else None
    if known not in (0.5, 1, 1.5, 2, 2.5, 3, 4):
        return base.trace.apply("power", base, exponent)
    first, *rest = [base] * int(known) + [np.sqrt(base)] * int(2 * known % 2)
    return math.prod(rest, start=first.astype(float) if first.is_truth else Symbol(base.trace, first.number))


def _exp(x: Any) -> Any:
    """2 ** whole * exp(rest), by Taylor's series. The C library's takes one number at a time."""
    x = np.clip(x, -87, 88)
    multiply_add = partial(x.trace.apply, "multiply_add")
    whole = np.floor(multiply_add(x, 1 / math.log(2), 0.5))
    rest, series = multiply_add(whole, -math.log(2), x), 1 / math.factorial(6)
    for order in range(5, -1, -1):
        series = multiply_add(series, rest, 1 / math.factorial(order))
    return series * x.trace.apply("two_to_the", whole)


def _interp(x: Any, places: Sequence[float], values: Sequence[float]) -> Any:
    total = values[0]
    for (start, end), (low, high) in zip(pairwise(places), pairwise(values), strict=True):
        total = total + np.clip(x - start, 0, end - start) * ((high - low) / (end - start))
    return total


_ON_TRUTHS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("add", "maximum", "logical_or"), np.bitwise_or),
    **dict.fromkeys(("multiply", "minimum", "logical_and"), np.bitwise_and),
    **dict.fromkeys(("invert", "logical_not"), lambda a: a == 0),
}
_DERIVED: dict[str, Callable[..., Any]] = {
    "where": _where,
    "minimum": _extreme(np.less),
    "maximum": _extreme(np.greater),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "power": _power,
    "exp": _exp,
    "interp": _interp,
    "negative": lambda x: x * -1,
    "square": lambda x: x * x,
    "sign": lambda x: _where(x > 0, 1, _where(x < 0, -1, x)),
    "tanh": lambda x: 1 - 2 / (_exp(2 * x) + 1),
    "log1p": lambda x: np.log(1 + x),
    "log2": lambda x: np.log(x) / math.log(2),
    "ones_like": lambda x: x.trace.apply("one", x),
}
