"""What the page for Surprise's users says holds on any scale."""

import re
from pathlib import Path

import polars as pl
import pytest
import surprise

import fuzzrec

PAGE = (Path(__file__).parent.parent / "docs" / "surprise.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def ratings():
    return fuzzrec.read().frame().select("user", "item", "rating").filter(pl.col("user") < 60)


def test_the_comparison_is_as_fair_on_another_scale(ratings):
    def rmse(low, high):
        rescaled = ratings.with_columns(rating=low + (pl.col("rating") - 1) * (high - low) / 4)
        reports = []
        exec(
            EXAMPLES[-1],
            {"fuzzrec": fuzzrec, "data": fuzzrec.read(rescaled, scale=(low, high)), "print": reports.append},
        )
        return reports[0].results.filter(model="SVD")["rmse"].item() / (high - low)

    assert [rmse(1, 10), rmse(0, 100)] == pytest.approx([rmse(1, 5)] * 2)


def test_the_two_differ_for_an_unknown_item_as_the_page_says(ratings):
    names = {"fuzzrec": fuzzrec}
    exec(next(code for code in EXAMPLES if code.startswith("same =")), names)
    [ours] = names["same"].fit(ratings).predict([(1, "new")])["prediction"]
    trainset = surprise.Dataset.load_from_df(ratings.to_pandas(), surprise.Reader()).build_full_trainset()
    theirs = surprise.KNNWithMeans(verbose=False).fit(trainset).predict(1, "new").est
    assert (ours, theirs) == pytest.approx(
        (ratings.filter(user=1)["rating"].mean(), ratings["rating"].mean())
    )
