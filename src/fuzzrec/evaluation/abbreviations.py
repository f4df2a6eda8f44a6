"""What the short names in a report stand for."""

import re

ABBREVIATIONS = {
    "nDCG": "normalized discounted cumulative gain",
    "MRR": "mean reciprocal rank",
    "F1": "harmonic mean of precision and recall",
    "RMSE": "root mean squared error",
    "MAE": "mean absolute error",
    "PCP": "percentage of correct predictions",
    "ANOVA": "analysis of variance",
    "df": "degrees of freedom",
    "ftm": "fuzzy set theoretic method",
    "csm": "crisp set method",
    "cbrs": "Pearson correlation, unweighted",
    "fprs": "Pearson, fuzzy weights by deviation",
    "fprs1": "Pearson, fuzzy weights by rating",
    "cvrs": "cosine, unweighted",
    "fcrs": "cosine, fuzzy weights by deviation",
    "fcrs1": "cosine, fuzzy weights by rating",
    "fwrs": "mean fuzzy weight, by deviation",
    "fwrs1": "mean fuzzy weight, by rating",
    "mdw": "mean difference weights",
}


def spelled_out(name: str) -> str:
    """A label with its meaning, if it needs one.

    >>> spelled_out("MAE"), spelled_out("Recall")
    ('MAE: mean absolute error', 'Recall')
    """
    return f"{name}: {ABBREVIATIONS[name]}" if name in ABBREVIATIONS else name


def used_in(text: str) -> list[tuple[str, str]]:
    """The abbreviations that occur in a text, with their meanings."""
    return [(name, meaning) for name, meaning in ABBREVIATIONS.items() if re.search(rf"\b{name}\b", text)]
