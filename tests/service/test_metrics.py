"""What `/metrics` counts."""

import os
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.harness import ids, serving
from tests.service.test_events import send, shop
from tests.service.test_routes import LIST


def counted(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        " ".join([sample.name.removeprefix("fuzzrec_"), *sample.labels.values()]): sample.value
        for sample in samples
        if not sample.name.startswith("fuzzrec_request") and not sample.name.endswith("_created")
    }


def test_metrics_follow_lists_and_the_events_that_another_worker_takes(store, tmp_path):
    shop().save(saved := tmp_path / "shop.fuzzrec")
    os.utime(saved, (time.time() - 86_400,) * 2)
    with serving(saved, store) as one, serving(saved, store) as other:
        first, second, third = ids(one.get(LIST.format(3), params={"n": 3}))
        one.get(LIST.format(3), params={"n": 3})
        popular = ids(one.get(LIST.format("ann"), params={"n": 2}))[0]
        one.post("/recommendations", json={"cart": [31]})
        events = [(3, first, "view"), (3, first, "purchase"), (3, second, "dislike"), (4, third, None)]
        for _ in range(2):
            send(other, *({"id": f"{k}", "user": u, "item": i, "event": k} for u, i, k in events))
        send(other, {"user": "ann", "item": popular})
        age = {"model_age_seconds": pytest.approx(86_400, abs=600)}
        assert counted(other) == age | {
            "events_total view": 1,
            "events_total buy": 3,
            "events_total dislike": 1,
        }
        assert counted(one) == age | {
            "lists_total model": 3,
            "lists_total fallback": 1,
            "listed_items_total model": 3,
            "listed_items_total fallback": 2,
            "chosen_items_total model": 1,
            "chosen_items_total fallback": 1,
        }
