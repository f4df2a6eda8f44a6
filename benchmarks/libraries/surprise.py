import pandas as pd
import surprise

from benchmarks.libraries import Contender


class Predictor(Contender):
    package = "scikit-surprise"

    def __init__(self, split):
        super().__init__(split)
        frame = pd.DataFrame(vars(split.train))[["user", "item", "rating"]]
        reader = surprise.Reader(rating_scale=(split.low, split.high))
        self.data = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
        self.pairs = list(zip(split.test.user.tolist(), split.test.item.tolist(), strict=True))

    def fit(self, algorithm, **settings):
        self.model = getattr(surprise, algorithm)(**settings).fit(self.data)

    def predict(self):
        return [self.model.predict(user, item).est for user, item in self.pairs]
