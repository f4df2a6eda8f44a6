"""Predicted ratings: what is expected before taste comes into it, and the ways to estimate the rest."""
