"""Makes the models that ship with Tahqiq, from public recordings. docs/aligner.md has the steps."""
