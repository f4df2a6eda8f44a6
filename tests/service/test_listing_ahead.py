import asyncio
import json
from contextlib import closing, suppress

import pytest

from fuzzrec.service import shelf
from fuzzrec.service.feedback import Fact
from fuzzrec.service.live import Live
from fuzzrec.service.store import Store


@pytest.fixture
def live(model, file, monkeypatch):
    monkeypatch.setattr(shelf, "LISTS_KEPT", 5)
    with closing(Store(file)) as store:
        yield Live(model, store)


def idle(live):
    """The users who have a list after a quiet spell."""
    live.last_answer -= 1
    with suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(live.list_ahead(), 0.5))
    return [user for user, _, _ in live.shelf._lists]


def test_an_idle_worker_lists_the_most_active_users_and_again_after_a_change(live, model):
    counts = dict(model.data.frame()["user"].cast(str).value_counts().rows())
    users = idle(live)
    assert [counts[user] for user in users] == sorted(counts.values(), reverse=True)[:5]
    best = model.recommend(users[0], 11)["item"].cast(str).to_list()

    live.store.write([Fact("withdrawn", item_id=best[0], number=1)])
    live.catch_up()
    assert idle(live) == users
    assert [row["item"] for row in json.loads(live.top(users[0], 10))["items"]] == best[1:]


def test_nothing_is_listed_ahead_during_a_request_or_past_the_budget(live, monkeypatch):
    live.answering = 1
    assert idle(live) == []
    live.answering = 0
    monkeypatch.setattr(shelf, "SECONDS_AHEAD", 0)
    assert len(idle(live)) == 1
