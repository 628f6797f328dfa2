"""The stored formats, each defined once: events, the manifest, SQL views and the action file."""
