"""Which row is the header, and which column holds what."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from fuzzrec.data.privacy import is_personal
from fuzzrec.data.roles import ROLES, key
from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.io.inference.cells import MISSING, is_empty, is_text, stated
from fuzzrec.io.table import Table

Chosen = Mapping[str, str]
"""The columns that the user named, by role."""
Roles = Sequence[str]

_DESCRIPTION = r"(item|product|article|lineitem)?desc(ription)?"
_KNOWN = frozenset().union(*(names for tiers in ROLES.values() for names in tiers))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", cell.strip(), re.IGNORECASE))


def has_digit(cell: str) -> bool:
    return bool(re.search(r"\d", cell))


def recognised(row: Sequence[str], chosen: Chosen) -> int:
    """How many different cells of a row name a column."""
    named = {key(name) for name in chosen.values() if not name.isdigit()}
    return sum(name in _KNOWN or name in named for name in set(map(key, row)) - {""})


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of fields in the rows that are not blank, and the share that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def find_header(rows: Sequence[Sequence[str]], chosen: Chosen) -> tuple[int, bool]:
    """The row where the table starts, below any titles, and whether that row is a header."""
    # A row of data may hold a word like "Time", but then it nearly always holds a number too.
    scores = [recognised(row, chosen) - sum(map(is_number, row[:4])) for row in rows[:50]]
    if max(scores, default=0) > 1:
        return scores.index(max(scores)), True
    least = min(usual_width([[cell for cell in row if cell] for row in rows])[0], 2)
    start = next((number for number, row in enumerate(rows) if sum(map(bool, row)) >= max(least, 1)), 0)
    first, *rest = rows[start:] or [[""]]
    if not any(first):
        return start, False
    if any(map(is_number, first)):
        # pandas numbers nameless columns, and leaves the first name empty, above its row labels.
        return start, list(first[:3]) == ["", "0", "1"] or recognised(first, chosen) > 1

    def is_label(at: int) -> bool:
        """Whether a cell stands above numbers, or above codes with digits while it has none itself."""
        below = [row[at] for row in rest if len(row) > at and row[at]]
        if first[at].casefold() in MISSING or not below:
            return False
        return all(is_number(cell) or (has_digit(cell) and not has_digit(first[at])) for cell in below)

    return start, not first[0] or recognised(first, chosen) > 0 or any(map(is_label, range(len(first))))


def named(table: Table, name: str) -> str | None:
    """The column that a user means by a name in any case, or by a number from 1."""
    if name in table.columns:
        return name
    names = list(table.columns)
    if name.isdecimal() and 0 < int(name) <= len(names):
        return names[int(name) - 1]
    return next((column for column in names if key(column) == key(name)), None)


def find(table: Table, role: str, chosen: Chosen, taken: Collection[str | None] = ()) -> str | None:
    """The column that plays a role, if any. Two that could are an error, and an empty one plays none."""
    if role in chosen:
        if found := named(table, chosen[role]):
            return found
        if chosen[role].casefold() in ("", "none"):
            return None
        raise FuzzrecError(f"{table.name}: {unknown('column', chosen[role], table.columns)}")
    free = {name: key(name) for name in table.columns if name not in taken}
    for names in ROLES[role]:
        matches = [name for name in free if free[name] in names]
        # Another program may have made no prediction at all.
        matches = [name for name in matches if role == "prediction" or not is_empty(table.columns[name])]
        # Beside `product_id`, `product` is the product's name.
        matches = [name for name in matches if free[name] + "id" not in map(key, matches)]
        if len(matches) > 1:
            which, advice = " or ".join(map(repr, matches)), f'Choose with --column "{role}={matches[0]}".'
            raise FuzzrecError(f"{table.name}: the {role} could be column {which}. {advice}")
        if matches:
            return matches[0]
    return None


def description(table: Table, taken: Collection[str | None]) -> str | None:
    """A column of descriptions that are short enough to serve as titles, where there are no others."""
    for name, column in table.columns.items():
        if name not in taken and is_text(column) and re.fullmatch(_DESCRIPTION, key(name)):
            lengths = stated(column.head(1000)).str.len_chars()
            if (lengths <= 60).sum() > 0.9 * len(lengths):
                return name
    return None


def assign(
    table: Table, chosen: Chosen, required: Roles, optional: Roles = (), hint: str = ""
) -> dict[str, str]:
    """The column of each role. Without a header, the roles come in the order given."""
    roles = [*required, *optional]
    found = {role: name for role in roles if role in chosen and (name := find(table, role, chosen))}
    if len(set(found.values())) < len(found):
        raise FuzzrecError(f"{table.name}: --column gives one column two roles.")
    for role in (role for role in roles if role not in chosen):
        free = (name for name in table.columns if name not in found.values())
        if name := find(table, role, {}, found.values()) if table.headed else next(free, None):
            found[role] = name
    for role in required:
        if role not in found:
            raise FuzzrecError(f"{_lacking(table, role, found.values())}{hint}")
    table.origin.columns = dict.fromkeys(table.columns, "not used") | {v: k for k, v in found.items()}
    return found


def _lacking(table: Table, role: str, taken: Collection[str]) -> str:
    """The message for a role that no column has, with the likeliest candidates first."""
    empty = [name for name, column in table.columns.items() if is_empty(column)]
    free = [name for name in table.columns if name not in empty]
    if set(free) <= set(taken):
        return f"{table.name} has no column left for the {role}. Add one."
    free.sort(key=lambda name: (name in taken, is_personal(name) != (role == "user")))
    meant = [repr(name) for name in empty if any(key(name) in names for names in ROLES[role])]
    among = ", ".join(repr(name[:30]) for name in free[:12])
    if meant:
        among += f" ({meant[0]} is empty)"
    return f"{table.name} has no {role} column among {among}. Name it with --column {role}=NAME."
