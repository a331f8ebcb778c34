"""Trains the aligner on published manifests, and scores a model's transcripts."""
