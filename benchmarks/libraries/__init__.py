"""One module per library, each imported only in that library's own environment."""

from importlib import import_module
from typing import Any, NamedTuple

from benchmarks.harness import ENVIRONMENTS, Record
from benchmarks.splits import Split


class Contender:
    """Making one builds the library's own data structure from arrays.

    A subclass has `fit(**settings)` and some of `predict()` for the test pairs, `recommend_all()`,
    `recommend(user)` and `nearest(of, **settings)`. They answer in the library's own form, which
    `predictions`, `lists` and `links` convert after the clock has stopped.
    """

    package: str

    def __init__(self, split: Split) -> None:
        self.split = split

    def predictions(self, answer: Any) -> Any:
        """A number per test pair."""
        return answer

    def lists(self, answer: Any) -> Any:
        """A row of items per user."""
        return answer


class Entry(NamedTuple):
    label: str
    contender: str
    """A class, as "module.Class"."""
    settings: Record = {}  # noqa: RUF012 (never changed)

    @property
    def environment(self) -> str | None:
        module = self.contender.partition(".")[0]
        return None if module == "fuzzrec" else module if module in ENVIRONMENTS else "peers"


def find(contender: str) -> Any:
    module, _, name = contender.partition(".")
    return getattr(import_module(f"{__name__}.{module}"), name)
