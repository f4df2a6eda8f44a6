"""Where long work runs: blocks of rows on a thread pool, or on a Dask cluster.

Blocks are also the unit of progress and of Ctrl-C. Numba's own parallel loops are not used: they
abort under concurrent callers or kill forked children, depending on the threading layer.
"""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, pairwise
from numbers import Integral
from os import PathLike
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from fuzzrec.arrays import Floats, Ints
from fuzzrec.errors import FuzzrecError, needs_extra

WORKER_WAIT_SECONDS = 20
USUAL_MEMORY = 4e9
SMALL = 2**28
"""Work that needs fewer bytes than this goes ahead without a look at the memory."""

Block = TypeVar("Block")
Result = TypeVar("Result")

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps a job's results, given their number and the job's label, to show how far it is."""


@dataclass(frozen=True)
class _Place:
    threads: int | None = None
    client: Any = None
    progress: Progress | None = None
    memory: float | None = None


_log = logging.getLogger("fuzzrec")
_place = ContextVar("place", default=_Place())  # noqa: B039 (frozen)


@contextmanager
def using(
    threads: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
    *,
    memory: str | float | None = None,
) -> Iterator[None]:
    """Say where the work inside a `with` block runs. Only a cluster can change a near tie.

    An argument that is left out keeps the value that an enclosing block gave it.

    Args:
        threads: How many threads to compute on. The default is one for each core that the process may use.
        cluster: A Dask client, or the address of a Dask scheduler, to which long jobs are sent.
        progress: A function that shows how far a long job is. It is given the job's results as an
            iterable, their number and a label, and must yield those results.
        memory: How much memory to plan for, such as "8GB" or a number of bytes. Files with more events than
            fit in it are worked through from disk. The default is 4 GB, or half of what is free if less.

    >>> import fuzzrec
    >>> with fuzzrec.using(threads=2):
    ...     model = fuzzrec.Popular().fit({"user": [1, 2], "item": ["tea", "jam"]})
    """
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise FuzzrecError(f"The number of threads must be a whole number of at least 1, not {threads!r}.")
    outer = _place.get()
    planned = outer.memory if memory is None else _in_bytes(memory)
    with ExitStack() as stack:
        if threads:
            stack.enter_context(threadpool_limits(threads))
        if isinstance(cluster, str):
            cluster = stack.enter_context(_connect(cluster))
        place = _Place(threads or outer.threads, cluster or outer.client, progress or outer.progress, planned)
        stack.callback(_place.reset, _place.set(place))
        yield


def thread_count() -> int:
    """The number asked for, else as many as Polars has, since it heeds a container's CPU limit."""
    import polars

    return _place.get().threads or polars.thread_pool_size()


def on_cluster() -> bool:
    return _place.get().client is not None


def parts_at_once() -> int:
    """How many threads work on a job: this machine's, or all of the cluster's."""
    client = _place.get().client
    return thread_count() if client is None else max(sum(client.nthreads().values()), 1)


def workers_see(paths: Sequence[str | PathLike[str]]) -> bool:
    """Whether every worker of the cluster finds these files under the same names."""
    found = _place.get().client.run(_all_exist, list(map(os.path.abspath, paths)))
    return all(found.values())


def planned_memory() -> float:
    from fuzzrec.memory import free_bytes

    return _place.get().memory or min(USUAL_MEMORY, free_bytes() / 2)


def fits(needed: float) -> bool:
    return (needed < SMALL and _place.get().memory is None) or needed <= planned_memory()


def spare_memory(always: bool = False) -> None:
    """Between large steps, if the user has named a limit, give back what the last one freed."""
    if always or _place.get().memory:
        from fuzzrec.memory import give_back

        give_back()


def memory_per_thread() -> float:
    """On a cluster, that of its tightest worker."""
    if (client := _place.get().client) is None:
        return planned_memory() / thread_count()
    workers = client.scheduler_info(-1)["workers"].values()
    limits = [worker["memory_limit"] / worker["nthreads"] for worker in workers if worker["memory_limit"]]
    return float(min([planned_memory(), *limits])) / 2


def blocks(costs: Ints | Floats, budget: float) -> list[Ints]:
    """Cut rows into runs that cost about `budget` each.

    Where the cuts decide how a sum is rounded, the budget must not depend on the threads or the memory.

    >>> blocks(np.array([2, 2, 9, 1]), 4)
    [array([0, 1]), array([2]), array([3])]
    """
    run = (np.cumsum(costs, dtype=float) - costs) // budget
    cuts = [0, *(np.flatnonzero(np.diff(run)) + 1), len(costs)]
    return [np.arange(first, last) for first, last in pairwise(cuts)]


def run(
    job: Callable[[Block], Result],
    parts: Sequence[Block],
    label: str = "",
    *,
    local: bool = False,
    bytes_each: float = 0,
) -> Iterator[Result]:
    """`job` of each part, in order, computing only a few parts ahead of the reader.

    On a cluster the job is pickled and sent to each worker once, so it should hold the large
    arrays (a bound method or a `partial`) and the parts should be small. A job that writes to
    shared memory must be `local`. One that needs `bytes_each` runs on only as many parts at once as fit in
    half of the planned memory, and its nested jobs get the other threads.
    """
    place = _place.get()
    results: Iterable[Result]
    if len(parts) <= 1:
        return map(job, parts)
    if label:
        spare_memory(always=bytes_each > 0)
    if place.client is not None and not local:
        results = _on_cluster(place.client, job, parts, bytes_each)
    else:
        results = _on_threads(job, parts, bytes_each)
    return iter(place.progress(results, len(parts), label) if place.progress and label else results)


class _OneBlasThread:
    """While any caller is inside, BLAS starts no threads of its own to compete with the pool's."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
_thread_pools = cache(ThreadpoolController)


def require_memory(needed: float, purpose: str, advice: str = "") -> None:
    """Refuse, before it starts, work that needs more bytes than this machine, or container, has free.

    Work for which there is a smaller way, told in `advice`, must also fit in the memory that the user named.
    """
    named = _place.get().memory if advice else None
    if named and needed > named:
        raise FuzzrecError(
            f"{purpose} needs about {_gb(needed)} of memory, and {_gb(named)} is allowed. {advice}"
        )
    if needed < SMALL:
        return
    from fuzzrec.memory import free_bytes

    if needed > (free := free_bytes()):
        sizes = f"about {_gb(needed)} of memory, and {_gb(free)} is free"
        raise FuzzrecError(f"{purpose} needs {sizes}. {advice}".strip())


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:,.0f} MB"


def _in_bytes(memory: str | float) -> float:
    from pydantic import ByteSize, TypeAdapter

    with suppress(ValueError, OverflowError):
        if (size := TypeAdapter(ByteSize).validate_python(memory)) >= 1e6:
            return float(size)
    raise FuzzrecError(f"--memory takes a size with its unit, such as 8GB or 1500MB, not {memory!r}.")


def _all_exist(paths: list[str]) -> bool:
    return all(os.access(path, os.R_OK) for path in paths)


def _within(place: _Place, job: Callable[[Block], Result], part: Block) -> Result:
    """Run one part. Its nested jobs get only its share of the threads, since the others have parts too."""
    token = _place.set(place)
    try:
        return job(part)
    finally:
        _place.reset(token)


def _on_worker(place: _Place, job: Callable[[Block], Result], part: Block) -> Result:
    from fuzzrec.memory import reuse_freed

    reuse_freed()
    return _within(place, job, part)


def _in_order(submit: Callable[[Block], Any], parts: Sequence[Block], ahead: int) -> Iterator[Any]:
    waiting = iter(parts)
    futures = deque(map(submit, islice(waiting, ahead)))
    try:
        while futures:
            futures.extend(map(submit, islice(waiting, 1)))
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()


def _on_threads(
    job: Callable[[Block], Result], parts: Sequence[Block], bytes_each: float
) -> Iterator[Result]:
    at_once = threads = thread_count()
    if bytes_each:
        at_once = int(np.clip(planned_memory() / 2 // bytes_each, 1, min(threads, len(parts))))
    one = partial(_within, _Place(threads // at_once, memory=_place.get().memory), job)
    if at_once == 1:
        yield from map(one, parts)
        return
    # A pool per job: a shared one would not survive a fork, and one caller could starve another.
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from _in_order(partial(pool.submit, one), parts, at_once if bytes_each else 3 * at_once)
    finally:
        pool.shutdown(wait=False)


def _on_cluster(
    client: Any, job: Callable[[Block], Result], parts: Sequence[Block], bytes_each: float
) -> Iterator[Result]:
    """Dask cannot rebuild a job that was lost with a worker, so it is sent again with the parts left."""
    from distributed import KilledWorker

    done = failures = 0
    while done < len(parts) and failures < 3:
        try:
            for result in _scattered(client, job, parts[done:], 1 if bytes_each else 8):
                done, failures = done + 1, 0
                yield result
        except KilledWorker as error:
            advice = "Give them more memory."
            raise FuzzrecError(f"One block of work killed several Dask workers. {advice}") from error
        except TimeoutError:
            break
        except (CancelledError, OSError):
            failures += 1
    if done < len(parts):
        _log.warning("The cluster has no working worker, so this machine does the job.")
        yield from _on_threads(job, parts[done:], bytes_each)


def _scattered(
    client: Any, job: Callable[[Block], Result], parts: Sequence[Block], per_thread: int
) -> Iterator[Result]:
    client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    [shared] = client.scatter([job], broadcast=True, hash=False)
    ahead, place = per_thread * max(sum(client.nthreads().values()), 1), _Place(1, memory=_place.get().memory)
    yield from _in_order(
        lambda part: client.submit(_on_worker, place, shared, part, pure=False), parts, ahead
    )


def _connect(address: str) -> Any:
    with needs_extra("cluster"):
        from distributed import Client
    try:
        return Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FuzzrecError(f"No Dask scheduler answers at {address}: {error}") from error
