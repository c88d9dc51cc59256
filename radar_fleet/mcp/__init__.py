"""The manager's tools, served over the Model Context Protocol."""
