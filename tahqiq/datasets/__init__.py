"""This package builds, publishes and opens split manifests."""
