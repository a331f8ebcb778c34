"""Whisper, run straight from its weights, to weigh known texts and to transcribe."""
