"""How much memory is free, on the machine and within a container's limit; and giving it back."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

# By controller, for cgroups v2 and v1: the files of the limit and the usage, and how the statistics start.
_LAYOUTS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_bytes() -> int:
    return max(min([int(psutil.virtual_memory().available), *_left_in_cgroups()]), 0)


def use_one_heap() -> None:
    """For a process that lives long. glibc would give each thread a heap, and all of them would fragment."""
    with suppress(AttributeError, OSError, TypeError):  # Other systems have no such call.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def reuse_freed() -> None:
    """For a Dask worker, which is started so that glibc gives back every array at once.

    Asking the system for the same few megabytes again and again then takes as long as the work itself.
    """
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**23)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**26)


def give_back() -> None:
    """Return freed memory to the system, which glibc does not do by itself."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _left_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's cgroup, and of each above it, which psutil ignores."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _LAYOUTS:
            continue
        limit, usage, prefix = _LAYOUTS[controller]
        group = Path(path.lstrip("/"))
        for folder in (CGROUPS / controller / each for each in (group, *group.parents)):
            # A container is shown only some of the folders, and a group with no limit has "max".
            with suppress(OSError, ValueError, KeyError):
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The usage includes cached files, which give way on demand.
                yield left + int(counts[f"{prefix}active_file"]) + int(counts[f"{prefix}inactive_file"])
