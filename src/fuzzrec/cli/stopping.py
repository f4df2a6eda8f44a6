"""Ctrl-C and `kill`: unwind, so that unfinished files are removed, but never take long."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from fuzzrec.cli import terminal

GRACE_SECONDS = 1.0


class Stopped(KeyboardInterrupt):
    """`kill`, handled as Ctrl-C is."""


def stop(number: int) -> NoReturn:
    """Exit as that signal asks. A normal exit would wait for the working threads."""
    terminal.hide_progress()
    if scratch := sys.modules.get("fuzzrec.scratch"):
        scratch.remove_all()
    os._exit(128 + number)


@contextmanager
def promptly() -> Iterator[None]:
    """Python notices a signal only between calls, and one call can be long, so a thread watches too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, told = socket.socketpair()
    told.setblocking(False)
    unwound = threading.Event()

    def watch() -> None:
        with heard:
            for (number,) in iter(lambda: heard.recv(1), b""):
                if number in (signal.SIGINT, signal.SIGTERM) and not unwound.wait(GRACE_SECONDS):
                    stop(number)

    def unwind(*_: object) -> NoReturn:
        raise Stopped

    threading.Thread(target=watch, daemon=True).start()
    waker, handler = signal.set_wakeup_fd(told.fileno()), signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        signal.set_wakeup_fd(waker)
        unwound.set()
        told.close()
