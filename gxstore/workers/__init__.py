"""Worker pools, which run pure tasks in this process, in subprocesses or on Ray."""
