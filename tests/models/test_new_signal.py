"""A new signal is one file and one line."""

import runpy
from pathlib import Path

import polars as pl
import pytest

import fuzzrec
from fuzzrec.signals import SIGNALS
from tests.reference import generated

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "new_signal.py"


def test_it_is_fitted_listed_explained_updated_and_saved(tmp_path):
    ratings = generated.ratings(40)
    plain = fuzzrec.Hybrid().fit(ratings)
    SIGNALS.append(runpy.run_path(str(EXAMPLE))["fit"])
    try:
        model = fuzzrec.Hybrid().fit(ratings)
    finally:
        SIGNALS.pop()
    top = model.recommend(reasons=True).row(0, named=True)
    own = ratings.filter(pl.col("item") == top["item"])["rating"]
    assert top["score"] == pytest.approx(0.5 * (own >= 3).sum() / (len(own) + 10))
    assert top["reason"] == "few people dislike it"
    why = model.explain(1, top["item"])
    [added] = (part.contribution for part in why.parts if part.kind == "safe bet")
    assert why.score == pytest.approx(plain.explain(1, top["item"]).score + added)
    model = model.updated(generated.table((500, 900, 5.0)))
    model.save(tmp_path / "model")
    assert (
        fuzzrec.load(tmp_path / "model").recommend_all(reasons=True).equals(model.recommend_all(reasons=True))
    )


def test_the_guide_shows_this_file():
    code = EXAMPLE.read_text()
    assert code[code.index("@dataclass") :] in (ROOT / "CONTRIBUTING.md").read_text()
