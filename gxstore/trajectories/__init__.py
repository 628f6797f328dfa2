"""Action sequences: reconstructed from a log, replayed, read and written."""
