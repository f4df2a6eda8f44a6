"""Fitted models that several folders of tests share. Asking changes nothing, so one fit serves them all."""

from functools import cache

import numpy as np
import polars as pl

import fuzzrec
from tests.reference import words


@cache
def sample():
    """The default model of the bundled sample, with learned rules."""
    return fuzzrec.Hybrid().fit(fuzzrec.read())


@cache
def orders():
    """A small shop with a clock, baskets and repeats, and so with every goal. Its rules are fixed."""
    random, rows = np.random.default_rng(0), []
    for order in range(400):
        user, first = order % 80, (order % 80 + 2 * int(random.integers(4))) % 30
        rows += [(user, item, order, 1_700_000_000 + 3600 * order) for item in (first, (first + 1) % 30)]
    return fuzzrec.Hybrid().fit(pl.DataFrame(rows, ["user", "item", "basket", "time"], orient="row"))


@cache
def with_traits():
    ratings, films, users = words.two_audiences()
    return fuzzrec.Hybrid(learn_rules=False).fit(fuzzrec.read(ratings, films, users=users))
