import myfm
import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.harness import threads
from benchmarks.libraries import Contender


class Gibbs(Contender):
    """Bayesian factorization of one-hot users and items, as in myFM's MovieLens example."""

    package = "myfm"

    def __init__(self, split):
        super().__init__(split)
        self.train, self.test = self._one_hot(split.train), self._one_hot(split.test)

    def _one_hot(self, ratings):
        columns = np.column_stack([ratings.user, self.split.shape[0] + ratings.item]).ravel()
        parts = np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)
        return csr_matrix(parts, (len(ratings.user), sum(self.split.shape)))

    def fit(self, rank, n_iter):
        self.model = myfm.MyFMRegressor(rank=rank)
        self.model.fit(
            self.train, self.split.train.rating, n_iter=n_iter, group_shapes=list(self.split.shape)
        )

    def predict(self):
        return self.model.predict(self.test, n_workers=threads())
