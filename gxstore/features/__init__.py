"""What a search sees of a state."""
