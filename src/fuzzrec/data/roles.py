"""What the name of a column says about its role."""

import re
from itertools import product
from unicodedata import normalize


def _names(stems: str, endings: str = "_") -> frozenset[str]:
    """Each stem with each ending. An underscore stands for nothing."""
    return frozenset((stem + end).replace("_", "") for stem, end in product(stems.split(), endings.split()))


_ID = "id ids no nr num number code key idx"
_PEOPLE = "user customer cust client member visitor shopper buyer"
_PEOPLE += " reader patron borrower viewer listener rater"
_THINGS = "item product prod movie film book article song track game anime recipe video course listing"
_ACTS = "rating rated review reviewed order purchase invoice event transaction loan checkout created updated"
_TAGS = "tag genre keyword category label topic subject shelf"
_TITLES = _names(f"_ {_THINGS}", "title name")

# A role's usual names, then names that count only where none of the usual ones is there.
ROLES: dict[str, tuple[frozenset[str], ...]] = {
    "user": (
        _names(_PEOPLE, f"_ {_ID}") | _names("u uid reviewerid"),
        _names(_PEOPLE, "name email") | _names("person account reviewer profile student player", "_ id name"),
        _names("email emailaddress session sessionid"),
    ),
    "item": (
        _names(_THINGS, f"_ {_ID}") | _names("i iid sku asin isbn isbn13 stockcode lineitemsku"),
        _names("artist business restaurant joke show content work", "_ id") | _names("ean upc barcode"),
        _names(_THINGS, "title name") | _names("artistname lineitemname"),
        _names("title name"),
    ),
    "rating": (
        _names("_ user my your star review overall book movie item product", "rating ratings score stars")
        | _names("r star rate grade vote overall ratingvalue"),
        _names("preference liked like"),
    ),
    "count": (
        _names("play listen view click purchase visit order loan download", "s count counts")
        | _names("count counts quantity qty units frequency lineitemquantity timesplayed"),
        _names("weight hours playtime"),
    ),
    "event": (
        _names("event action behavior behaviour interaction activity", "_ type name kind"),
        _names("feedback", "type kind"),
    ),
    "status": (_names("status"),),
    "charge": (),  # No column plays it. `--column charge=none` says that no item is postage or a fee.
    "time": (
        _names("timestamp time date datetime ts t unixtime unixreviewtime epoch"),
        _names("purchased ordered bought", "at on date time"),
        _names(_ACTS, "at on date time timestamp") | _names("daterated created when day"),
        _names("viewed clicked played listened watched read borrowed occurred placed", "at on date time"),
    ),
    "step": (_names("step timestep seq sequence", "_ no nr num number idx"),),
    "basket": (
        _names("basket order invoice receipt transaction cart", f"_ {_ID}"),
        _names("session visit", f"{_ID}") | _names("session"),
    ),
    "title": (_names(f"_ {_THINGS}", "title"), _TITLES, _names("lineitemname")),
    "tag": (_names(_TAGS, "_ s name"), _names("value tagid")),
    "weight": (_names("weight count relevance score grade membership votes n"),),
    "prediction": (
        _names("prediction predictions predicted pred est estimate predictedrating"),
        _names("score rating"),
    ),
    "rank": (_names("rank position"),),
    "score": (_names("score prediction pred est"),),
}
ROLES["id"] = (
    _names(_THINGS, _ID) | _names("id"),
    _names("item i iid"),
    ROLES["item"][0],
    _names("code key ean upc barcode accessionnumber"),
    *ROLES["title"],
)


CREATORS = r"author|director|writer|artist|creator|editor|composer|illustrator|translator|cast|actor"


def key(name: str) -> str:
    """A name without case, punctuation, or a remark in brackets.

    >>> key(" Customer_ID "), key("Rating (1-5)"), key("user_id:token")
    ('customerid', 'rating', 'userid')
    """
    return re.sub(r"(?<=.)[(\[].*|:(token|float)\w*$|[\W_]", "", normalize("NFKC", name).strip().casefold())


def snake(name: str) -> str:
    """An attribute's name, the same however the header was typed.

    >>> snake("Release Year"), snake("releaseYear")
    ('release_year', 'release_year')
    """
    name = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower() or "column"
    return f"{name}_2" if name in ("item", "title") else name
