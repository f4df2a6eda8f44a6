"""Fast, explained recommendations from fuzzy sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fuzzrec import forks  # noqa: F401 (it must watch for forks from the start)

if TYPE_CHECKING:
    from fuzzrec.compute import using as using
    from fuzzrec.data.dataset import Dataset as Dataset
    from fuzzrec.data.reading import read as read
    from fuzzrec.errors import FuzzrecError as FuzzrecError
    from fuzzrec.evaluation.comparison import evaluate as evaluate
    from fuzzrec.evaluation.splits import split as split
    from fuzzrec.evaluation.studies import reproduce as reproduce
    from fuzzrec.evaluation.tuning import tune as tune
    from fuzzrec.fuzzy.partition import Partition as Partition
    from fuzzrec.fuzzy.scale import Scale as Scale
    from fuzzrec.fuzzy.similarity import SetPairs as SetPairs
    from fuzzrec.models.base import Model as Model
    from fuzzrec.models.content import Content as Content
    from fuzzrec.models.explanation import Explanation as Explanation
    from fuzzrec.models.hybrid import Hybrid as Hybrid
    from fuzzrec.models.neighborhood import CoRatings as CoRatings
    from fuzzrec.models.neighbors import ItemNeighbors as ItemNeighbors
    from fuzzrec.models.neighbors import UserNeighbors as UserNeighbors
    from fuzzrec.models.popular import Popular as Popular
    from fuzzrec.models.presets import load as load
    from fuzzrec.models.presets import model as model

__version__ = "0.1.0"

# Names load on first use, so that `fuzzrec --help` pays for neither Numba nor Polars.
_HOMES = {
    "CoRatings": "models.neighborhood",
    "Content": "models.content",
    "Dataset": "data.dataset",
    "Explanation": "models.explanation",
    "FuzzrecError": "errors",
    "Hybrid": "models.hybrid",
    "ItemNeighbors": "models.neighbors",
    "Model": "models.base",
    "Partition": "fuzzy.partition",
    "Popular": "models.popular",
    "Scale": "fuzzy.scale",
    "SetPairs": "fuzzy.similarity",
    "UserNeighbors": "models.neighbors",
    "evaluate": "evaluation.comparison",
    "load": "models.presets",
    "model": "models.presets",
    "read": "data.reading",
    "reproduce": "evaluation.studies",
    "split": "evaluation.splits",
    "tune": "evaluation.tuning",
    "using": "compute",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fuzzrec' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fuzzrec.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
