"""The C-Space transform and its stored tensors."""
