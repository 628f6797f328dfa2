"""Components that rebuild the archive."""
