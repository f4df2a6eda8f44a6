"""The two papers' experiments, run on our models."""

from typing import Any

from fuzzrec.errors import unknown
from fuzzrec.evaluation.entrants import Models, labelled
from fuzzrec.evaluation.splits import dataset, whole
from fuzzrec.evaluation.studies import collaborative, content
from fuzzrec.evaluation.studies.claims import Study

STUDIES = {"content": content, "collaborative": collaborative}


def reproduce(
    study: str, data: Any = None, models: Models = (), *, seed: int = 0, users: int | None = None
) -> Study:
    """Run the "content" study of Zenebe and Norcio (2009), or the "collaborative" one of
    Al-Shamri and Al-Ashwal (2014).

    Args:
        data: A Dataset, or anything that `read` takes. The papers use MovieLens 100K and 1M.
        models: Your own, to run beside the paper's: content models, or user-neighbor models.
        users: How many users to sample, if not the paper's 100 and 500.
    """
    if (name := str(study).strip().lower()) not in STUDIES:
        raise unknown("study", study, STUDIES)
    size = whole("The number of users", STUDIES[name].USERS if users is None else users, 20, 10_000)
    own = labelled(models)
    result: Study = STUDIES[name].study(dataset(data), own, seed, size)
    return result
