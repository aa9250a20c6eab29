"""The real jobs that fill an empty store."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources

from backend.catalog import open_task
from backend.check.sources import CheckSources
from backend.service.request import Request
from backend.service.service import Service
from backend.training.recipe import INSTALL_HINT, missing_libraries
from storage.errors import StoreError
from verification.core.candidate import Candidate
from verification.cuda.toolchain import ToolchainError, find_toolchain
from verification.tasks.wcc.levels import preset

RACY_KERNEL = "racy_labels.cu"

_HEAD_START_SECONDS = 10
_TRAINING = {
    "name": "demo",
    "preset": "cpu",
    "warm_steps": 40,
    "chunk_steps": 6,
    "eval_samples": 0,
    "target_cycles": "off",
}


def start(service: Service) -> None:
    """The other jobs would take most of a small machine, so the search gets a start on them."""
    search, *others = requests()
    job = service.submit(search)
    for each in others:
        service.check(each)

    def submit_others() -> None:
        with suppress(StoreError):
            service.wait(job.id, _HEAD_START_SECONDS)
            for each in others:
                service.submit(each)

    threading.Thread(target=submit_others, daemon=True).start()


def requests() -> Iterator[Request]:
    """A worker evaluates beside the search. Training waits for it."""
    baseline = next(iter(open_task("vliw", {}).starters().values()))
    yield Request("optimize", "vliw", {"seconds": 120}, baseline)
    yield Request("evaluate", "vliw", {}, baseline)
    if not _why_no_race():
        yield Request("evaluate", "wcc", {}, preset("ecl_cc"))
        text = (resources.files(__name__) / RACY_KERNEL).read_text("utf-8")
        yield Request("evaluate", "wcc", {}, Candidate.of(RACY_KERNEL, text))
        program = next(iter(CheckSources().starters().values()))
        yield Request("check", "", {"profile": True}, program)
    if not missing_libraries():
        yield Request("train", "vliw", _TRAINING)


def caveats() -> list[str]:
    no_race = _why_no_race()
    training = (
        f"Training is left out, as it needs its extra. {INSTALL_HINT}"
        if missing_libraries()
        else "It goes on to a short training run, which downloads a 270 MB model once."
    )
    return [
        *[f"The race is left out: {no_race}. Replay has a recording of it."] * bool(no_race),
        training,
    ]


def _why_no_race() -> str:
    try:
        find_toolchain()
    except ToolchainError as error:
        return str(error)
    return ""
