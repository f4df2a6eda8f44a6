"""Postage, fees and adjustments, which a shop's export lists as if they were products."""

from dataclasses import replace

from fuzzrec.data.dataset import Dataset
from fuzzrec.data.titles import charges
from fuzzrec.io.inference.columns import Chosen
from fuzzrec.io.table import Table, shown
from fuzzrec.text import counted


def with_charges_withdrawn(data: Dataset, table: Table, found: dict[str, str], chosen: Chosen) -> Dataset:
    """The data with its charges kept out of lists, and a note on the table that says so.

    Their events stay, so that counts and baskets still agree with the export.
    """
    if "charge" in chosen:  # Its only value is "none".
        return data
    # The names of the columns tell a shop from, say, a music service with a song called "Delivery".
    rows = data.catalog.table.filter(charges(replace(data, headings=tuple(found.values()))))
    if rows.is_empty():
        return data
    titles = ", ".join(map(shown, rows["title"].head(8))) + (", ..." if len(rows) > 8 else "")
    table.notes.append(
        f"No list will hold {counted(len(rows), 'item')} titled like a charge rather than a product: "
        f"{titles}. To offer such items, add --column charge=none."
    )
    return replace(data, withdrawn=tuple(rows["item"]))
