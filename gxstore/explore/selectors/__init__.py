"""Components that choose where the next rollout starts."""
