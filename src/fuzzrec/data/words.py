"""Free text as words, in any language and with no dictionary."""

import polars as pl

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""A character of a script that puts no spaces between words."""
FILLERS = frozenset(
    "about after an and are as at be been but by for from has have he her him his how if in into is it its "  # noqa: SIM905
    "me my no not of on or our she so than that the their them then there they this to was we were what when "
    "where which who will with you your".split()
)
"""English words that say nothing of an item. In other languages, such words count little by being common."""
LONGEST = 2000
"""How many characters of a text are read."""

_TOKEN = rf"{UNSPACED}|(?:\b[a-z]-)?[\p{{L}}\p{{M}}\p{{N}}--{UNSPACED}]+|[^\s&-]"
_MARKUP = r"</?[a-z][^<>]*>|&#?\w{2,8};|\w+://\S+"


def plain(texts: pl.Series) -> pl.Series:
    """In lower case, and without markup, links, apostrophes or the accents of Latin letters.

    >>> plain(pl.Series(["Amélie's<br>Café"])).to_list()
    ['amelies cafe']
    """
    texts = texts.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f'\u2019]", "")
    return texts.str.normalize("NFC").str.to_lowercase().str.replace_all(_MARKUP, " ")


def spaced(texts: pl.Series) -> pl.Series:
    """As `plain`, with one space in place of whatever parts two words."""
    return plain(texts).str.replace_all(r"[^\p{L}\p{M}\p{N}]+", " ").str.strip_chars()


def containing(texts: pl.Series, phrases: pl.Series) -> pl.Series:
    """Which texts hold any of these words or phrases whole.

    >>> containing(pl.Series(["Red tea-pot", "Steam", "緑茶", None]), pl.Series(["TEA", "茶"])).to_list()
    [True, False, True, False]
    """
    texts, phrases = (" " + spaced(each.str.replace_all(UNSPACED, " $0 ")) + " " for each in (texts, phrases))
    return texts.str.contains_any(phrases.filter(phrases != "  ").to_list()).fill_null(False)


def terms(texts: pl.Series) -> pl.DataFrame:
    """Each `row`'s words, and the pairs of neighboring words that another row has too, with their `count`.

    In a script without spaces each character is a word, and the pairs then find most real words.

    >>> terms(pl.Series(["2 Red Mugs", "Red mugs", "緑茶", "Jug"])).filter(row=0)["term"].to_list()
    ['mugs', 'red', 'red mugs']
    """
    term, row, size = pl.col("term"), pl.col("row"), texts.count()
    tokens = plain(texts.str.head(LONGEST)).str.extract_all(_TOKEN).to_frame("term").with_row_index("row")
    tokens = tokens.explode("term")
    spread = tokens.unique().group_by("term").len()
    # A word that links a tenth of a large catalog would make its similarities slow, and says little.
    most = min(max(0.1 * size, 1000), max(0.75 * size, 1))
    is_word = term.str.contains(rf"{UNSPACED}|\p{{L}}.|.\p{{L}}") & ~term.is_in(FILLERS)
    useful = spread.filter(is_word, pl.col("len") <= most)["term"]
    tokens = tokens.with_columns(pl.when(term.is_in(useful.implode())).then(term))
    pairs = tokens.select(row, term=pl.when(row == row.shift(-1)).then(term + " " + term.shift(-1)))
    words, pairs = (each.drop_nulls().group_by("row", "term").len("count") for each in (tokens, pairs))
    return pl.concat([words, pairs.filter(term.is_duplicated())]).sort("row", "term")
