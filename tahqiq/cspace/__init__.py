"""C-Space: a fixed bank of complex resonators, and the windows of it that a run stores."""

from tahqiq.cspace.transform import CSpace

__all__ = ["CSpace"]
