"""The routes that only the owner's console needs."""

import time
from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from fuzzrec.explain.rules import curves
from fuzzrec.models.base import rule_bases
from fuzzrec.service import data_health, routes, schemas
from fuzzrec.service.routes import Service
from fuzzrec.service.vocabulary import Vocabulary

router = APIRouter(prefix="/console", tags=["console"], responses=routes.router.responses)


class Subject(schemas.About):
    events: int
    words: Vocabulary
    caps: list[str] = Field(description="The columns whose values make sense to cap.")


class Example(BaseModel):
    user: str
    why: str
    items: int = Field(description="How many items they have rated or bought.")


class Examples(BaseModel):
    items: list[Example]


class SignalCurves(BaseModel):
    name: str
    effects: list[list[float]] = Field(description="For each of the histories, what each step adds.")


class RuleCurves(BaseModel):
    learned: bool = Field(description="Whether the steps are fuzzy sets. Fixed rules only multiply.")
    steps: list[str]
    histories: list[str]
    signals: list[SignalCurves]


class DataHealth(BaseModel):
    findings: list[data_health.Finding]
    activity: data_health.Activity | None


@router.get("/about", response_model=Subject)
def describe_subject(live: Service) -> Any:
    """What `/model` gives, and the data's own words."""
    data = live.snapshot.data
    caps = [attribute.name for attribute in data.catalog.attributes if attribute.listed]
    caps += ["title"] if data.catalog.table["title"].count() else []
    return routes.describe_model(live) | {
        "events": len(data.held),
        "words": Vocabulary.of(data),
        "caps": caps,
    }


@router.get("/users", response_model=Examples)
def suggest_users(live: Service) -> Any:
    """A few users who differ in their histories, for an owner who knows no id."""
    snapshot = live.snapshot
    data, sizes = snapshot.data, snapshot.data.event_counts
    known = np.setdiff1d(np.flatnonzero(sizes), data.users.find_all(snapshot.forgotten))
    if not len(known):
        return {"items": []}
    ranked = known[np.argsort(sizes[known], kind="stable")]
    shares = {"typical": 0.5, "most active": 1, "least active": 0}
    chosen = {int(ranked[round(share * (len(ranked) - 1))]): why for why, share in shares.items()}
    users, rated = data.users.texts.gather(list(chosen)), data.of_users(np.array([*chosen])).by_user.sizes
    examples = zip(users, chosen.values(), rated, strict=True)
    return {"items": [{"user": user, "why": why, "items": items} for user, why, items in examples]}


@router.get("/curves", response_model=RuleCurves)
def get_curves(live: Service, goal: schemas.Goal) -> Any:
    """A goal's rules as curves to draw, the largest effect first."""
    drawn = curves(rule_bases(live.snapshot.model, goal)[goal])
    signals = [{"name": name, "effects": effects.tolist()} for name, effects in drawn.effects.items()]
    return drawn._asdict() | {"signals": signals}


@router.get("/health", response_model=DataHealth)
def check_data(live: Service) -> Any:
    """What is stale, missing or odd in the data and the model, in sentences."""
    data = live.snapshot.data
    findings = data_health.findings(data, live.made, live.refused, time.time())
    return {"findings": findings, "activity": data_health.activity(data)}
