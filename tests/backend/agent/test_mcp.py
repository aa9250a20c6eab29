"""The MCP server, as the official client sees it."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.types import CancelledNotification, CancelledNotificationParams, ClientNotification

from benchmarks.agent import connected
from storage.records import JobState
from tests.helpers import ENDLESS, LOOP
from tests.pages import charts_of, open_page, text_of
from tests.verification.tasks.wcc.sources import HONEST, LOST_UPDATE

pytestmark = [pytest.mark.slow, pytest.mark.cold_start]

BRIEF = {"epsilon": 0.2, "graph_size": 1000}


async def ask(session, tool, *, on_progress=None, **arguments):
    answer = await session.call_tool(tool, arguments, progress_callback=on_progress)
    return "error: " * answer.isError + answer.content[0].text


def test_an_agent_is_told_a_races_lines_mends_it_and_has_a_run(home, warm_home, store):
    async def work():
        async with connected(home, "<b>robot</b>") as session:
            tools = {each.name for each in (await session.list_tools()).tools}
            assert tools >= {"list_tasks", "get_task", "evaluate", "check", "explore", "best"}
            assert "wcc: CUDA" in await ask(session, "list_tasks")
            task = await ask(session, "get_task", task="wcc")
            assert ("wcc_kernel" in task, "Mistakes" in task) == (True, False)

            told = await ask(session, "evaluate", task="wcc", code=LOST_UPDATE, options=BRIEF)
            assert told.startswith("incorrect: ")
            for line in (10, 20):
                assert f"> {line:4} | {LOST_UPDATE.splitlines()[line - 1]}" in told
            told = await ask(session, "evaluate", task="wcc", code=HONEST, options=BRIEF)
            assert re.match(r"correct: An estimated .*Your best is it", told, re.S), told
            assert "- incorrect: " in await ask(session, "get_task", task="wcc")
            best = await ask(session, "best", task="wcc", options=BRIEF)
            assert best.startswith("1. <b>robot</b> (agent): ")
            assert HONEST.strip() in best
            assert ".entry" in await ask(session, "details", candidate=2, part="kernels.ptx")
            assert store.jobs.get(1).state is JobState.RUNNING
            await cancel_an_endless_builder(session)

    async def cancel_an_endless_builder(session):
        is_working = asyncio.Event()

        async def on_progress(seconds, total, message):
            if store.jobs.find(2):
                is_working.set()

        number, small = session._request_id, {"task": "vliw", "options": {"shape": "3,16,6"}}
        endless = ask(session, "evaluate", code=ENDLESS, on_progress=on_progress, **small)
        waiting = asyncio.create_task(endless)
        await is_working.wait()
        cancel = CancelledNotification(params=CancelledNotificationParams(requestId=number))
        await session.send_notification(ClientNotification(cancel))
        await asyncio.gather(waiting, return_exceptions=True)
        assert (await ask(session, "evaluate", code=LOOP, **small)).startswith("correct: ")

    with ThreadPoolExecutor() as threads:  # Playwright may hold this thread's event loop.
        threads.submit(asyncio.run, work()).result()
    assert [(x.status, x.parent_id) for x in store.results.of_job(1)] == [
        ("incorrect", None),
        ("correct", 1),
    ]
    assert [each.status for each in store.results.of_job(2)] == ["not_evaluated", "correct"]
    assert {each.state for each in store.jobs.newest(9)} == {JobState.FINISHED}
    page = open_page("/live?job=1")
    assert "Job 1 by <b>robot</b>" in text_of(page)
    assert "as <b>robot</b> gave it" in text_of(page)
    assert [each.get("name") for each in charts_of(page)["Lineage"]["data"]][-2:] == [
        "incorrect",
        "correct",
    ]
