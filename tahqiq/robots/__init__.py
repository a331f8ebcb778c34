"""Robot episodes and multi-view samples: their contents, checks and actions."""
