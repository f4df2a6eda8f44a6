"""The program: its commands, and how it ends."""

import atexit
import gc
import os
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fuzzrec import __version__
from fuzzrec.cli import terminal
from fuzzrec.cli.evaluate import evaluate, reproduce, tune
from fuzzrec.cli.fit import fit, rollback
from fuzzrec.cli.groups import expanded
from fuzzrec.cli.inspect import inspect
from fuzzrec.cli.options import UsageError, option
from fuzzrec.cli.people import audience, taste
from fuzzrec.cli.recommend import explain, predict, recommend, similar
from fuzzrec.cli.refit import refit
from fuzzrec.cli.rules import rules
from fuzzrec.cli.serve import serve
from fuzzrec.cli.stopping import Stopped, stop
from fuzzrec.errors import FuzzrecError

PIPE_CLOSED = 141
_ASKING = recommend, similar, explain, audience, taste, rules, predict


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for each, times in Counter(given).items():
            if times > 1 and not (each.multiple or getattr(each, "is_flag", False)):
                raise UsageError(f"{max(each.opts, key=len)} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

for command in (*_ASKING, fit, rollback, inspect, evaluate, tune, reproduce, serve):
    app.command(cls=_Command)(expanded(command))
app.command(hidden=True)(refit)


def _version(asked: bool) -> None:
    if asked:
        print(f"fuzzrec {__version__}")
        raise typer.Exit


Version = Annotated[bool, option(None, "--version", "Show the version.", callback=_version, is_eager=True)]


@app.callback()
def _program(version: Version = False) -> None:
    """Fast, explained recommendations from fuzzy sets.

    Try it on the bundled sample: fuzzrec recommend --like Alien --like "Toy Story=2"
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Whatever a user can cause ends in one line."""
    if arguments is None:
        _spare_the_collector()
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    program = typer.main.get_command(app)
    try:
        with terminal.library_notes(), program.make_context("fuzzrec", arguments) as context:
            program.invoke(context)
        sys.stdout.flush()
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        return _fail(error.format_message().replace("Value error, ", ""), error.exit_code)
    except FuzzrecError as error:
        return _fail(error.for_command, 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except OSError as error:
        _drop_output()
        return _fail(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")
    except MemoryError:
        return _fail("This machine ran out of memory. Try fewer --threads, or less data.")
    except KeyboardInterrupt as cause:
        stop(signal.SIGTERM if isinstance(cause, Stopped) else signal.SIGINT)
    return 0


def _spare_the_collector() -> None:
    # Imports make many objects and no garbage. Searching them, then and at exit, is a fifth of a short run.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)


def _fail(message: str, status: int = 1) -> int:
    terminal.note(f"Error: {message}")
    return status


def _drop_output() -> None:
    """Python would otherwise try once more to flush it, and print that failure as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
