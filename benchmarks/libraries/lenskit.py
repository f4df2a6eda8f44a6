import lenskit
import pandas as pd
from lenskit import batch
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import EASEScorer, ItemKNNScorer, UserKNNScorer
from lenskit.pipeline import predict_pipeline, topn_pipeline

from benchmarks.harness import threads
from benchmarks.libraries import Contender
from benchmarks.splits import N


class Neighbors(Contender):
    package = "lenskit"

    def __init__(self, split):
        super().__init__(split)
        self.data = _dataset(split.train)
        self.pairs = pd.DataFrame({"user_id": split.test.user, "item_id": split.test.item})
        self.queries = ItemListCollection.from_df(self.pairs, "user_id")

    def fit(self, of, threaded=False, **settings):
        self.n_jobs = threads() if threaded else None
        self.pipeline = predict_pipeline({"user": UserKNNScorer, "item": ItemKNNScorer}[of](**settings))
        self.pipeline.train(self.data)

    def predict(self):
        return batch.predict(self.pipeline, self.queries, n_jobs=self.n_jobs)

    def predictions(self, answer):
        return self.pairs.merge(answer.to_df(), "left", ["user_id", "item_id"])["score"]


class Ease(Contender):
    package = "lenskit"

    def __init__(self, split):
        super().__init__(split)
        self.data = _dataset(split.train)

    def fit(self, regularization):
        self.pipeline = topn_pipeline(EASEScorer(regularization=regularization), n=N)
        self.pipeline.train(self.data)

    def recommend(self, user):
        return lenskit.recommend(self.pipeline, user, N)

    def recommend_all(self):
        return batch.recommend(self.pipeline, self.data.users.ids(), N)

    def lists(self, answer):
        frame = answer.to_df()
        return self.split.lists(frame["user_id"], frame["rank"], frame["item_id"])


def _dataset(ratings):
    columns = {"user_id": ratings.user, "item_id": ratings.item, "rating": ratings.rating}
    return from_interactions_df(pd.DataFrame(columns))
