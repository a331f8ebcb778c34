"""How often labels come out right, on real recordings with planted faults."""
