"""A record of how a table was understood."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SIMULATED = "This is the bundled sample. Its films are real, but its ratings are simulated."


def lasting(notes: Iterable[str]) -> list[str]:
    """The notes to repeat at each use of a saved model. Those about reading were told when it was fitted."""
    return [note for note in notes if note == SIMULATED]


class Export(NamedTuple):
    """What tells which of a service's events and changes to items a data set had when it was read."""

    written: float = 0
    """When the events' source was last written, in seconds since 1970. 0 if that is not known."""
    catalog_written: float = 0
    until: float | None = None
    """The time of its last row, which may have been left out."""
    refunds: bool = False
    """Whether it marks the orders that were called off, and so knows of returns."""
    rows: int = 0
    usual_kind: str = ""
    """The export's own number of rows and commonest kind, noted before a store's events are first added."""


class Remark(NamedTuple):
    """Something that was done to a table, such as "2 rows with no rating", and on which lines."""

    text: str
    where: str = ""
    left_out: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.where})" if self.where else self.text


@dataclass
class Origin:
    """How one table was understood."""

    name: str
    columns: dict[str, str] = field(default_factory=dict)
    """What each column was used as, or why it was not."""
    remarks: list[Remark] = field(default_factory=list)

    def plain(self) -> dict[str, Any]:
        remarks = [f"Left out {remark}" if remark.left_out else str(remark) for remark in self.remarks]
        return {"name": self.name, "columns": self.columns, "remarks": remarks}
