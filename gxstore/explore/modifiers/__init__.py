"""Components that adjust a rollout request after a selector has made it."""
