"""Items by what people call them."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from cachetools import cached
from rapidfuzz.process import cdist

from fuzzrec.arrays import Bools, Ints
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.verbs import CHOSE
from fuzzrec.errors import FuzzrecError, NotFoundError
from fuzzrec.text import encodable

_ARTICLES = "the|an|a|les|le|la|l'|il|el|los|las|der|die|das"
_LONGEST_QUERY = 300
_NEAR = 70
"""The percentage of their letters that a misspelling and a title must share, in order."""
# Only known words may stand before the noun, since "Baby Carriage" and "Service Manual" are products.
_CHARGE = r"""(?ix) ^\W* (
    ((standard|express|next\Wday|international|free|dotcom)\s)? (postage|shipping|delivery|carriage)
        (\s (fees?|charges?|costs?|(and|&)\s(packing|packaging|handling)))?
    | (bank|amazon|card|payment|transaction|service|packing|packaging|handling) \s (fees?|charges?)
    | discount | manual | (manual\s)?adjustment | surcharge | fees | charges | p\s?&\s?p
) \W*$"""


def find_item(data: Dataset, text: object) -> int:
    """The position of the item with this id or title. `id:300` and `title:300` say which is meant.

    A whole title wins over a part of one, whatever its case, accents, year or article.
    """
    asked = str(text).strip()
    by_id = data.items.find(text)
    prefix, _, rest = asked.partition(":")
    if by_id < 0 and prefix == "id" and (position := data.items.find(rest)) >= 0:
        return position
    index, query = _index(data), _query(rest if by_id < 0 and prefix == "title" else asked)
    spelt, name, plain, bare = (pl.col(form) == query[form] for form in ("spelt", "name", "plain", "bare"))
    dated = pl.col("year") == query["year"] if query["year"] else pl.lit(True)
    alias = pl.col("aliases").list.contains(query["bare"])
    tests = [pl.col("title") == query["title"], spelt & dated]
    if query["bare"]:
        tests += [name & dated, plain, bare & dated, alias & dated]
    if by_id < 0 and query["bare"] and not asked.isdecimal():
        tests += [_containing(query["plain"], whole_words) for whole_words in (True, False)]
    found = next((rows for test in tests if (rows := index.filter(test)["position"].to_list())), [])
    found = list(dict.fromkeys([by_id] * (by_id >= 0) + found))
    if len(found) == 1:
        return int(found[0])
    if found:
        advice = f"Pick one by its full title, or as in id:{data.items.texts[found[0]]}."
        raise FuzzrecError(f"{asked!r} could be {_listing(data, found)}. {advice}")
    near = _nearest(index, query["bare"], 3) if not asked.isdecimal() else []
    hint = f" Did you mean {_listing(data, near)}?" if near else ""
    raise NotFoundError(f"No item has the id or title {asked[:_LONGEST_QUERY]!r}.{hint}")


def find_titles(data: Dataset, titles: pl.Series, years: pl.Series) -> Ints:
    """The position of the item with each whole title and about that year; -1 where none or several fit.

    Failing that, a title may lack an item's subtitle or the name of its series, if the year is the same.
    """
    forms = _forms(titles).with_row_index("row")
    asked = forms.with_columns(year=pl.coalesce("year", years.cast(pl.String))).filter(pl.col("bare") != "")
    index = _index(data).with_columns(aliased=False, partial=False)
    aliases = index.explode("aliases").with_columns(bare="aliases", aliased=True)
    known = pl.concat(each.drop("aliases") for each in (index, aliases, *_title_ends(index)))
    both = asked.join(known, on="bare", suffix="_known")

    def gap(number: Callable[[str], pl.Expr]) -> pl.Expr:
        return (number("").cast(pl.Int64, strict=False) - number("_known").cast(pl.Int64, strict=False)).abs()

    # Sites differ by a year on when a film came out. "Saga (Book 1)" is not "Saga (Book 2)".
    years_apart = gap(lambda side: pl.col(f"year{side}"))
    parts_apart = gap(lambda side: pl.col(f"title{side}").str.extract(r"\([^()]*\pL[^()]*?(\d+)\)"))
    both = both.filter(years_apart.fill_null(0) <= 1, parts_apart.fill_null(0) == 0)
    both = both.filter(~pl.col("partial") | (years_apart == 0))
    spelling = pl.col("spelt") != pl.col("spelt_known")
    distance = 16 * pl.col("partial") + 4 * years_apart.fill_null(2) + 2 * pl.col("aliased") + spelling
    best = both.filter(distance == distance.min().over("row")).unique(["row", "position"])
    best = best.filter(pl.col("row").is_unique())
    positions = np.full(len(titles), -1)
    positions[best["row"].to_numpy()] = best["position"].to_numpy()
    return positions


def _title_ends(index: pl.DataFrame) -> list[pl.DataFrame]:
    """Titles that have parts, by their first and by their last, as "Star Wars" and "A New Hope"."""
    parted = index.filter(pl.col("spelt").str.contains(": | - "))
    parts = parted["spelt"].str.replace_all(" - ", ": ").str.split(": ")
    ends = (parts.list.first(), parts.list.last())
    return [parted.with_columns(bare=_forms(end)["bare"], partial=True) for end in ends]


def same_titles(first: pl.Series, second: pl.Series) -> pl.Series:
    """Whether each two titles are one, give or take a subtitle. Null where either is."""
    one, other = (pl.lit(_forms(titles)["bare"] + " ") for titles in (first, second))
    return pl.select(one.str.starts_with(other) | other.str.starts_with(one)).to_series()


def charges(data: Dataset) -> Bools:
    """Which items are, by their whole title, postage, a fee or an adjustment. Only a shop has any."""
    titled = data.catalog.table["title"].str.contains(_CHARGE).fill_null(False).to_numpy()
    return titled if titled.any() and data.verb in ("bought", CHOSE) else np.zeros(len(titled), bool)


def search(data: Dataset, query: str) -> Ints:
    """Positions of all the items that match, best first, and the most rated first among equals.

    Titles come before attribute values, such as an author. An empty query gives every item, and a
    misspelt one the nearest titles.
    """
    index, forms = _index(data), _query(query)
    if not query.strip():
        return index["position"].to_numpy()
    by_id, bare = pl.col("position") == data.items.find(query), forms["bare"]
    matches = _containing(forms["plain"], False) | _containing(bare, False) if bare else pl.lit(False)
    whole = (pl.col("bare") == bare) | (pl.col("plain") == forms["plain"])
    starts = pl.col("bare").str.starts_with(bare) | pl.col("plain").str.starts_with(forms["plain"])
    titled = index.filter(by_id | matches).sort(~whole, ~by_id, ~starts, maintain_order=True)
    rows = _value_index(data).filter(matches).select(pl.col("row").explode())["row"]
    described = index.filter(pl.col("position").is_in(rows.implode()))
    found = pl.concat([titled, described])["position"].unique(maintain_order=True)
    return np.array(found.to_list() or _nearest(index, bare, 10), np.int64)


def _forms(titles: pl.Series) -> pl.DataFrame:
    """Ever looser forms of each title: "The Fly! (1986)" is `plain` "the fly 1986", `spelt` "the fly!",
    by `name` "the fly", and `bare` "fly"."""

    def words(text: pl.Expr) -> pl.Expr:
        text = text.str.replace_all("['\u2019]", "").str.replace_all("&", " and ")
        return text.str.replace_all(r"[\W_]+", " ").str.strip_chars()

    def fronted(text: pl.Expr) -> pl.Expr:
        return text.str.replace(rf"^([^(]*), ({_ARTICLES})( *\(.*|:.*|)$", "$2 $1$3")

    def bare(text: pl.Expr) -> pl.Expr:
        return words(text).str.replace("^(the|an|a) ", "")

    lower = pl.col("title").str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()
    frame = titles.to_frame("title").with_columns(text=fronted(lower.str.strip_chars()))
    text = pl.col("text")
    name = text.str.replace(r"(.)\s*(\([^()]*\)\s*)+$", "$1")
    alias = pl.element().str.strip_chars("()").str.strip_prefix("a.k.a. ")
    return frame.select(
        "title",
        plain=words(text),
        spelt=name,
        name=words(name),
        bare=bare(name),
        year=text.str.extract(r".\((\d{4})\)$"),
        aliases=text.str.extract_all(r"\([^()]*\pL[^()]*\)").list.eval(bare(fronted(alias))),
        noted=text.str.contains(r".\([^()]*\pL[^()]*\)"),
    )


def _query(text: str) -> dict[str, str]:
    forms = _forms(encodable([text[:_LONGEST_QUERY]])).row(0, named=True)
    # Words in brackets tell "Dune (Book 2)" from "Dune (Book 1)", so a query keeps them.
    return forms | dict.fromkeys(("spelt", "name", "bare"), forms["plain"]) if forms["noted"] else forms


@cached(WeakKeyDictionary(), key=lambda data: data)
def _index(data: Dataset) -> pl.DataFrame:
    """The forms of every title, the most rated item first. An item with no title goes by its id."""
    table = data.catalog.table
    index = _forms(table["title"].fill_null(table["item"])).with_row_index("position")
    if table.schema.get("year") == pl.Float64:
        year = table["year"].cast(pl.Int64, strict=False).cast(pl.String)
        plain = pl.when(pl.col("year").is_null()).then(pl.concat_str("plain", year, separator=" "))
        index = index.with_columns(pl.col("year").fill_null(year), plain=pl.coalesce(plain, "plain"))
    index = index.with_columns(padded=" " + pl.col("plain") + " ")
    return index[np.argsort(-data.item_counts, kind="stable")]


@cached(WeakKeyDictionary(), key=lambda data: data)
def _value_index(data: Dataset) -> pl.DataFrame:
    """The words of every attribute value that is text, and the positions of the items that have it."""
    values = [pl.DataFrame(schema={"value": pl.String, "row": pl.UInt32})]
    # To find an item by a private value would give that value away.
    public = [a for a in data.catalog.attributes if a.listed and not a.private]
    values += [data.catalog.values(attribute)["value", "row"] for attribute in public]
    index = pl.concat(values, how="vertical_relaxed").group_by("value").agg("row")
    return index.with_columns(padded=" " + _forms(index["value"])["plain"] + " ")


def _containing(words: str, whole_words: bool) -> pl.Expr:
    """Titles that hold these words in a row, or else a word that starts like each of them."""
    # Scripts that are written without spaces have no start of a word to look for.
    starts = [f" {word}" if word < "\u0e00" else word for word in words.split()]
    parts = [f" {words} "] if whole_words else starts
    return pl.all_horizontal(pl.col("padded").str.contains(part, literal=True) for part in parts)


def _nearest(index: pl.DataFrame, bare: str, limit: int) -> list[int]:
    """The titles spelt most like this one, as a whole or, counting a little less, in their first words."""
    if len(bare) < 3:
        return []
    titles = index["bare"].str.head(_LONGEST_QUERY)
    starts = titles.str.split(" ").list.head(len(bare.split())).list.join(" ")
    whole, start = (cdist([bare], texts.to_list(), score_cutoff=_NEAR)[0] for texts in (titles, starts))
    near = index.select("position", ratio=np.maximum(whole, 0.9 * start)).filter(pl.col("ratio") >= _NEAR)
    return near.sort("ratio", descending=True, maintain_order=True)["position"].head(limit).to_list()


def _listing(data: Dataset, positions: list[int]) -> str:
    rows = data.catalog.table[positions[:6]].select("item", "title").rows()
    names = [f"{title!r} (id:{item})" if title else f"id:{item}" for item, title in rows]
    if len(positions) > len(rows):
        names.append(f"{len(positions) - len(rows):,} more")
    return " or ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
