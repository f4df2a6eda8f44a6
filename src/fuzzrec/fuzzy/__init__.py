"""The mathematics of fuzzy sets. Knows no ids or files."""
