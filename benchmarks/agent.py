"""The MCP server, through the official client."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.types import Implementation

from benchmarks.commands import REPEATS, run_command
from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for
from verification.tasks.vliw.task import starters


@asynccontextmanager
async def connected(home: Path, name: str, *flags: str) -> AsyncIterator[ClientSession]:
    server = StdioServerParameters(
        command=KERNELFORGE, args=["mcp", *flags], env=environment_for(home)
    )
    client = Implementation(name=name, version="1")
    async with (
        stdio_client(server) as (answers, calls),
        ClientSession(answers, calls, client_info=client) as session,
    ):
        await session.initialize()
        yield session


def measure_agent(folder: Path) -> Iterator[Figure]:
    best = folder / "perf_takehome.py"
    run_command(folder, "optimize", "vliw", "--seconds", "20", "--out", str(best))
    sources = {"a searched program": best.read_text()} | {x: y.text for x, y in starters().items()}
    for name, seconds in asyncio.run(_warm_seconds(folder, sources)).items():
        yield Figure(f"A warm evaluate: {name}", seconds, 0.5)


async def _warm_seconds(home: Path, sources: dict[str, str]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in sources}
    async with connected(home, "benchmark") as session:
        for name in [*sources] * (1 + REPEATS):
            began = time.perf_counter()
            answer = await session.call_tool("evaluate", {"task": "vliw", "code": sources[name]})
            times[name].append(time.perf_counter() - began)
            assert "text='correct" in repr(answer), answer
    return {name: statistics.median(each[1:]) for name, each in times.items()}
