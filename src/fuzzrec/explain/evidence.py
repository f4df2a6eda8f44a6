"""What a signal says when it is asked where its scores came from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fuzzrec.arrays import Floats, Ints

Rule = Literal["sum", "max", "min"]

RATED = "people who {verb} {item} also {verb} this{shared}"
"""For evidence from other people's events."""
SIMILAR = "similar to {item}, which you {felt}{shared}"
"""For evidence from attributes."""


class Evidence(NamedTuple):
    """Shares of some items' scores for one person. A row adds up to what the signal gave that item."""

    kind: str
    """The kind of part that an explanation calls these."""
    shares: Floats
    """A row per item asked about. A column per source, or with no sources, one column."""
    texts: Sequence[str]
    """The words for each row. With sources they may hold the fields above, and {done}: "bought" or so."""
    sources: Ints | None = None
    """The items in the person's history that the shares are traced to."""
