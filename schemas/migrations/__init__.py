"""Readers of earlier run formats. Each converts to the current format in memory, and never writes."""
