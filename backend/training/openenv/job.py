"""The job that serves a task as an OpenEnv environment, until it is stopped."""

import importlib.util
import os
import threading
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.jobs.baselines import measured
from backend.service.access import PASSWORD, has_password, is_loopback, listen, url_of
from backend.service.request import Request
from backend.training.openenv.episodes import EpisodeJudge
from backend.training.openenv.options import EnvironmentOptions
from storage.store import Store
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.cuda.task import GpuTask
from verification.sandbox import confinement

_GOODBYE_SECONDS = 3
_BYTES_A_CHARACTER = 12  # At worst, in JSON.


def check(store: Store, request: Request) -> None:
    options = read_options(EnvironmentOptions, request.settings)
    if not importlib.util.find_spec("openenv"):
        raise InputError('serve-env needs openenv. In the checkout: pip install ".[openenv]"')
    if not is_loopback(options.host):
        if not has_password():
            raise InputError(f"whoever reaches {options.host} could run code here; set {PASSWORD}")
        if not confinement().active:
            raise InputError(f"only loopback can be served: {confinement().detail}")
    listen(options.host, options.port).close()


def run(context: JobContext) -> None:
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # OpenEnv imports Gradio, which reports home.

    import uvicorn

    from backend.training.openenv.interface import LONGEST_CODE, AccessMiddleware, app_for

    options = read_options(EnvironmentOptions, context.job.settings)
    judge, largest = (
        EpisodeJudge(context, options.turns, _baselines(context)),
        _BYTES_A_CHARACTER * LONGEST_CODE + 1000,
    )
    server = uvicorn.Server(
        uvicorn.Config(
            AccessMiddleware(app_for(judge, options.sessions), largest),
            log_level="critical",
            proxy_headers=False,
            ws_max_size=largest,
            ws_ping_timeout=None,  # A trainer may not listen for as long as it generates.
            timeout_graceful_shutdown=_GOODBYE_SECONDS,
        )
    )
    with listen(options.host, options.port) as listener:
        serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
        serving.start()
        context.message = "waiting for episodes"
        context.log(f"The environment is at {url_of(options.host, options.port)}")
        try:
            while serving.is_alive():
                context.wait_briefly([])
        finally:
            context.executor.cancel()
            server.should_exit = True
            serving.join(2 * _GOODBYE_SECONDS)
    raise JobFailedError("the server has ended")


def _baselines(context: JobContext) -> list[dict[str, Any]]:
    task, objective = context.kit.task, context.kit.task.objective
    if not isinstance(task, GpuTask):
        marks = {"baseline": objective.baseline, "target": objective.target}
        return [
            {"name": name, "device": task.device, "value": value, "unit": objective.unit}
            for name, value in marks.items()
            if value
        ]
    return [
        {"name": row["name"], "device": row["device"], "value": time["median"], "unit": "µs"}
        for row in measured(context)["baselines"]
        if (time := row["microseconds"])
    ]
