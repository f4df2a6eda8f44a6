"""The largest inputs that are read. Each is far above real use."""

from fuzzrec.errors import FuzzrecError

UNPACKED_BYTES = 4 * 2**30
FIELD_BYTES = 2**20
COLUMNS = 10_000
SHEET_CELLS = 100_000_000
VALUES_PER_ITEM = 10_000


def check(what: str, size: int, limit: int, advice: str = "") -> None:
    """Refuse a size past its limit. `what` holds `{}` where the limit goes."""
    if size > limit:
        raise FuzzrecError(f"{what.replace('{}', f'{limit:,}')}, which is the limit. {advice}".strip())
