"""C-Space is a fixed bank of complex resonators."""

from tahqiq.cspace.transform import CSpace

__all__ = ["CSpace"]
