"""How every kernel is compiled.

Numba's cache does not notice an edit to a helper in another file, so a kernel calls only helpers
from its own, and the single instructions here: `add_at`, `multiply_add` and `prefetch`.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import event, serialize
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# To hand a result back, Numba looks its class up through this Python function. A Ctrl-C that came during
# the kernel is raised in there, and Numba then crashes the process. A cache answers without running Python.
with suppress(AttributeError):
    serialize._numba_unpickle = cache(serialize._numba_unpickle)


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the GIL. No kernel may be given a NaN."""
    # Freer fast-math would round a loop's tail differently from its body, and untie identical items.
    compiled = njit(nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})(function)
    with suppress(RuntimeError):  # No cache folder is writable: compile in each process instead.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile now, for a kernel to call by its `address`. It may meet NaNs."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {"error_model": "numpy"})
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    compiled.compile()
    return compiled


@intrinsic  # type: ignore[untyped-decorator]
def add_at(context: Any, floats: Any, index: Any, terms: Any) -> Any:
    """floats[index : index + len(terms)] += terms in one instruction, which Numba does not find itself."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.VectorType(ir.FloatType(), len(terms))
        cell, vector = (
            builder.bitcast(builder.gep(arguments[0], [arguments[1]]), kind.as_pointer()),
            kind(None),
        )
        for lane in range(len(terms)):
            vector = builder.insert_element(
                vector, builder.extract_value(arguments[2], lane), ir.IntType(32)(lane)
            )
        builder.store(builder.fadd(builder.load(cell, align=4), vector), cell, align=4)

    return types.void(floats, types.intp, types.UniTuple(types.float32, len(terms))), emit


@intrinsic  # type: ignore[untyped-decorator]
def multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in single precision, as one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(single := ir.FloatType(), [single] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [single], kind), arguments)

    return types.float32(types.float32, types.float32, types.float32), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Ask the processor to fetch array[index] into its cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # To read, to keep close, data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *flags]
        )

    return types.void(array, types.intp), emit


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a file which a crash or a full disk damaged only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise nearly anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, compiled)


class _SayWhyItWaits(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("fuzzrec."):
            self.said = True
            logging.getLogger("fuzzrec").info("Compiling for this machine; later runs skip this wait.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _SayWhyItWaits())
