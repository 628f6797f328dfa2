"""The events of a log: their registry, and one module of event types for each algorithm."""
