"""Components that decide which states of a rollout are candidates, and how they rank."""
