"""Components that map states to cells."""
