"""One adapter per coding agent, under one contract."""
