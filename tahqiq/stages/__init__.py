"""A stage turns one table of a partition into the next, and this package says how."""
