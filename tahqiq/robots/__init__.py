"""Reads and checks robot episodes and multi-view samples, and works out their actions."""
