import numpy as np
from scipy.linalg import solve

from benchmarks.libraries import Contender


class Ease(Contender):
    """Steck's EASE in closed form, quick enough to tune on every data set.

    With P = inverse(X'X + lambda I) and W = -P / diag(P), the scores are X W. RecTools scores with
    X W', which `transposed` reproduces. Both follow from solve(X X' + lambda I, X), which is the
    smaller system where items outnumber users.
    """

    package = "scipy"

    def fit(self, regularization, transposed):
        x = self.split.matrix("crisp").toarray()
        xp = solve(x @ x.T + regularization * np.eye(len(x), dtype=x.dtype), x, assume_a="pos")
        diagonal = 1 - (x * xp).sum(axis=0)
        self.scores = (x / diagonal) @ x.T @ xp if transposed else -regularization * xp / diagonal
        # Someone who liked nothing gets the most liked items.
        self.scores[~x.any(axis=1)] = x.sum(axis=0)

    def recommend_all(self):
        return self.split.best(self.scores)
