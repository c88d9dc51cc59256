"""Opening tasks from a feature list."""
