"""Writes a traced similarity as two Python functions, which Numba compiles for the search to call.

`add` adds the terms of one column to the sums of the rows in it, and `finish` turns rows' sums into their
similarities and clears them. Only these two are compiled for each formula, and not the whole search.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from fuzzrec.kernels.jit import add_at, callback, multiply_add
from fuzzrec.kernels.tracing import COMPARISONS, LOGICAL, Per, Step

RUN = 256
"""Terms are worked out for this many rows at a time, in a loop that the processor does eight at once."""
AHEAD = 4
"""This many rows are loaded before any is added, since a load may have to wait for an earlier store."""
CHEAP = 1
"""A term of no more operations in a row is worked out where it is added."""
GROUP = 4
"""A row's sums lie side by side in groups of this size, since one instruction adds to a whole group."""

_ARGUMENTS = "arrays, ids, sums, out, width, row, entry, column, shift, first, last"
"""Both run over the rows `ids[first:last]`. `arrays` has the constants, and then each input."""
_FLOATS = types.CPointer(types.float32)
_SIGNATURE = types.void(
    types.CPointer(_FLOATS), types.CPointer(types.int32), _FLOATS, _FLOATS, *[types.int64] * 7
)
_PLACES = {
    Per.X: "row",
    Per.COLUMN: "column",
    Per.X_RATING: "entry",
    Per.Y_RATING: "t",
    Per.CO_RATING: "t + shift",
    Per.Y: "ids[t]",
}
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_OPERATORS |= dict(zip(COMPARISONS + LOGICAL, ("<", "<=", ">", ">=", "==", "!=", "&", "|", "^"), strict=True))
_FORMS = {name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()} | {
    "one": "np.float32(1)",
    "where": "{1} if {0} else {2}",
    "multiply_add": "multiply_add({0}, {1}, {2})",
    # A float's exponent is its bits from the 23rd up, less 127.
    "two_to_the": "np.int32((np.int32({0}) + 127) << 23).view(np.float32)",
}
"""Any other operation is NumPy's function of that name."""
_EACH_RUN = f"for start in range(first, last, {RUN}):"
_EACH_ROW = f"    for t in range(start, min(start + {RUN}, last)):"
_INSIDE = " " * 8


class Loops(NamedTuple):
    add: Any
    finish: Any
    sums: int
    """How many floats each row needs in `sums`."""
    scratch: int
    """And how many more follow those of all the rows."""


@lru_cache(256)
def compiled(steps: tuple[Step, ...], result: int) -> Loops:
    """Constants are read at run time, so that formulas which differ only in them share their code."""
    writer = _Writer(steps)
    return Loops(_built(writer.add()), _built(writer.finish(result)), len(writer.sums), RUN * len(steps))


class _Writer:
    """Step number n becomes the variable `vn`.

    A loop that looks rows up cannot run several at once. So each function has two loops, one for the lookups
    and one for the arithmetic, and the values that pass between them wait in the scratch.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.depths = steps, list[int]()
        """For each step, how many operations in a row it takes for every row."""
        for step in steps:
            operands = (self.depths[each] + 1 for each in step.operands if step.per >= Per.Y_RATING)
            self.depths.append(max(operands, default=0))
        self.sums = [number for number, step in enumerate(steps) if step.operation == "sum"]
        self.sums += self.sums[-1:] * (len(self.sums) % GROUP == 3)  # No instruction adds three.
        self.groups = [self.sums[first : first + GROUP] for first in range(0, len(self.sums), GROUP)]

    def add(self) -> Iterator[str]:
        terms = [[self.steps[number].operands[0] for number in group] for group in self.groups]
        costly = sorted({term for group in terms for term in group if self.depths[term] > CHEAP})
        yield from self._start(Per.NOTHING, Per.X, Per.COLUMN, Per.X_RATING)
        each_row = self._lines(Per.Y_RATING, Per.CO_RATING)
        cheap = [_INSIDE + line for number, line in each_row.items() if self.depths[number] <= CHEAP]
        yield from (_INSIDE + line for line in each_row.values() or ["pass"])
        yield from (f"{_INSIDE}{self._waiting(term)} = v{term}" for term in costly)
        yield f"    end = min(start + {RUN}, last)"
        for rows, span in ((AHEAD, f"start, end - {AHEAD - 1}"), (1, f"end - (end - start) % {AHEAD}, end")):
            yield f"    for each in range({span}, {rows}):"
            names = []
            for row in range(rows):
                yield from (f"{_INSIDE}t = each + {row}", *cheap)
                for plane, group in enumerate(terms):
                    values = (self._waiting(term) if term in costly else self._float(term) for term in group)
                    names.append(f"cell{row}_{plane}, terms{row}_{plane}")
                    yield f"{_INSIDE}{names[-1]} = {self._cell(plane)}, ({', '.join(values)},)"
            yield from (f"{_INSIDE}add_at(sums, {each})" for each in names)

    def finish(self, result: int) -> Iterator[str]:
        of_rows = [number for number, step in enumerate(self.steps) if step.per == Per.Y]
        inputs = [number for number in of_rows if self.steps[number].operation == "input"]
        yield from self._start(Per.NOTHING, Per.X)
        for plane, group in enumerate(self.groups):
            yield f"{_INSIDE}cell = {self._cell(plane)}"
            yield from (f"{_INSIDE}{self._waiting(n)} = sums[cell + {at}]" for at, n in enumerate(group))
            yield from (f"{_INSIDE}sums[cell + {at}] = 0" for at in range(len(group)))
        yield from (f"{_INSIDE}{self._waiting(number)} = {self._value(number)}" for number in inputs)
        yield _EACH_ROW
        for number in of_rows:
            value = self._waiting(number) if number in self.sums + inputs else self._value(number)
            yield f"{_INSIDE}v{number} = {value}"
        yield f"{_INSIDE}out[t] = v{result}"

    def _start(self, *levels: Per) -> Iterator[str]:
        """All that is the same for every row, and the opening of the first loop."""
        slots = {step.slot for step in self.steps if step.operation == "input"}
        yield from (f"input{slot} = arrays[{slot + 1}]" for slot in sorted(slots))
        yield from (*self._lines(*levels).values(), _EACH_RUN, _EACH_ROW)

    def _lines(self, *levels: Per) -> dict[int, str]:
        numbers = (number for number, step in enumerate(self.steps) if step.per in levels)
        return {number: f"v{number} = {self._value(number)}" for number in numbers}

    def _value(self, number: int) -> str:
        operation, per, operands, slot = self.steps[number]
        if not operands:
            return f"arrays[0][{slot}]" if operation == "constant" else f"input{slot}[{_PLACES[per]}]"
        truths = len(operands) if operation in LOGICAL else operation == "where"
        values = [f"v{each}" for each in operands[:truths]] + list(map(self._float, operands[truths:]))
        return _FORMS.get(operation, f"np.{operation}({{0}})").format(*values)

    def _float(self, number: int) -> str:
        return (
            f"np.float32(v{number})"
            if self.steps[number].operation in COMPARISONS + LOGICAL
            else f"v{number}"
        )

    def _waiting(self, number: int) -> str:
        return f"sums[width * {len(self.sums)} + {number * RUN} + t - start]"

    def _cell(self, plane: int) -> str:
        return f"width * {plane * GROUP} + ids[t] * {len(self.groups[plane])}"


def _built(lines: Iterable[str]) -> Any:
    """The text holds only the names above and numbers. Numba caches the function under its digest."""
    body = "".join(f"\n    {line}" for line in lines)
    name = f"loop_{hashlib.sha256(body.encode()).hexdigest()[:20]}"
    scope = {"__name__": __name__, "np": np, "add_at": add_at, "multiply_add": multiply_add}
    exec(compile(f"def {name}({_ARGUMENTS}):{body}", __file__, "exec"), scope)
    return callback(scope[name], _SIGNATURE)
