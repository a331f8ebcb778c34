"""A run stores windows of C-Space for as many clips as fit its budget."""
