"""The MCP server, through which people's own coding agents get their verdicts."""
