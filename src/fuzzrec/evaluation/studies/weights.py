"""Extends the collaborative study: does the fuzzy weight help each measure? Do other weights help more?"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fuzzrec.evaluation.charts import Chart
from fuzzrec.evaluation.metrics import METRICS
from fuzzrec.evaluation.report import Section, figure, with_interval
from fuzzrec.evaluation.statistics import TIE, Estimate
from fuzzrec.evaluation.studies.claims import Study
from fuzzrec.fuzzy.distance import DISTANCES
from fuzzrec.models import presets
from fuzzrec.models.base import Model
from fuzzrec.similarity.measures import MEASURES, WEIGHTS

PLACES = ("numerator", "factor")
FUZZY = ("fprs", "fcrs", "fwrs")
LEARNED = "learned"
_MEASURES = [name for name in MEASURES if name not in WEIGHTS]
_DISTANCES = [name for name in DISTANCES if name != "euclidean"]


@dataclass(frozen=True, eq=False, repr=False)
class WeightsStudy(Study):
    weights: pl.DataFrame
    """For each `system`, `change` to it and `metric`: the `difference` that it makes, and a `verdict`."""


def systems() -> dict[str, Model]:
    """All that are compared, except those that are learned for each fold."""
    found = {name: presets.model("cbrs", similarity=name) for name in _MEASURES}
    for name in _MEASURES:
        found |= {f"{name} {at}": presets.model("fprs", similarity=name, weighting=at) for at in PLACES}
    return found | {
        f"{name} {way}": presets.model(name, distance=way) for name in FUZZY for way in _DISTANCES
    }


def compared(mean: Callable[[str, str], Estimate], metrics: tuple[str, ...]) -> pl.DataFrame:
    """`mean` gives a system's figure on a metric."""
    changes = [(name, place) for place in PLACES for name in _MEASURES]
    changes += [(name, way) for name in FUZZY for way in (*_DISTANCES, LEARNED)]
    rows = []
    for name, change in changes:
        for metric in metrics:
            gap = mean(f"{name} {change}", metric) - (before := mean(name, metric))
            low, high = gap.interval()
            sign = ((low > TIE) - (high < -TIE)) * METRICS[metric].better
            verdict = {1: "better", -1: "worse", 0: "unclear"}[sign]
            rows.append((name, change, metric, before.value, gap.value, low, high, verdict))
    names = ["system", "change", "metric", "before", "difference", "low", "high", "verdict"]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def sections(table: pl.DataFrame) -> list[Section]:
    rule = "Each cell is the change, averaged over k, with its 95% interval, paired over samples."
    inside, outside = (table.filter(change=place) for place in PLACES)
    ways = table.filter(pl.col("system").is_in(FUZZY))
    ways = ways.with_columns(system=pl.format("{} {}", "system", "change"))
    others = (
        "Each system changes only the distance between membership vectors, or the breakpoints. Those are "
        "learned among each fold's training users in the first sample, to minimize MAE at k = 50."
    )
    return [
        _section("numerator", "The fuzzy weight inside each measure's sum, as in the paper", rule, inside),
        _section("factor", "The fuzzy weight as a factor of each measure", rule, outside),
        _section("ways", "Other ways to make the weight", f"{others} {rule}", ways),
    ]


def _section(name: str, heading: str, text: str, table: pl.DataFrame) -> Section:
    labels = {metric: f"Change in {METRICS[metric].label}" for metric in table["metric"]}
    cells, printed = [["System", "MAE before", *labels.values()]], []
    for (system,), rows in table.group_by("system", maintain_order=True):
        gaps = rows.select("difference", "low", "high", "verdict").rows()
        shown = [f"{with_interval(*gap)}, {verdict}" for *gap, verdict in gaps]
        cells.append([str(system), figure(rows.filter(metric="mae")["before"].item()), *shown])
        for label, each in zip(labels, shown, strict=True):
            printed.append(f"  {str(system) * (each is shown[0]):20} {METRICS[label].label:9} {each}")
    points = table.select(
        "low", "high", panel=pl.col("metric").replace(labels), series="system", y="difference"
    )
    return Section(
        heading, text, cells, Chart(f"weights-{name}", points, mark=0), brief=True, printed=printed
    )
