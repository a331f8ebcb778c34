"""Speech models behind one interface."""
