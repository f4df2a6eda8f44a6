import csv

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge

from benchmarks.libraries import Contender


class Profile(Contender):
    """Scores an item by its TF-IDF vector times the sum of the user's items' vectors."""

    package = "scikit-learn"

    def __init__(self, split):
        super().__init__(split)
        self.triples = {form: split.matrix(form) for form in ("crisp", "graded")}
        self.words = [[] for _ in range(split.shape[1])]
        with split.catalog.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                row["decade"] = row["year"][:3]
                names = ("genres", "cast", "director", "year", "decade")
                words = [f"{name}={value}" for name in names for value in row[name].split("|") if value]
                self.words[int(row["item"])] = words

    def fit(self, form, without=(), **options):
        def kept(words):
            return [word for word in words if not word.startswith(tuple(without))]

        self.vectors = TfidfVectorizer(analyzer=kept, dtype=np.float32, **options).fit_transform(self.words)
        self.likings = self.triples[form].tocsr()
        self.likings.eliminate_zeros()

    def scores(self):
        # A dense right side makes this several times faster than a product of two sparse matrices.
        return np.ascontiguousarray((self.vectors @ (self.likings @ self.vectors).T.toarray(order="C")).T)

    def recommend_all(self):
        scores = self.scores()
        if self.split.candidates is not None:
            scores[:, np.setdiff1d(np.arange(scores.shape[1]), self.split.candidates)] = -np.inf
        return self.split.best(scores)


class Ridge(Profile):
    """Regresses each user's likings on the items' TF-IDF vectors."""

    def fit(self, alpha, **settings):
        super().fit(**settings)
        old = np.unique(self.split.train.item)
        self.model = KernelRidge(alpha=alpha).fit(self.vectors[old], self.likings.T[old].toarray())

    def scores(self):
        return self.model.predict(self.vectors).T
