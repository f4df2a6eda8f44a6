"""Splits, metrics, comparisons, tuning and the two papers' studies."""
