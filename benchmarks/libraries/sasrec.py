from datetime import timedelta

import pandas as pd
import torch
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import Timer
from rectools.dataset import Dataset
from rectools.models import SASRecModel

from benchmarks.harness import threads
from benchmarks.libraries import Contender
from benchmarks.splits import N


class SasRec(Contender):
    """The size that its authors use on MovieLens 1M, with the softmax loss of SASRec+."""

    package = "rectools"

    def __init__(self, split):
        super().__init__(split)
        self.data = Dataset.construct(_frame(split.train))

    def fit(self, minutes):
        def trainer():
            quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
            return Trainer(accelerator="cpu", max_epochs=-1, max_time=timedelta(minutes=minutes), **quiet)

        seed_everything(0)
        torch.set_num_threads(threads())
        size = {"n_factors": 64, "n_blocks": 2, "n_heads": 1, "session_max_len": 200}
        self.model = SASRecModel(
            **size, loss="softmax", get_trainer_func=trainer, recommend_torch_device="cpu"
        )
        done = self.model.fit(self.data).fit_trainer
        epochs = done.global_step / done.num_training_batches
        timer = next(callback for callback in done.callbacks if isinstance(callback, Timer))
        self.facts = {"epochs": epochs, "epoch": timer.time_elapsed("train") / epochs}

    def update(self, later):
        events = pd.concat([_frame(self.split.train), _frame(later)], ignore_index=True)
        self.data, self.histories = Dataset.construct(events), dict(list(events.groupby("user_id")))

    def recommend(self, user):
        # Given everyone's events, it would search them all for this user's.
        return self.model.recommend([user], Dataset.construct(self.histories[user]), N, filter_viewed=True)

    def recommend_all(self):
        return self.model.recommend(self.data.user_id_map.external_ids, self.data, N, filter_viewed=True)

    def lists(self, answer):
        return self.split.lists(answer["user_id"], answer["rank"], answer["item_id"])


def _frame(events):
    moments = pd.to_datetime(events.time, unit="s")
    return pd.DataFrame({"user_id": events.user, "item_id": events.item, "weight": 1.0, "datetime": moments})
