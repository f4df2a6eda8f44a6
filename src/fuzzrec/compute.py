"""Where long work runs: blocks of rows on a thread pool, or on a Dask cluster.

Blocks are also the unit of progress and of Ctrl-C. Numba's own parallel loops are not used: they
abort under concurrent callers or kill forked children, depending on the threading layer.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, pairwise
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from fuzzrec.arrays import Floats, Ints
from fuzzrec.errors import FuzzrecError, needs_extra

WORKER_WAIT_SECONDS = 20

Block = TypeVar("Block")
Result = TypeVar("Result")

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps a job's results, given their number and the job's label, to show how far it is."""


@dataclass(frozen=True)
class _Place:
    threads: int | None = None
    client: Any = None
    progress: Progress | None = None


_log = logging.getLogger("fuzzrec")
_place = ContextVar("place", default=_Place())  # noqa: B039 (frozen)


@contextmanager
def using(
    threads: int | None = None, cluster: Any = None, progress: Progress | None = None
) -> Iterator[None]:
    """Say where the work inside a `with` block runs. Results are the same wherever that is.

    An argument that is left out keeps the value that an enclosing block gave it.

    Args:
        threads: How many threads to compute on. The default is one for each core that the process may use.
        cluster: A Dask client, or the address of a Dask scheduler, to which long jobs are sent.
        progress: A function that shows how far a long job is. It is given the job's results as an
            iterable, their number and a label, and must yield those results.

    >>> import fuzzrec
    >>> with fuzzrec.using(threads=2):
    ...     model = fuzzrec.Popular().fit({"user": [1, 2], "item": ["tea", "jam"]})
    """
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise FuzzrecError(f"The number of threads must be a whole number of at least 1, not {threads!r}.")
    outer = _place.get()
    with ExitStack() as stack:
        if threads:
            stack.enter_context(threadpool_limits(threads))
        if isinstance(cluster, str):
            cluster = stack.enter_context(_connect(cluster))
        place = _Place(threads or outer.threads, cluster or outer.client, progress or outer.progress)
        stack.callback(_place.reset, _place.set(place))
        yield


def thread_count() -> int:
    """The number asked for, else as many as Polars has, since it heeds a container's CPU limit."""
    import polars

    return _place.get().threads or polars.thread_pool_size()


def on_cluster() -> bool:
    return _place.get().client is not None


def blocks(costs: Ints | Floats, budget: float) -> list[Ints]:
    """Cut rows into runs that cost about `budget` each.

    The cuts do not depend on the number of threads, so neither do results.

    >>> blocks(np.array([2, 2, 9, 1]), 4)
    [array([0, 1]), array([2]), array([3])]
    """
    run = (np.cumsum(costs, dtype=float) - costs) // budget
    cuts = [0, *(np.flatnonzero(np.diff(run)) + 1), len(costs)]
    return [np.arange(first, last) for first, last in pairwise(cuts)]


def run(
    job: Callable[[Block], Result], parts: Sequence[Block], label: str = "", *, local: bool = False
) -> Iterator[Result]:
    """`job` of each part, in order, computing only a few parts ahead of the reader.

    On a cluster the job is pickled and sent to each worker once, so it should hold the large
    arrays (a bound method or a `partial`) and the parts should be small. A job that writes to
    shared memory must be `local`.
    """
    place = _place.get()
    results: Iterable[Result]
    if len(parts) <= 1:
        return map(job, parts)
    if place.client is not None and not local:
        results = _on_cluster(place.client, job, parts)
    elif thread_count() == 1:
        results = (_alone(job, part) for part in parts)
    else:
        results = _on_threads(job, parts)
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


def require_memory(needed: float, purpose: str) -> None:
    """Refuse, before it starts, work that needs more bytes than this machine, or container, has free."""
    if needed < 2**28:
        return
    from fuzzrec.memory import free_bytes

    if needed > (free := free_bytes()):
        sizes = f"about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
        raise FuzzrecError(f"{purpose} needs {sizes}.")


def _alone(job: Callable[[Block], Result], part: Block) -> Result:
    """Run one part with its nested jobs in line, since the other threads have parts of their own."""
    token = _place.set(replace(_place.get(), threads=1, client=None, progress=None))
    try:
        return job(part)
    finally:
        _place.reset(token)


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


def _on_threads(job: Callable[[Block], Result], parts: Sequence[Block]) -> Iterator[Result]:
    # A pool per job: a shared one would not survive a fork, and one caller could starve another.
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from _in_order(lambda part: pool.submit(_alone, job, part), parts, 3 * thread_count())
    finally:
        pool.shutdown(wait=False)


def _on_cluster(client: Any, job: Callable[[Block], Result], parts: Sequence[Block]) -> Iterator[Result]:
    """Dask cannot rebuild a job that was lost with a worker, so it is sent again with the parts left."""
    from distributed import KilledWorker

    done = failures = 0
    while done < len(parts) and failures < 3:
        try:
            for result in _scattered(client, job, parts[done:]):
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
        yield from _on_threads(job, parts[done:])


def _scattered(client: Any, job: Callable[[Block], Result], parts: Sequence[Block]) -> Iterator[Result]:
    client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    [shared] = client.scatter([job], broadcast=True, hash=False)
    ahead = 8 * max(sum(client.nthreads().values()), 1)
    yield from _in_order(lambda part: client.submit(_alone, shared, part, pure=False), parts, ahead)


def _connect(address: str) -> Any:
    with needs_extra("cluster"):
        from distributed import Client
    try:
        return Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FuzzrecError(f"No Dask scheduler answers at {address}: {error}") from error
