"""What would make a job fail, found before it is queued. The catalog names these."""

import importlib.util
from collections.abc import Mapping

from backend.catalog import open_task
from backend.runtime.jobs.options import SearchOptions
from backend.runtime.listening import listen
from backend.service.access import PASSWORD, has_password, is_loopback
from storage.store import Store
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.sandbox import confinement

Settings = Mapping[str, object]


def model_is_configured(store: Store, task: str, settings: Settings, _: Candidate | None) -> None:
    from backend.optimize.llm.endpoint import find_endpoint
    from backend.optimize.llm.options import ModelOptions

    find_endpoint(read_options(ModelOptions, settings))


def can_be_opened(store: Store, task: str, settings: Settings, _: Candidate | None) -> None:
    open_task(task, settings)


def can_be_searched(store: Store, task: str, settings: Settings, given: Candidate | None) -> None:
    if given is None and read_options(SearchOptions, settings).only_given:
        raise InputError("--only-given needs a kernel: give one with --from, or in the editor")
    open_task(task, settings).spaces(given)


def can_be_trained(store: Store, task: str, settings: Settings, _: Candidate | None) -> None:
    from backend.training.preparation import Preparation

    Preparation(store, task, settings).warm_start()


def can_be_tuned(store: Store, task: str, settings: Settings, _: Candidate | None) -> None:
    from backend.training.finetune.plan import Plan

    Plan(store, settings)


def can_be_explored(store: Store, task: str, settings: Settings, given: Candidate | None) -> None:
    if not (settings["onnx"] or (given and given.code.strip())):
        raise InputError(f"{given.entry if given else 'the source'} is empty")


def can_be_served(store: Store, task: str, settings: Settings, _: Candidate | None) -> None:
    if not importlib.util.find_spec("openenv"):
        raise InputError('serve-env needs openenv. In the checkout: pip install ".[openenv]"')
    if not is_loopback(host := str(settings["host"])):
        if not has_password():
            raise InputError(f"whoever reaches {host} could run code here; set {PASSWORD}")
        if not confinement().active:
            raise InputError(f"only loopback can be served: {confinement().detail}")
    listen(host, int(str(settings["port"]))).close()
