"""Decides what to ask the listener, and how to judge its answers."""
