"""Similarity between fuzzy sets, between items by their attributes, and between rows of ratings."""
