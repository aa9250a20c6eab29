"""Where the trainer's process begins. It is apart so that the job can name it without torch."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from backend.runtime.errors import JobFailedError
from backend.training.protocol import Supervisor, TrainerConfig
from verification.cuda.gpu import driver_environment, find_gpu

LOG = "trainer.log"


class _Remote:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)


def train(config: TrainerConfig, call_supervisor: Callable[..., Any]) -> None:
    with logged_to(config.folder.path / LOG, "the trainer"):
        from backend.training.trainer import Training

        Training(config, cast(Supervisor, _Remote(call_supervisor))).run()


@contextmanager
def logged_to(log_path: Path, worker: str) -> Iterator[None]:
    """For a process that does nothing but work with a model."""
    with log_path.open("a") as log:  # The libraries print much, and a command's output may be JSON.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if gpu := find_gpu():  # With several, the trainer would use them all.
        os.environ.update(driver_environment(gpu))
    try:
        yield
    except JobFailedError:
        raise
    except Exception as error:  # Not every library's errors can be pickled.
        traceback.print_exc()
        said = " ".join(str(error).split())[:300]
        raise JobFailedError(
            f"{worker} failed with {type(error).__name__}: {said}; see {log_path}"
        ) from None
