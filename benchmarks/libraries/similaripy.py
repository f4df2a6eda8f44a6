import numpy as np
import similaripy
from scipy.sparse import coo_matrix

from benchmarks.harness import threads
from benchmarks.libraries import Contender
from benchmarks.splits import N


class Cosine(Contender):
    package = "similaripy"

    def __init__(self, split):
        super().__init__(split)
        values, train = split.values("graded"), split.train
        # No shape is given, since similaripy fails on a matrix that ends in empty rows.
        self.triples = coo_matrix((values[values > 0], (train.user[values > 0], train.item[values > 0])))
        self.options = {"verbose": False, "num_threads": threads()}

    def nearest(self, of, k):
        rows = self.triples if of == "user" else self.triples.T
        return similaripy.cosine(rows.tocsr(), k=k, **self.options)

    def links(self, answer):
        return answer.row, answer.col, answer.data

    def fit(self, k):
        self.relation = self.nearest("item", k).tocsr()
        self.matrix, self.seen = self.triples.tocsr(), self.split.matrix("seen").tocsr()
        self.seen.resize(self.matrix.shape)

    def recommend_all(self):
        return similaripy.dot_product(self.matrix, self.relation, k=N, filter_cols=self.seen, **self.options)

    def lists(self, answer):
        answer.eliminate_zeros()
        order = np.lexsort((-answer.data, answer.row))
        user = answer.row[order]
        return self.split.lists(
            user, np.arange(len(user)) - np.searchsorted(user, user) + 1, answer.col[order]
        )
