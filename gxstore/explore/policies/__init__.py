"""Components that choose the actions of a rollout."""
