import cornac

from benchmarks.harness import threads
from benchmarks.libraries import Contender


class Neighbors(Contender):
    package = "cornac"

    def __init__(self, split):
        super().__init__(split)
        train, test = split.train, split.test
        triples = zip(train.user.tolist(), train.item.tolist(), train.rating.tolist(), strict=True)
        self.data = cornac.data.Dataset.from_uir(list(triples))
        users, items = self.data.uid_map, self.data.iid_map
        self.pairs = [
            (users.get(user, len(users)), items.get(item, len(items)))
            for user, item in zip(test.user.tolist(), test.item.tolist(), strict=True)
        ]

    def fit(self, algorithm, **settings):
        made = getattr(cornac.models, algorithm)(num_threads=threads(), verbose=False, **settings)
        self.model = made.fit(self.data)

    def predict(self):
        return [self.model.rate(user, item) for user, item in self.pairs]

    def predictions(self, answer):
        return [float(prediction) for prediction in answer]
