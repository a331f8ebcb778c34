"""The report is the page on which people look at a dataset, listen to it and decide on clips."""
