"""The run directory: immutable files, listed by a manifest that changes one commit at a time."""
