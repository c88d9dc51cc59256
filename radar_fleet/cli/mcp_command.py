"""`radar mcp`: the manager's tools, for an agent."""


def mcp() -> None:
    """Serve the manager's tools over MCP on stdin and stdout. `radar setup` registers it.

    Example:
      claude mcp add radar -- radar mcp
    """
    from radar_fleet.mcp.server import build_server

    build_server().run("stdio")
