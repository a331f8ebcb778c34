"""Training the aligner on published manifests."""
