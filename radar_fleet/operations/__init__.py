"""Everything that a user can do, written once for the command line, both dashboards and MCP."""
