"""The recommenders, their explanations and their file."""
