"""Components that end or extend a rollout."""
