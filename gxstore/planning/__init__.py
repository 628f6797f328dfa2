"""Planners, which select each action of an episode by a lookahead search from the current state."""
