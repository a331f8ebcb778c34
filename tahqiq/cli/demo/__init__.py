"""A small made-up corpus with planted faults."""
