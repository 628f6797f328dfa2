"""Deterministic simulators whose state can be saved and restored."""
