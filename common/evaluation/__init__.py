"""Metrics, validation folds, and what is fitted or estimated on them."""
