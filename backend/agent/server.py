"""The tools, as MCP declares them. Their docstrings are what an agent reads."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations
from pydantic import Field

from backend.agent.connection import Connection
from backend.agent.run import ToolCall
from backend.runtime.options import LONGEST_NAME

_INSTRUCTIONS = """\
KernelForge judges compute kernels, and needs no GPU. Read a task with get_task, send whole files \
to evaluate, and mend what each answer names first. Only `correct` counts. `not_evaluated` is \
never your code's fault. For any other CUDA program, check finds races and memory faults."""
_PROGRESS_SECONDS = 1

Session = Context[Any, Any, Any]
Task = Annotated[str, Field(description="A name from list_tasks.")]
Code = Annotated[str, Field(description="The whole text of the main file, and not its path.")]
Files = Annotated[
    dict[str, str] | None, Field(description="The headers or modules that it needs: text by name.")
]
Options = Annotated[
    dict[str, str | int | float | bool] | None,
    Field(description="Those that get_task lists. Other options make another workload or run."),
]


def server_for(connection: Connection) -> FastMCP:
    server = FastMCP("KernelForge", _INSTRUCTIONS, log_level="WARNING")
    reading, running = (
        server.tool(
            annotations=ToolAnnotations(
                readOnlyHint=reads, destructiveHint=False, openWorldHint=False
            ),
            structured_output=False,
        )
        for reads in (True, False)
    )

    @reading
    async def list_tasks() -> str:
        """List the tasks that evaluate can judge."""
        return await asyncio.to_thread(connection.list_tasks)

    @reading
    async def get_task(
        task: Task,
        options: Options = None,
        problem: Annotated[
            str | None,
            Field(description="A KernelBench problem's source, to add as a task under that name."),
        ] = None,
    ) -> str:
        """Get a task's statement, a starter, its options, and the mistakes that others made."""
        return await asyncio.to_thread(connection.get_task, task, options or {}, problem)

    @running
    async def evaluate(
        session: Session,
        task: Task,
        code: Code,
        files: Files = None,
        options: Options = None,
        parent: Annotated[
            int | None, Field(description="The candidate that it builds on, if not your last.")
        ] = None,
    ) -> str:
        """Build a candidate, verify it on fresh random inputs, and measure it.

        A fault comes with its lines and a counterexample, and a correct result with hints.
        """
        connection.author = connection.author or _name_of_client(session)
        given = task, code, files or {}, options or {}, parent
        return await _watched(session, lambda call: connection.evaluate(call, *given))

    @running
    async def check(
        session: Session,
        code: Code,
        files: Files = None,
        profile: Annotated[bool, Field(description="Also estimate the time, with hints.")] = True,
        arch: str = "sm_90",
        seconds: Annotated[float, Field(description="How long the program may run.")] = 60,
    ) -> str:
        """Run a CUDA program that has a main on the emulator, and find its faults by line.

        It finds races, uninitialized values, bad addresses, deadlocks and misuse of the API.
        """
        options = {"profile": profile, "arch": arch, "seconds": seconds}
        work = partial(connection.check, code=code, files=files or {}, options=options)
        return await _watched(session, work)

    @running
    async def explore(
        session: Session,
        source: Annotated[
            int | str,
            Field(description="A candidate's number, or the text of CUDA or of a PyTorch script."),
        ],
        files: Files = None,
        arch: str = "sm_90",
    ) -> str:
        """Compile for a GPU, and get each kernel's registers, spills, occupancy and instructions.

        `details` then has the PTX and the SASS.
        """
        given = int(source) if str(source).isdecimal() else source
        work = partial(connection.explore, source=given, files=files or {}, options={"arch": arch})
        return await _watched(session, work)

    @reading
    async def best(task: Task, options: Options = None) -> str:
        """Get the leaderboard of a task, and the code of its best entry."""
        return await asyncio.to_thread(connection.best, task, options or {})

    @reading
    async def details(
        candidate: int,
        part: Annotated[str | None, Field(description="With none, the parts are listed.")] = None,
        start: Annotated[int, Field(ge=0, description="The first character to read.")] = 0,
    ) -> str:
        """Read a candidate's whole verdict or findings, its code, or a file that was built."""
        return await asyncio.to_thread(connection.details, candidate, part, start)

    return server


async def _watched(session: Session, work: Callable[[ToolCall], str]) -> str:
    """Tells the client what the work is doing, and stops the work if the client cancels."""
    call, began = ToolCall(), time.monotonic()

    async def report() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await session.report_progress(round(time.monotonic() - began, 1), message=call.doing)

    reporting = asyncio.create_task(report())
    try:
        return await asyncio.to_thread(work, call)
    finally:
        call.cancelled.set()
        reporting.cancel()


def _name_of_client(session: Session) -> str:
    introduced = session.session.client_params
    name = introduced.clientInfo.name if introduced else ""
    return "".join(filter(str.isprintable, name)).strip()[:LONGEST_NAME] or "An agent"
