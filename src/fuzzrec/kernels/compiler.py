"""Turns a traced similarity into two loops of machine code, for the kernels in `neighbors.py` to call.

`add` adds the terms of one column to the sums of the rows in it, and `finish` turns rows' sums into their
similarities and clears them. LLVM builds both in a few hundredths of a second. Numba would take seconds,
in every process, since it caches only what is written in a file.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from llvmlite import binding

from fuzzrec.kernels.tracing import Per, Step

LANES = 8
ARGUMENTS = (
    "i64* %arrays, i32* %ids, float* %sums, float* %out, "
    "i64 %width, i64 %row, i64 %entry, i64 %column, i64 %shift, i64 %first, i64 %last"
)
"""Both loops run over the rows `ids[first:last]`. `arrays` has the constants' address, then each input's."""

_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_LOGICAL = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_COMPARISONS = {"less": "olt", "less_equal": "ole", "greater": "ogt", "greater_equal": "oge"}
_COMPARISONS |= {"equal": "oeq", "not_equal": "une"}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "floor": "floor", "log": "log", "power": "pow"}
_INTRINSICS |= {"multiply_add": "fmuladd"}
_PLACES = {Per.X: "%row", Per.COLUMN: "%column", Per.X_RATING: "%entry"}


class Loops(NamedTuple):
    add: int
    finish: int
    sums: int
    """How many floats of scratch each row needs."""
    engine: Any
    """Owns the code at the two addresses."""


@lru_cache(256)
def compiled(steps: tuple[Step, ...], result: int) -> Loops:
    """Constants are read at run time, so that formulas which differ only in them share their code."""
    declared: set[str] = set()
    add, finish = (_Function(steps, declared) for _ in range(2))
    text = add.written("add", add.add_terms) + finish.written("finish", lambda t: finish.finish(t, result))
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(text + "\n".join(declared)), machine)
    engine.finalize_object()
    size = sum(map(len, add.groups))
    return Loops(engine.get_function_address("add"), engine.get_function_address("finish"), size, engine)


class _Function:
    """Writes one loop in LLVM's assembly language: eight rows at a time, and then the rest one by one.

    Both parts round alike, so identical rows tie. Sums lie in groups of up to four to a row, since one
    instruction adds to a whole group.
    """

    def __init__(self, steps: Sequence[Step], declared: set[str]) -> None:
        self.steps, self.declared, self.names, self.lanes = steps, declared, count(), 1
        self.lines: list[str] = []
        self.values: dict[int, str] = {}
        sums = [number for number, step in enumerate(steps) if step.operation == "sum"]
        sums += sums[-1:] * (len(sums) % 4 == 3)
        self.groups = [sums[first : first + 4] for first in range(0, len(sums), 4)]

    def written(self, name: str, body: Callable[[str], None]) -> str:
        self.lines += [f"define void @{name}({ARGUMENTS}) nounwind {{", "start:"]
        slots = range(2 + max((step.slot for step in self.steps if step.operation == "input"), default=0))
        addresses = [self.emit(f"load i64, i64* {self.at('%arrays', str(slot), 'i64')}") for slot in slots]
        self.constants, *self.inputs = (self.emit(f"inttoptr i64 {each} to float*") for each in addresses)
        offsets = [self.emit(f"mul i64 %width, {4 * number}") for number in range(len(self.groups))]
        self.planes = [self.at("%sums", offset) for offset in offsets]
        rest = self.emit(f"urem i64 {self.emit('sub i64 %last, %first')}, {LANES}")
        middle = self.emit(f"sub i64 %last, {rest}")
        fixed = (Per.NOTHING, Per.X) + (Per.COLUMN, Per.X_RATING) * (name == "add")
        for self.lanes, first, last in ((LANES, "%first", middle), (1, middle, "%last")):
            before, loop, after, t = (f"{label}{self.lanes}" for label in ("before", "loop", "after", "%t"))
            self.emit_branch(first, last, before, after)
            self.evaluate(fixed, "")
            self.lines += [f"br label %{loop}", f"{loop}:"]
            self.lines += [f"{t} = phi i64 [{first}, %{before}], [{t}.next, %{loop}]"]
            body(t)
            self.lines += [f"{t}.next = add i64 {t}, {self.lanes}"]
            self.emit_branch(f"{t}.next", last, loop, after)
        return "\n".join([*self.lines, "ret void", "}", ""])

    def add_terms(self, t: str) -> None:
        self.evaluate((Per.Y_RATING, Per.CO_RATING), t)
        rows = self.rows(t)
        for plane, group in zip(self.planes, self.groups, strict=True):
            kind = _floats(len(group))
            terms = self.by_row([self.number(self.steps[each].operands[0]) for each in group])
            for row, term in zip(rows, terms, strict=True):
                cell = self.cell(plane, row, len(group))
                total = self.emit(f"fadd {kind} {self.load(cell, len(group))}, {term}")
                self.store(total, cell, len(group))

    def finish(self, t: str, result: int) -> None:
        self.others = self.rows(t)
        for plane, group in zip(self.planes, self.groups, strict=True):
            cells = [self.cell(plane, row, len(group)) for row in self.others]
            for place, number in enumerate(group):
                self.values[number] = self.gathered([self.at(cell, str(place)) for cell in cells])
            for cell in cells:
                self.store("zeroinitializer", cell, len(group))
        self.evaluate((Per.Y,), t)
        self.store(self.number(result), self.at("%out", t), self.lanes)

    def evaluate(self, levels: Sequence[Per], t: str) -> None:
        for number, step in enumerate(self.steps):
            if step.per in levels and step.operation != "sum":
                self.values[number] = self.operated(step) if step.operands else self.read(step, t)

    def read(self, step: Step, t: str) -> str:
        if step.operation == "constant":
            return self.repeated(self.at(self.constants, str(step.slot)))
        array = self.inputs[step.slot]
        if step.per in _PLACES:
            return self.repeated(self.at(array, _PLACES[step.per]))
        if step.per == Per.Y:
            return self.gathered([self.at(array, row) for row in self.others])
        place = t if step.per == Per.Y_RATING else self.emit(f"add i64 {t}, %shift")
        return self.load(self.at(array, place), self.lanes)

    def operated(self, step: Step) -> str:
        name, floats = step.operation, _floats(self.lanes)
        truths, whole = f"<{self.lanes} x i1>", f"<{self.lanes} x i32>"
        if name == "one":
            return _vector("float", [1.0] * self.lanes)
        if name in _LOGICAL:
            return self.emit(f"{_LOGICAL[name]} {truths} {', '.join(self.values[n] for n in step.operands)}")
        values = [self.number(each) for each in step.operands[name == "where" :]]
        typed = ", ".join(f"{floats} {value}" for value in values)
        if name == "where":
            return self.emit(f"select {truths} {self.values[step.operands[0]]}, {typed}")
        if name == "two_to_the":  # A float's exponent is its bits from the 23rd up, less 127.
            bits = self.emit(f"fptosi {typed} to {whole}")
            bits = self.emit(f"add {whole} {bits}, {_vector('i32', [127] * self.lanes)}")
            bits = self.emit(f"shl {whole} {bits}, {_vector('i32', [23] * self.lanes)}")
            return self.emit(f"bitcast {whole} {self.emit(f'freeze {whole} {bits}')} to {floats}")
        if name in _INTRINSICS:
            function = f"{floats} @llvm.{_INTRINSICS[name]}.v{self.lanes}f32"
            self.declared.add(f"declare {function}({', '.join([floats] * len(values))})")
            return self.emit(f"call {function}({typed})")
        instruction = _INSTRUCTIONS.get(name) or f"fcmp {_COMPARISONS[name]}"
        return self.emit(f"{instruction} {floats} {', '.join(values)}")

    def number(self, step: int) -> str:
        """A step's value, with a truth as 1 or 0."""
        if self.steps[step].operation not in _COMPARISONS | _LOGICAL:
            return self.values[step]
        floats, ones = _floats(self.lanes), _vector("float", [1.0] * self.lanes)
        choices = f"{floats} {ones}, {floats} zeroinitializer"
        return self.emit(f"select <{self.lanes} x i1> {self.values[step]}, {choices}")

    def by_row(self, terms: list[str]) -> list[str]:
        """Transposes one, two or four vectors, each with a lane per row, into a vector per row."""
        size, order = len(terms), range(self.lanes)
        if self.lanes == 1 and size == 4:
            pairs = [self.shuffled(terms[at], terms[at + 1], [0, 1]) for at in (0, 2)]
            return [self.shuffled(pairs[0], pairs[1], range(4), 2)]
        if self.lanes == 1 or size == 1:
            return [self.shuffled(terms[0], terms[-1], range(lane, lane + size)) for lane in order]
        # These patterns stay within the halves of a register, so each is one instruction.
        patterns = ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
        mixed = [
            self.shuffled(terms[at], terms[at + 1], each) for at in range(0, size, 2) for each in patterns
        ]
        if size == 4:
            patterns = ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])
            mixed = [self.shuffled(mixed[at], mixed[at + 2], each) for at in (0, 1) for each in patterns]
        places = [(mixed[lane % 4 * size // 4], lane // 4 * 4 + lane * size % 4) for lane in order]
        return [self.shuffled(vector, vector, range(at, at + size)) for vector, at in places]

    def rows(self, t: str) -> list[str]:
        first = self.at("%ids", t, "i32")
        ids = [self.emit(f"load i32, i32* {self.at(first, str(n), 'i32')}") for n in range(self.lanes)]
        return [self.emit(f"zext i32 {each} to i64") for each in ids]

    def cell(self, plane: str, row: str, size: int) -> str:
        return self.at(plane, self.emit(f"mul i64 {row}, {size}"))

    def repeated(self, pointer: str) -> str:
        value = self.load(pointer, 1)
        return self.shuffled(value, value, [0] * self.lanes, 1)

    def gathered(self, pointers: list[str]) -> str:
        vector = "undef"
        for lane, pointer in enumerate(pointers):
            value = self.emit(f"load float, float* {pointer}")
            vector = self.emit(f"insertelement {_floats(self.lanes)} {vector}, float {value}, i32 {lane}")
        return vector

    def shuffled(self, a: str, b: str, picks: Sequence[int], lanes: int | None = None) -> str:
        kind, mask = _floats(lanes or self.lanes), f"<{len(picks)} x i32> {_vector('i32', picks)}"
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, {mask}")

    def at(self, array: str, place: str, kind: str = "float") -> str:
        return self.emit(f"getelementptr {kind}, {kind}* {array}, i64 {place}")

    def load(self, pointer: str, lanes: int) -> str:
        return self.emit(f"load {_floats(lanes)}, {self.to_vector(pointer, lanes)}")

    def store(self, value: str, pointer: str, lanes: int) -> None:
        self.lines.append(f"store {_floats(lanes)} {value}, {self.to_vector(pointer, lanes)}")

    def to_vector(self, pointer: str, lanes: int) -> str:
        return f"{_floats(lanes)}* {self.emit(f'bitcast float* {pointer} to {_floats(lanes)}*')}, align 4"

    def emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%v{next(self.names)}')} = {instruction}")
        return name

    def emit_branch(self, a: str, b: str, if_less: str, otherwise: str) -> None:
        """Ends a block, and opens whichever of the two has not been opened yet."""
        self.lines.append(
            f"br i1 {self.emit(f'icmp slt i64 {a}, {b}')}, label %{if_less}, label %{otherwise}"
        )
        self.lines.append(f"{otherwise if f'{if_less}:' in self.lines else if_less}:")


def _floats(lanes: int) -> str:
    return f"<{lanes} x float>"


def _vector(kind: str, values: Sequence[float]) -> str:
    return f"<{', '.join(f'{kind} {value}' for value in values)}>"
