"""Add a similarity and compare it with fprs: python new_similarity.py [RATINGS]"""

import sys

import fuzzrec


def weighted_overlap(common: fuzzrec.CoRatings):
    """The mean fuzzy weight of the common items, times the share of your items that they rated too."""
    return common.mean(common.weight) * common.common / common.rated_x


data = fuzzrec.read(*sys.argv[1:2])
mine = fuzzrec.model("fprs", similarity=weighted_overlap)
print(fuzzrec.evaluate(data, {"weighted overlap": mine, "fprs": "fprs"}))
