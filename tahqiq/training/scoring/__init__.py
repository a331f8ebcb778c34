"""This package measures a model's hypotheses against the labels of a dataset."""
