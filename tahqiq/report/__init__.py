"""A page on which to look at a dataset and listen to it."""
