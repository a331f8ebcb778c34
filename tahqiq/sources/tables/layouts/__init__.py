"""Reads the layouts in which other tools keep speech, and turns each into rows of labels.

Each layout is a module with a function `find`, which gives an `Index` for each partition.
"""
