"""The two papers' experiments, run on our models."""

from typing import Any

from fuzzrec.errors import FuzzrecError, unknown
from fuzzrec.evaluation.splits import dataset, whole
from fuzzrec.evaluation.studies import collaborative, content
from fuzzrec.evaluation.studies.claims import Study
from fuzzrec.evaluation.systems import Models, labelled

STUDIES = {"content": content, "collaborative": collaborative}


def reproduce(
    study: str,
    data: Any = None,
    models: Models = (),
    *,
    seed: int = 0,
    users: int | None = None,
    measures: bool = False,
) -> Study:
    """Run a paper's experiment, and say which of its claims hold.

    Args:
        study: "content" for Zenebe and Norcio (2009), or "collaborative" for Al-Shamri and
            Al-Ashwal (2014).
        data: A Dataset, or anything that `read` takes. The papers use MovieLens 100K and 1M. By
            default, the bundled sample.
        models: Your own, to run beside the paper's: content models, or user-neighbor models. They
            appear in the tables and plots, and leave the claims alone.
        seed: The same seed draws the same users and hides the same ratings.
        users: How many users to sample, if not the papers' 100 and 500.
        measures: Whether the collaborative study also asks, for every measure, if the fuzzy weight helps,
            and if other distances or learned breakpoints help more. The answers are in `weights`.

    Returns:
        A report to print or `save`. `results` has a row per cell of the experiment, and `claims` a
        row per claim.

    >>> study = reproduce("content", users=20)
    >>> study.claims["claim"][0]
    '1a. Fuzzy is more precise than crisp'
    """
    if (name := str(study).strip().lower()) not in STUDIES:
        raise unknown("study", study, STUDIES)
    size = whole("The number of users", STUDIES[name].USERS if users is None else users, 20, 10_000)
    own = labelled(models)
    if measures and name != "collaborative":
        raise FuzzrecError("Only the collaborative study takes --measures (measures=).")
    if measures:
        return collaborative.study(dataset(data), own, seed, size, measures)
    result: Study = STUDIES[name].study(dataset(data), own, seed, size)
    return result
