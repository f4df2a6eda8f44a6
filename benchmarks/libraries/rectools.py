import pandas as pd
from rectools.dataset import Dataset
from rectools.models import EASEModel

from benchmarks.harness import threads
from benchmarks.libraries import Contender
from benchmarks.splits import N


class Ease(Contender):
    """Given fuzzrec's graded memberships as weights."""

    package = "rectools"
    form = "graded"

    def __init__(self, split):
        super().__init__(split)
        # RecTools forgets that an item of weight 0 was seen, and would recommend it.
        weight = split.values(self.form).clip(1e-6)
        columns = {"user_id": split.train.user, "item_id": split.train.item, "weight": weight}
        self.data = Dataset.construct(pd.DataFrame(columns).assign(datetime=pd.Timestamp(0)))

    def fit(self, regularization):
        self.model = EASEModel(regularization, recommend_n_threads=threads()).fit(self.data)

    def recommend(self, user):
        return self.model.recommend([user], self.data, N, filter_viewed=True)

    def recommend_all(self):
        return self.model.recommend(self.data.user_id_map.external_ids, self.data, N, filter_viewed=True)

    def lists(self, answer):
        return self.split.lists(answer["user_id"], answer["rank"], answer["item_id"])


class CrispEase(Ease):
    form = "crisp"


class TunedEase(Ease):
    """Fitted at each penalty, as a user would to tune it. Choosing among the fits is not on the clock."""

    def fit(self, penalties):
        for regularization in penalties:
            super().fit(regularization)
