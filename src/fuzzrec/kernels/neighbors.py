"""Finding each row's most similar rows, and pooling their votes."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.kernels.compiler import compiled
from fuzzrec.kernels.jit import kernel, prefetch
from fuzzrec.kernels.tracing import Per, Step, Symbol, Trace

Result = TypeVar("Result")
NOTHING = np.empty(0, np.float32)
NOISE = 1e-6
"""A cosine or a mean this small is what rounding leaves of 0."""


class Search(NamedTuple):
    """A compiled formula and its inputs, to compare `query` with the rows that `columns` lists."""

    add: int
    finish: int
    arrays: Ints
    """The addresses of the formula's constants and inputs."""
    query: Rows
    columns: Rows
    own: Ints
    """For each query row, the row that it is not compared with, or -1."""
    width: int
    sums: Floats


class Formula(NamedTuple):
    """A traced similarity: inputs that are worked out beforehand, sums over common columns, and a result."""

    steps: tuple[Step, ...]
    result: int
    constants: Floats
    inputs: tuple[tuple[Hashable, Per], ...]

    @classmethod
    def of(cls, result: Symbol) -> "Formula":
        """The result must be 0 or more, and never NaN."""
        trace = result.trace
        return cls(
            tuple(trace.steps), result.number, np.array(trace.constants, np.float32), tuple(trace.inputs)
        )

    def run(
        self,
        search: Callable[[Search, Any], Result],
        read: Callable[[Any, Per], Floats],
        query: Rows,
        index: Rows,
        own: Ints,
        width: int,
        argument: int | Floats,
    ) -> Result:
        """Calls one of the searches below. `read` gives each input, by its name."""
        # These two names keep the code and the arrays alive for as long as their addresses are in use.
        loops = compiled(self.steps, self.result)
        arrays = [self.constants, *(np.ascontiguousarray(read(*each), np.float32) for each in self.inputs)]
        addresses = np.array([array.ctypes.data for array in arrays], np.uint64)
        rows, sums = (
            (cells(query), cells(index), own.astype(np.int32)),
            np.zeros(self.floats(width), np.float32),
        )
        made = Search(loops.add.address, loops.finish.address, addresses, *rows, int(width), sums)
        return search(made, argument if isinstance(argument, np.ndarray) else int(argument))

    def floats(self, width: int) -> int:
        """How many it takes to hold one query row's sums with this many other rows."""
        loops = compiled(self.steps, self.result)
        return loops.sums * int(width) + loops.scratch


def cells(rows: Rows) -> Rows:
    """Without their values, whose type would else be a reason to compile a kernel again."""
    return Rows(rows.start, rows.column, NOTHING)


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, address: Any, arrays: Any, ids: Any, sums: Any, out: Any, numbers: Any) -> Any:
    """Calls the loop at an address, with the compiler's `ARGUMENTS`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = zip(signature.args[1:5], arguments[1:5], strict=True)
        values = [context.make_array(kind)(context, builder, array).data for kind, array in given]
        values += [builder.extract_value(arguments[5], place) for place in range(7)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)

    return types.void(types.int64, arrays, ids, sums, out, types.UniTuple(types.int64, 7)), emit


@kernel
def _accumulate(search: Search, row: Any, begin: Ints, done: Any, sums: Floats) -> Any:
    """Add one row's co-ratings to the other rows' sums, reading each column from its entry in `begin`.

    Returns the count of co-ratings so far, of which `done` came before this row.
    """
    query, (start, other, _) = search.query, search.columns
    for entry in range(query.start[row], query.start[row + 1]):
        # The next column lies anywhere in memory, so its start is fetched while this one is added.
        following = query.column[min(entry + 1, len(query.column) - 1)]
        prefetch(other, begin[following])
        column = np.int64(query.column[entry])
        numbers = search.width, row, entry, column, done - start[column], begin[column], start[column + 1]
        _call(search.add, search.arrays, other, sums, sums, numbers)
        done += start[column + 1] - start[column]
    return done


@kernel
def _finish(search: Search, row: Any, ids: Ints, out: Floats, sums: Floats) -> None:
    """Put the similarities of the rows `ids` in `out`, and clear their sums."""
    _call(search.finish, search.arrays, ids, sums, out, (search.width, row, 0, 0, 0, 0, len(ids)))


@kernel
def table(search: Search, first: int) -> Floats:
    """The similarity of each query row to every row from `first` on."""
    start, other, _ = search.columns
    begin = start.copy()
    for column in range(len(start) - 1 if first else 0):
        begin[column] += np.searchsorted(other[start[column] : start[column + 1]], first)
    found, done = np.empty((len(search.own), search.width - first), np.float32), np.int64(0)
    ids = np.arange(first, search.width).astype(np.int32)
    for row in range(len(found)):
        done = _accumulate(search, row, begin, done, search.sums)
        _finish(search, row, ids, found[row], search.sums)
        if search.own[row] >= first:
            found[row, search.own[row] - first] = 0
    return found


@kernel
def add_rows(search: Search, sums: Floats) -> None:
    """For a table that comes in parts: add this part's co-ratings of the query rows `own` to their sums."""
    for at, row in enumerate(search.own):
        _accumulate(search, np.int64(row), search.columns.start, np.int64(0), sums[at])


@kernel
def finish_rows(search: Search, sums: Floats) -> Floats:
    """As `table`, from those sums."""
    found, ids = np.empty((len(sums), search.width), np.float32), np.arange(search.width).astype(np.int32)
    for at, row in enumerate(search.own):
        _finish(search, np.int64(row), ids, found[at], sums[at])
        found[at, row] = 0
    return found


@kernel
def _at_least(bits: Ints, size: int, bound: Any) -> Any:
    # Kept to 32 bits throughout, for twice the lanes.
    count, narrow = np.int32(0), np.int32(bound)
    for t in range(size):
        count = np.int32(count + np.int32(bits[t] >= narrow))
    return np.int64(count)


@kernel
def _strongest(values: Floats, ids: Ints, size: Any, k: int, chosen: Ints) -> Any:
    """Put the places of the k largest positive `values[:size]` in `chosen`; ties go to the lower id.

    Bisects on the floats' bits: some twenty branch-free SIMD counts beat a heap's mispredictions.
    """
    bits = values.view(np.int32)
    low, high, above_high = np.int64(1), np.int64(0x7F800000), 0
    count = _at_least(bits, size, low)
    while count > k and high - low > 1:
        middle = (low + high) // 2
        tally = _at_least(bits, size, middle)
        if tally >= k:
            low, count = middle, tally
        else:
            high, above_high = middle, tally
    last_id = 0x7FFFFFFF
    if count > k:
        too_low = -1
        while last_id - too_low > 1:
            id, tied = (too_low + last_id) // 2, np.int32(0)
            for t in range(size):
                tied = np.int32(tied + np.int32((bits[t] == np.int32(low)) & (ids[t] <= np.int32(id))))
            too_low, last_id = (too_low, id) if above_high + tied >= k else (id, last_id)
    found = np.uint64(0)
    for t in range(size):
        chosen[found] = t
        found += np.uint64(bits[t] >= low + (ids[t] > last_id))
    return np.int64(found)


@kernel
def nearest(search: Search, k: int) -> Rows:
    """For each query row, the k most similar other rows."""
    query, (start, other, _), width = search.query, search.columns, search.width
    height, room, done = len(search.own), 0, np.int64(0)
    work = np.zeros(height, np.int64)
    for row in range(height):
        for entry in range(query.start[row], query.start[row + 1]):
            work[row] += start[query.column[entry] + 1] - start[query.column[entry]]
        room += min(work[row], k, width)
    found = Rows(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    similarity, met = np.empty(width, np.float32), np.zeros(width, np.bool_)
    touched, chosen = np.empty(width + 1, np.int32), np.empty(width + 1, np.int32)
    everyone = np.empty(0, np.int32)
    for row in range(height):
        done = _accumulate(search, row, start, done, search.sums)
        if work[row] > width // 2:
            if len(everyone) == 0:
                everyone = np.arange(width).astype(np.int32)
            ids = everyone
        else:
            # Walking the few co-ratings again keeps the time from growing with rows squared.
            size = np.uint64(0)
            for column in query.column[query.start[row] : query.start[row + 1]]:
                for y in other[start[column] : start[column + 1]]:
                    touched[size] = y
                    size += np.uint64(not met[np.uint32(y)])
                    met[np.uint32(y)] = True
            ids = touched[:size]
            for y in ids:
                met[np.uint32(y)] = False
        _finish(search, row, ids, similarity, search.sums)
        own = search.own[row]
        for t in range(len(ids)):
            similarity[t] = np.float32(0) if ids[t] == own else similarity[t]
        _append(found, row, similarity, ids, chosen, _strongest(similarity, ids, len(ids), k, chosen))
    return Rows(found.start, found.column[: found.start[-1]], found.value[: found.start[-1]])


@kernel
def _append(found: Rows, row: int, values: Floats, ids: Ints, chosen: Ints, count: int) -> None:
    first = np.uint64(found.start[row])
    for t in range(np.uint64(count)):
        place = np.uint32(chosen[t])
        found.column[first + t], found.value[first + t] = ids[place], values[place]
    found.start[row + 1] = found.start[row] + count


@kernel
def pruned(rows: Rows, strength: Floats, k: int) -> Rows:
    """Each row cut to the k entries of largest positive `strength`."""
    height, room, longest = len(rows.start) - 1, 0, 0
    for row in range(height):
        room += min(k, rows.start[row + 1] - rows.start[row])
        longest = max(longest, rows.start[row + 1] - rows.start[row])
    found = Rows(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    chosen = np.empty(longest + 1, np.int32)
    for row in range(height):
        first, last = rows.start[row], rows.start[row + 1]
        count = _strongest(strength[first:last], rows.column[first:last], last - first, k, chosen)
        _append(found, row, rows.value[first:last], rows.column[first:last], chosen, count)
    return Rows(found.start, found.column[: found.start[-1]], found.value[: found.start[-1]])


@kernel
def _scratch(width: int) -> tuple[Floats, Ints, Ints]:
    return np.empty(width, np.float32), np.empty(width, np.int32), np.empty(width + 1, np.int32)


@kernel
def _poll(similarity: Floats, asked: Ints, voters: Rows, k: int, scratch: Any, votes: Floats) -> None:
    strengths, places, chosen = scratch
    for entry, target in enumerate(asked):
        first, last = voters.start[target], voters.start[target + 1]
        ids, values = voters.column[first:last], voters.value[first:last]
        # The k-th strongest of the first few voters rules out most of the others in one pass.
        few, least = int(np.sqrt(len(ids) * k)) if len(ids) > 8 * k else 0, np.float32(0)
        for t in range(few):
            strengths[t] = similarity[np.uint32(ids[t])]
        if _strongest(strengths, ids, few, k, chosen) == k:
            least = strengths[chosen[0]]
            for place in chosen[:k]:
                least = min(least, strengths[np.uint32(place)])
        size = np.uint64(0)
        for t in range(len(ids)):
            strength = similarity[np.uint32(ids[t])]
            strengths[size], places[size] = strength, t
            size += np.uint64(strength >= least)
        total = weight = 0.0
        # Voters are sorted by id, so their places break ties as their ids would.
        for place in chosen[: _strongest(strengths, places, np.int64(size), k, chosen)]:
            total += float(strengths[np.uint32(place)]) * values[np.uint32(places[np.uint32(place)])]
            weight += strengths[np.uint32(place)]
        votes[entry, 0], votes[entry, 1] = total, weight


@kernel
def vote(neighbors: Rows, width: int, asked: Rows, voters: Rows, k: int) -> Floats:
    """Two rows, sum(similarity * vote) and sum(similarity), with a column for each entry of `asked`.

    Row r of `asked` names rows of `voters`; of each, the k most similar to r have a say.
    """
    votes, similarity = np.zeros((len(asked.column), 2)), np.zeros(width, np.float32)
    scratch = _scratch(width)
    for row in range(len(asked.start) - 1):
        for t in range(np.uint64(neighbors.start[row]), np.uint64(neighbors.start[row + 1])):
            similarity[np.uint32(neighbors.column[t])] = neighbors.value[t]
        first, last = asked.start[row], asked.start[row + 1]
        _poll(similarity, asked.column[first:last], voters, k, scratch, votes[first:last])
        for t in range(np.uint64(neighbors.start[row]), np.uint64(neighbors.start[row + 1])):
            similarity[np.uint32(neighbors.column[t])] = 0
    return votes.T


@kernel
def vote_by_table(similarities: Floats, asked: Rows, voters: Rows, k: int) -> Floats:
    """`vote`, given each row's similarity to everyone."""
    votes, width = np.zeros((len(asked.column), 2)), similarities.shape[1]
    scratch = _scratch(width)
    for row in range(len(similarities)):
        first, last = asked.start[row], asked.start[row + 1]
        _poll(similarities[row], asked.column[first:last], voters, k, scratch, votes[first:last])
    return votes.T


def survivors(rows: Rows, strength: Floats | Ints, k: int) -> Bools:
    """Marks the entries that `pruned` keeps of rows that are sorted by column."""
    entries = Rows(rows.start, np.arange(len(strength), dtype=np.int32), strength.astype(np.float32))
    kept = np.zeros(len(strength), bool)
    kept[pruned(entries, entries.value, k).column] = True
    return kept


def strongest(similarities: Floats, k: int) -> Rows:
    """The k largest positive entries in each row of a table."""
    rows = Rows.dense(similarities)
    return pruned(rows, rows.value, k)


def nearest_by_cosine(rows: Rows, own: Ints, columns: Rows, squares: Floats, others: Floats, k: int) -> Rows:
    """`nearest` by the plain cosine, given the sums of squares of these rows and of all the others."""
    inputs = {Per.X_RATING: rows.value, Per.Y_RATING: columns.value, Per.X: squares, Per.Y: others}
    return _cosine().run(nearest, lambda _, per: inputs[per], rows, columns, own, len(others), k)


@cache
def _cosine() -> Formula:
    trace = Trace()
    a, b, squares, others = (trace.input("", per) for per in (Per.X_RATING, Per.Y_RATING, Per.X, Per.Y))
    cosine: Any = trace.sum(a * b) / np.sqrt(np.maximum(squares * others, 1e-30))
    return Formula.of(np.where(cosine > NOISE, cosine, 0))  # type: ignore[arg-type]
