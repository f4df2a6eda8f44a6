"""Models by name. A preset is a row of settings."""

from typing import Any

from fuzzrec.errors import unknown
from fuzzrec.models.base import Model
from fuzzrec.models.content import Content
from fuzzrec.models.copies import changed
from fuzzrec.models.hybrid import Hybrid
from fuzzrec.models.neighbors import ItemNeighbors, UserNeighbors
from fuzzrec.models.popular import Frequent, Popular, Trending

_FTM = {"attributes": "first", "aggregation": "weighted-sum", "longest": None}
_AS_IN_THE_PAPER = {
    "k": 50,
    "min_overlap": 5,
    "choose": "once",
    "center": "mean",
    "weighting": "numerator",
    "shrinkage": 0,
    "power": 1,
    "damping": 0,
    "comparisons": None,
}


def _collaborative(similarity: str, partition: str | None) -> tuple[type[Model], dict[str, Any]]:
    return UserNeighbors, _AS_IN_THE_PAPER | {"similarity": similarity, "partition": partition}


PRESETS: dict[str, tuple[type[Model], dict[str, Any]]] = {
    **{
        cls.kind: (cls, {})
        for cls in (Hybrid, Content, UserNeighbors, ItemNeighbors, Popular, Trending, Frequent)
    },
    "ftm": (Content, _FTM),
    "csm": (Content, _FTM | {"membership": "crisp", "liking": "crisp"}),
    "cbrs": _collaborative("pearson", None),
    "fprs": _collaborative("pearson", "deviation"),
    "fprs1": _collaborative("pearson", "rating"),
    "cvrs": _collaborative("cosine", None),
    "fcrs": _collaborative("cosine", "deviation"),
    "fcrs1": _collaborative("cosine", "rating"),
    "fwrs": _collaborative("mean-weight", "deviation"),
    "fwrs1": _collaborative("mean-weight", "rating"),
    "mdw": _collaborative("difference", None),
}


def model(name: str = "hybrid", /, **settings: Any) -> Model:
    """An unfitted model, or one of the papers' presets, by name.

    Args:
        name: "hybrid", "content", "user-neighbors", "item-neighbors", "popular", "trending", "frequent",
            or a preset such as "fprs".
        **settings: Any of its settings, in place of the usual ones.

    >>> model("fprs", k=30).settings["k"]
    30
    """
    if (key := str(name).strip().lower().replace("_", "-")) not in PRESETS:
        raise unknown("model", name, PRESETS)
    cls, preset = PRESETS[key]
    return changed(cls(**preset | settings), key)
