"""What an owner wants of a list beyond what the person wants: boosts, pins and caps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.ids import Id
from fuzzrec.errors import FuzzrecError, by_key
from fuzzrec.kernels.scoring import ruled_lists
from fuzzrec.ranking.caps import Caps
from fuzzrec.ranking.query import position

Number = TypeVar("Number", int, float)
Limits = Mapping[str, int] | str | Iterable[str]
"""{"category": 2}, or as on the command line, "category=2"."""
Factors = Mapping[str, float] | str | Iterable[str]
"""{"margin>=0.5": 1.2}, or as on the command line, "margin>=0.5:1.2"."""

STRONGEST = 1000
"""The largest factor, of one boost or of all that an item meets. Scores must stay within single precision."""


class Boost(NamedTuple):
    condition: str
    factor: float
    meeting: Bools


class BusinessRules(NamedTuple):
    """Boosts change the scores, pins then take the first places, and caps say who may fill the rest."""

    boosts: tuple[Boost, ...]
    factors: Floats | None
    """By item, those of its boosts multiplied."""
    pins: Ints
    caps: Caps

    @classmethod
    def of(
        cls, data: Dataset, cap: Limits | None, boost: Factors | None, pin: Iterable[Id]
    ) -> "BusinessRules | None":
        """None if there are none. An error's message begins with the keyword at fault."""
        with naming("cap"):
            wanted = "a column and a whole number of at least 1, such as category=2"
            caps = Caps.of(data.catalog, _stated(cap, "=", _limit, wanted))
        with naming("boost"):
            wanted = f"a condition and a factor from {1 / STRONGEST} to {STRONGEST}, such as margin>=0.5:1.2"
            stated = _stated(boost, ":", _factor, wanted).items()
            boosts = tuple(Boost(each, factor, data.catalog.matching(each)) for each, factor in stated)
        with naming("pin"):
            pins = np.array(list(dict.fromkeys(position(data, item) for item in pin)), np.int32)
        return cls(boosts, _product(boosts), pins, caps) if caps.limits or boosts or len(pins) else None

    def described(self, data: Dataset) -> list[str]:
        """Each rule as it is typed."""
        return [
            *(f"cap {column}={most}" for column, most in self.caps.limits.items()),
            *(f"boost {condition}:{factor:g}" for condition, factor, _ in self.boosts),
            *(f"pin {item}" for item in data.items.take(self.pins)),
        ]

    def boost(self, scores: Floats, ties: Floats, popularity: Floats) -> tuple[Floats, Floats, Floats]:
        """The scores, what breaks their ties, and what orders the scores of 0, each with the boosts."""
        if (factors := self.factors) is None:
            return scores, ties, popularity
        # Two scores can round to one, and must then keep their order.
        ties = boosted(ties, factors) if len(ties) else scores
        # Even among the items that nobody has had, a boosted one comes first.
        return boosted(scores, factors), ties, (popularity + np.float32(1e-12)) * factors

    @property
    def places_items(self) -> bool:
        return len(self.pins) + len(self.caps.most) > 0

    def lists(self, scores: Floats, ties: Floats, popularity: Floats, n: int) -> Rows:
        """From boosted scores, in which whatever a list may not hold is barred."""
        caps = self.caps
        return ruled_lists(scores, ties, popularity, self.pins, caps.groups, caps.members, caps.most, n)

    def effects(self, item: int, score: Floats) -> Iterator[tuple[Boost, Floats]]:
        """Each boost that an item meets, and its score once that and the earlier ones have counted."""
        met = [boost for boost in self.boosts if boost.meeting[item]]
        for count, boost in enumerate(met, 1):
            factors = _product(met[:count])
            assert factors is not None
            yield boost, boosted(score, factors[item : item + 1])


def boosted(scores: Floats, factors: Floats) -> Floats:
    """A score below 0 is divided, so that a factor above 1 raises every score."""
    return np.where(scores < 0, scores / factors, scores * factors)


def _product(boosts: Iterable[Boost]) -> Floats | None:
    if not (each := [np.where(meeting, factor, 1) for _, factor, meeting in boosts]):
        return None
    product: Floats = np.prod(each, axis=0).clip(1 / STRONGEST, STRONGEST).astype(np.float32)
    return product


@contextmanager
def naming(keyword: str) -> Iterator[None]:
    """Begin the message of any error with the keyword."""
    try:
        yield
    except FuzzrecError as error:
        raise type(error)(f"{keyword}: {error.for_command}") from None


def _stated(given: Any, mark: str, number: Callable[[str], Number | None], wanted: str) -> dict[str, Number]:
    """A dict, or texts that each end in the mark and a number, as a dict."""
    if isinstance(given, Mapping):
        given = [f"{name}{mark}{value}" for name, value in given.items()]
    elif isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    pairs = []
    for text in map(str, given):
        (name, _, after), value = text.rpartition(mark), None
        with suppress(ValueError):
            value = number(after)
        if value is None or not name.strip():
            raise FuzzrecError(f"Give {wanted}, not {text[:100]!r}.")
        pairs.append((name.strip(), value))
    return by_key("This", pairs)


def _limit(text: str) -> int | None:
    return int(text) if int(text) >= 1 else None


def _factor(text: str) -> float | None:
    return float(text) if 1 / STRONGEST <= float(text) <= STRONGEST else None
