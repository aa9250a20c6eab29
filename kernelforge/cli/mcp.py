"""`mcp`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer


def mcp(
    problem: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A KernelBench problem, to offer as a task."),
    ] = None,
    author: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="The agent's name. Default: its client's."),
    ] = None,
) -> None:
    """Be the judge for a coding agent, over MCP on standard input and output."""
    from backend.agent.connection import Connection
    from backend.agent.server import server_for
    from backend.runtime.options import plain_name
    from storage.store import Store

    name = plain_name(author or "")
    with closing(Connection(Store.from_environment(), problem or ())) as connection:
        connection.author = name or None
        server_for(connection).run()
