"""Fast, explained recommendations from fuzzy sets."""

import lazy_loader

from fuzzrec import forks  # noqa: F401 (it must watch for forks from the start)

__version__ = "0.1.0"

# The names in `__init__.pyi` load on first use, so that `fuzzrec --help` pays for neither Numba nor Polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
