"""The default model."""

from fuzzrec.models.hybrid.model import Hybrid

__all__ = ["Hybrid"]
