"""Starting, resuming, reading, exporting and replaying runs."""
