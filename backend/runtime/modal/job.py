"""Runs a job on Modal, and keeps what it records in the local store as it comes."""

import importlib.util
import os
import pkgutil
import queue
import sys
import threading
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any

from backend.catalog import JOB_KINDS, input_files, task_named
from backend.runtime.context import JobContext
from backend.runtime.dask.connection import OFF
from backend.runtime.errors import JobFailedError
from backend.runtime.modal.container import RemoteJob, Report, run_remote_job
from backend.runtime.modal.options import OUTPUTS, SUFFIX, VOLUME, Container
from backend.runtime.records import as_candidate, as_record
from backend.tasks.hardware import label_in
from storage.records import Job, JobState
from storage.transfer.importing import Unpacker
from verification.core.errors import InputError

_CORES, _MEGABYTES = 4, 16_384
_LONGEST_SECONDS = 24 * 3600  # The most that Modal allows.
_POLL_SECONDS, _GOODBYE_SECONDS = 0.1, 10
_PREEMPTED = "Modal ended or replaced the container; resume the job to go on from what is saved"
_SECRETS = ("HF_TOKEN", "ADAPTER_DATASET_REPO", "ADAPTER_DATASET_SUBDIR")
_PROJECT = "kernelforge-workbench"
_PACKAGES = ("backend", "storage", "verification")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}


def container_for(kind: str, settings: Mapping[str, object]) -> Container:
    """Raises `InputError` for a job that cannot run on Modal."""
    if not importlib.util.find_spec("modal"):
        raise InputError('--on modal needs modal. In the checkout: pip install ".[modal]"')

    from modal.config import config

    if settings.get("cluster") not in (None, OFF):
        raise InputError("give --on modal or --cluster, and not both")
    describe = JOB_KINDS[kind].container
    container: Container = pkgutil.resolve_name(describe)(settings) if describe else Container()
    for name in container.folder_options:
        if os.path.isdir(path := str(settings.get(name) or "")):  # noqa: PTH112
            raise InputError(
                f"the container cannot see {path}; name a model on the Hub, or a run made on Modal"
            )
    if not (config["token_id"] and config["token_secret"]):
        raise InputError("Modal has no token here; run `modal setup`")
    return container


def run(context: JobContext) -> None:
    job = context.job
    needs = container_for(job.kind, job.settings)
    given = context.store.results.unjudged(job.id)
    remote = RemoteJob(
        job.kind,
        job.task,
        {**job.settings, "on": None, "gpu": None, "cluster": OFF, **needs.settings},
        as_record(as_candidate(given[0]), given[0].proposer, None) if given else None,
        input_files(job.settings),
        OUTPUTS,
    )
    # The container's store is new, so the candidate that it is given is its first.
    unpacker = Unpacker(context.store, job, SUFFIX, {1: given[0].id} if given else {})
    context.message = "starting a container; the first time, its image is built"
    ended, container = None, ""
    for number, report in enumerate(_while_watching(context, _reports(job, remote, needs))):
        # After a preemption Modal runs the call anew, and drops as many reports as it had sent.
        if (report.container, report.number) != (
            container := container or report.container,
            number,
        ):
            raise JobFailedError(_PREEMPTED)
        for batch in report.batches:
            unpacker.unpack(batch)
        ended = report.job
        context.note_gpu(label_in(ended.settings))
        context.progress, context.message = ended.progress, unpacker.renumbered(ended.message)
    if not ended or ended.state is not JobState.FINISHED:
        raise JobFailedError(
            context.message if ended and ended.state is JobState.FAILED else _PREEMPTED
        )
    if needs.outputs:
        command = f"modal volume get {VOLUME} {needs.outputs}"
        context.log(f"Its files are on Modal. To fetch them: {command}")


def _reports(job: Job, remote: RemoteJob, needs: Container) -> Generator[Report, None, None]:
    import modal

    # Under gVisor the sandbox may not hold, and a candidate then sees all that its container has.
    is_trusted = bool(needs.outputs)
    secrets = {name: os.environ[name] for name in _SECRETS if is_trusted and name in os.environ}
    volume = modal.Volume.from_name(VOLUME, create_if_missing=True)
    app = modal.App("kernelforge", include_source=False)
    function = app.function(
        image=image_for(JOB_KINDS[job.kind].extras + task_named(job.task).extras, needs),
        gpu=job.settings["gpu"],
        cpu=_CORES,
        memory=_MEGABYTES,
        timeout=_LONGEST_SECONDS,
        volumes={OUTPUTS: volume} if is_trusted else {},
        secrets=[modal.Secret.from_dict(dict(secrets))] if secrets else [],
    )(run_remote_job)
    with app.run():
        yield from function.remote_gen(remote)


def _while_watching(
    context: JobContext, reports: Generator[Report, None, None]
) -> Iterator[Report]:
    """Modal's calls block, for minutes while it builds, and a Stop must not wait for that."""
    arrived, leaving = queue.SimpleQueue[Report | Exception | None](), threading.Event()

    def fetch() -> None:
        try:
            for report in reports:
                arrived.put(report)
                if leaving.is_set():
                    reports.close()
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    fetching = threading.Thread(target=fetch, daemon=True)
    fetching.start()
    try:
        while True:
            context.check_halt()
            with suppress(queue.Empty):
                match arrived.get(timeout=_POLL_SECONDS):
                    case None:
                        return
                    case Exception() as error:
                        raise JobFailedError(f"Modal: {error or repr(error)}") from error
                    case report:
                        yield report
    finally:
        leaving.set()
        fetching.join(_GOODBYE_SECONDS)


def image_for(extras: Collection[str], container: Container) -> Any:
    import modal

    image = modal.Image.micromamba("{}.{}".format(*sys.version_info))
    image = image.apt_install("g++", "libseccomp2").pip_install(requirements_of(extras))
    environment = {"HF_HOME": f"{OUTPUTS}/huggingface"}
    if container.outputs:  # A later export needs the problem that an adapter was trained on.
        environment["KERNELFORGE_ARTIFACTS"] = OUTPUTS
    extended = container.extend_image(image.env(environment))
    # Files come last: Modal adds them when a container starts, and builds nothing after them.
    return extended.add_local_python_source(*_PACKAGES, ignore=["**/__pycache__"])


def requirements_of(extras: Collection[str]) -> list[str]:
    """An extra that names another is opened here, as the project is on no index."""
    from packaging.requirements import Requirement

    found = set()
    for each in map(Requirement, metadata.requires(_PROJECT) or ()):
        if each.marker and not any(
            each.marker.evaluate(_LINUX | {"extra": x}) for x in ("", *extras)
        ):
            continue
        if each.name == _PROJECT:
            found.update(requirements_of(each.extras))
        else:
            each.marker = None
            found.add(str(each))
    return sorted(found)
