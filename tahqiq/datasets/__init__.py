"""Building, publishing and opening split manifests."""
