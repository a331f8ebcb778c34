"""The report is a page on which to look at a dataset and listen to it."""
