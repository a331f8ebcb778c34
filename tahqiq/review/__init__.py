"""`tahqiq review` serves the report's page over the whole dataset, and saves each decision."""
