import numpy as np
import polars as pl

import fuzzrec
from benchmarks.libraries import Contender
from benchmarks.splits import N


class Plain(Contender):
    """Given the ratings alone."""

    package = "fuzzrec"
    with_catalog = False

    def __init__(self, split):
        super().__init__(split)
        frame = pl.DataFrame(vars(split.train))
        frame = frame.drop(["rating"] * (split.kind == "implicit") + ["time"] * (not split.train.time.any()))
        items, tags = (split.catalog, split.tags) if self.with_catalog else (None, None)
        self.data = fuzzrec.read(frame, items, tags=tags)
        self.goal = "next" if split.kind == "latest" else "overall"
        self.pairs = pl.DataFrame({"user": split.test.user, "item": split.test.item})

    def fit(self, model="hybrid", **settings):
        self.model = fuzzrec.model(model, **settings).fit(self.data)

    def predict(self):
        return self.model.predict(self.pairs)["prediction"]

    def recommend(self, user):
        return self.model.recommend(user, N, goal=self.goal)

    def recommend_all(self):
        # Asking by id gives a list to a user with no training ratings too.
        everyone = None if len(self.data.users) == self.split.shape[0] else range(self.split.shape[0])
        return self.model.recommend_all(N, users=everyone, goal=self.goal, among=self.split.candidates)

    def lists(self, answer):
        return self.split.lists(answer["user"], answer["rank"], answer["item"])

    def nearest(self, of, **settings):
        return fuzzrec.model(f"{of}-neighbors", **settings).fit(self.data).neighbors()

    def links(self, answer):
        return answer.get_columns()


class WithCatalog(Plain):
    with_catalog = True


class OwnPearson(Plain):
    """With the built-in Pearson correlation written out as a user's function."""

    def fit(self, model, **settings):
        def pearson(both):
            x, y = both.deviation_x, both.deviation_y
            return both.sum(both.weight * x * y) / np.sqrt(both.sum(x**2) * both.sum(y**2))

        super().fit(model, **settings | {"similarity": pearson})


class Ordered(Plain):
    """Given events in steps, with no clock."""

    def __init__(self, split):
        self.split, self.data = split, fuzzrec.read(_steps(split.train))

    def update(self, later):
        self.model = self.model.updated(_steps(later))

    def recommend(self, user):
        return self.model.recommend(user, N, reasons=True)

    def recommend_all(self):
        return self.model.recommend_all(N)


def _steps(events):
    return pl.DataFrame({"user": events.user, "item": events.item, "step": events.time})
