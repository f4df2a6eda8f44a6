"""Sentence embeddings, made in an environment that has PyTorch."""

import json
from pathlib import Path

import numpy as np

from benchmarks.harness import Record

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def encode(path: str) -> Record:
    """Write the vectors of the texts in the JSON file beside `path`."""
    from sentence_transformers import SentenceTransformer

    np.save(path, SentenceTransformer(MODEL).encode(json.loads(Path(path).with_suffix(".json").read_text())))
    return {"package": "sentence-transformers"}
