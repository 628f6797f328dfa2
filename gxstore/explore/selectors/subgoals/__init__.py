"""The subgoal selector, for games with rooms, and the indexes that it keeps."""
