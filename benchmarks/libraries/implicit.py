import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from threadpoolctl import threadpool_limits

from benchmarks.harness import threads
from benchmarks.libraries import Contender
from benchmarks.splits import N


class Als(Contender):
    package = "implicit"

    def __init__(self, split):
        super().__init__(split)
        self.seen = split.matrix("seen").tocsr()

    def make(self, **settings):
        return AlternatingLeastSquares(num_threads=threads(), use_gpu=False, random_state=0, **settings)

    def fit(self, form, **settings):
        matrix = self.split.matrix(form).tocsr()
        matrix.eliminate_zeros()
        with threadpool_limits(1, "blas"):  # As implicit asks, since it has threads of its own.
            self.model = self.make(**settings)
            self.model.fit(matrix, show_progress=False)

    def recommend(self, user):
        return self.model.recommend(user, self.seen[user], N)

    def recommend_all(self):
        return self.model.recommend(np.arange(self.split.shape[0]), self.seen, N)[0]


class Cosine(Als):
    def make(self, **settings):
        return CosineRecommender(num_threads=threads(), **settings)
