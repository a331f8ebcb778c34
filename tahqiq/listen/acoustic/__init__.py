"""The frame-level model that ships with Tahqiq, and the models that can stand in for it."""
