"""The state of the served data and model, in sentences that say what is wrong and what to do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from fuzzrec.data import totals
from fuzzrec.data.dataset import Dataset
from fuzzrec.data.summary import Summary, period
from fuzzrec.data.totals import DAY
from fuzzrec.service.vocabulary import Vocabulary
from fuzzrec.text import counted

STALE = 7 * DAY
"""A weekly refit is the slowest that keeps up with what is selling."""
MANY = 0.2
"""A gap in more than this share of the items, or of the period, is a warning. All data has small ones."""
MOST_BARS = 60


@dataclass(frozen=True)
class Finding:
    level: Literal["warning", "note", "fine"]
    fact: str
    advice: str = ""
    """What follows from the fact, or what to do about it."""


class Activity(BaseModel):
    """Events over time, in which a gap or a cut export shows."""

    first: float = Field(description="The time of the earliest event, in seconds since 1970.")
    last: float = Field(description="The time of the latest, with whose day the last bar ends.")
    days: int = Field(description="How long a bar is.")
    counts: list[int]


def findings(data: Dataset, made: float, refused: bool, now: float) -> list[Finding]:
    """Warnings come first.

    Args:
        data: What the served model knows.
        made: When the model was made, in seconds since 1970.
        refused: Whether the service could not use the model's file as it now is.
        now: The time.
    """
    summary, words = data.summary(), Vocabulary.of(data)
    found = [
        *_model(now - made, refused),
        *_clock(data, summary, words, now),
        *_gap(data, words),
        *_items(data, summary, words),
        *_habits(data, summary, words),
        *(Finding("note", note) for note in data.notes),
    ]
    return sorted(found, key=lambda finding: ("warning", "note", "fine").index(finding.level))


def activity(data: Dataset) -> Activity | None:
    """In bars of a day or of whole weeks, so that no bar has more weekends than another."""
    if not period(ends := data.total(totals.times).ends):
        return None
    tally = data.total(totals.days)
    ages = (tally.values[-1] - tally.values).astype(int)
    days = 1 if ages[0] < MOST_BARS else 7 * math.ceil((ages[0] + 1) / 7 / MOST_BARS)
    counts = np.bincount(ages // days, tally.counts).astype(int)[::-1]
    return Activity(first=ends[0], last=data.now, days=days, counts=counts.tolist())


def ago(seconds: float) -> str:
    """
    >>> ago(-5), ago(7_300), ago(40 * DAY), ago(800 * DAY)
    ('just now', '2 hours ago', '40 days ago', '2 years ago')
    """
    for unit, size in ("year", 365 * DAY), ("day", DAY), ("hour", 3600), ("minute", 60):
        if seconds >= 2 * size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"


def _check(bad: bool, fact: str, advice: str) -> Finding:
    return Finding("warning", fact, advice) if bad else Finding("fine", fact)


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,} of {counted(whole, noun)}" + (f" ({part / whole:.0%})" if 100 * part >= whole else "")


def _model(age: float, refused: bool) -> Iterator[Finding]:
    if refused:
        advice = "The model before it is still being served. The service's log says what is wrong."
        yield Finding("warning", "The model's file has changed, and cannot be used.", advice)
    advice = "It has learned nothing from what happened since. Fit it again, or serve with --refit-every."
    yield _check(age > STALE, f"The model was made {ago(age)}.", advice)


def _clock(data: Dataset, summary: Summary, words: Vocabulary, now: float) -> Iterator[Finding]:
    if not summary.period:
        advice = "With them, the model could tell what is popular lately, and what is due again."
        yield Finding("note", f"The {words.event}s have no dates.", advice)
    elif data.now > now + DAY:
        advice = "What is popular lately is measured back from that day. Check the export's dates."
        yield Finding(
            "warning", f"The latest {words.event} is dated {summary.period[1]}, in the future.", advice
        )
    else:
        fact = f"The model's latest {words.event} is from {summary.period[1]}, {ago(now - data.now)}."
        advice = "Lists reflect what was popular, or due again, on that day. Fit on a newer export."
        yield _check(now - data.now > STALE, fact, advice)


def _gap(data: Dataset, words: Vocabulary) -> Iterator[Finding]:
    """Live events keep the latest date fresh even when the exports have stopped, but leave a gap."""
    if not period(data.total(totals.times).ends):
        return
    days = data.total(totals.days).values * DAY
    longest = days[int(np.diff(days, append=days[-1]).argmax()) :][:2]
    # A holiday is no fault, so a gap must also be long beside the whole period.
    if np.ptp(longest) > max(STALE, MANY * float(np.ptp(days))) and (ends := period(longest)):
        advice = "An export may be missing or out of date, or some dates may be wrong."
        yield Finding("warning", f"There are no {words.event}s between {ends[0]} and {ends[1]}.", advice)


def _items(data: Dataset, summary: Summary, words: Vocabulary) -> Iterator[Finding]:
    gaps = {
        f"Nobody {words.verb} {{}}.": (
            summary.items_without_ratings,
            "Only their attributes can bring them into a list. Unless they are new, check their ids.",
        ),
        "There is no title for {}.": (
            data.catalog.table["title"].null_count(),
            "Reasons name them by their ids. Give their titles in a catalog, with --items.",
        ),
        "There are no attributes for {}.": (
            summary.items_without_attributes if summary.attributes else 0,
            "No filter or search in words finds them. Describe them in the catalog.",
        ),
    }
    for fact, (count, advice) in gaps.items():
        if count:
            told = fact.format(_share(count, summary.items, words.item))
            yield Finding("warning" if count > MANY * summary.items else "note", told, advice)
    if names := [attribute.name for attribute in data.catalog.attributes if attribute.name != "title"]:
        yield Finding("fine", f"The {words.item}s are described by {', '.join(names)}.")
    else:
        advice = f"A catalog with categories (--items) allows filters, and helps to place new {words.item}s."
        yield Finding("warning", f"The {words.item}s have no attributes, apart from any titles.", advice)
    if summary.withdrawn:
        yield Finding("note", f"No list may hold {counted(summary.withdrawn, 'withdrawn ' + words.item)}.")


def _habits(data: Dataset, summary: Summary, words: Vocabulary) -> Iterator[Finding]:
    lengths = data.total(totals.history_lengths)
    if brief := summary.users - int(lengths.counts[lengths.values > 1].sum()):
        fact = f"{_share(brief, summary.users, words.user)} {words.verb} one {words.item} or none."
        advice = "Their lists say little about them. Check that one person keeps one id."
        yield _check(brief > summary.users / 2, fact, advice)
    if not data.implicit:
        return
    if data.repeats:
        again = _share(data.total(totals.repeats), summary.events, words.event)
        fact = f"{again} are repeats, which teach what is due again."
        yield Finding("fine", fact)
    else:
        advice = "The model cannot learn what is due again. If they do, export every event, not totals."
        yield Finding("note", f"The {words.user}s seldom go back to the same {words.item}.", advice)
    if data.has_baskets:
        named = "basket" in data.held.names  # A view then has none.
        baskets = counted(data.total(totals.named_baskets if named else totals.baskets), words.basket)
        yield Finding("fine", f"There are {baskets}, which teach what goes together in a cart.")
    else:
        advice = f"A cart gets similar {words.item}s instead. Name the column with --column basket=NAME."
        yield Finding("note", f"Nothing says which {words.item}s go in one {words.basket}.", advice)
    if summary.unrated:
        fact = f"In {counted(summary.unrated, 'case')}, a {words.user} returned all of one {words.item}."
        yield Finding("note", fact, "Such a return counts as had, and not as liked.")
