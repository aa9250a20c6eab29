import os
import subprocess
import textwrap
import time
from contextlib import contextmanager

import psutil
from sqlalchemy import update

from backend.runtime.records import as_record
from backend.service.request import Request
from backend.service.service import Service
from benchmarks.product import KERNELFORGE
from storage.clock import SILENT_SECONDS
from storage.records import PERSON, JobState
from storage.schema import jobs
from verification.core.candidate import Candidate
from verification.core.pac import PacStatement
from verification.core.verdict import STAGE_NAMES, Stage, Status, Verdict
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.vliw.shape import Shape
from verification.tasks.vliw.task import VliwTask, starters

SMALL = Shape(3, 16, 6)
BASELINE, LOOP = (starter.text for starter in starters().values())
ENDLESS = "while True: pass"


def judge(source, shape=SMALL, seed=None, name="kernel.py", **options):
    candidate = source if isinstance(source, Candidate) else Candidate.of(name, source)
    return VliwTask(VliwOptions(shape=shape, **options)).evaluate(candidate, seed)


def builder(body):
    """A snippet whose `build_kernel` has this body, from line 3 on."""
    head = "class OptimizedKernelBuilder(KernelBuilder):\n    def build_kernel(self, *shape):\n"
    return head + textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8) + "\n"


def eventually(condition, seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def processes_with(marker):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if marker in " ".join(each.info["cmdline"] or ())]


def submit(store, *request, run_here=False):
    service = Service(store)
    return (service.claim if run_here else service.submit)(Request(*request))


@contextmanager
def running_worker(**variables):
    with subprocess.Popen([KERNELFORGE, "worker"], env=os.environ | variables) as worker:
        try:
            yield worker
        finally:
            worker.terminate()


def age_heartbeat(store, job_id, seconds):
    with store.database.write() as connection:
        aged = jobs.c.heartbeat_at - seconds
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(heartbeat_at=aged))


def skip_to_interrupted(store, job_id):
    """Ages a killed job's last heartbeat, instead of waiting for that."""
    age_heartbeat(store, job_id, SILENT_SECONDS)
    return eventually(lambda: (job := store.jobs.get(job_id)).state is JobState.INTERRUPTED and job)


def record(store, cycles=None, *, kind="evaluate", proposer=PERSON, code="", parent=None, **more):
    """A finished job with one made-up verdict on the scored shape. Returns the candidate's number.

    `more` are the verdict's fields and the job's settings.
    """
    fields = {name: more.pop(name) for name in [*more] if name in Verdict.__dataclass_fields__}
    usual = {"status": Status.CORRECT, "message": "", "reward": 1, "device": "simulator"}
    usual |= {"task": "vliw", "variant": "10,256,16", "pac": PacStatement(459, 0.01, 0.01)}
    usual |= {"stages": tuple(Stage(name, "passed") for name in STAGE_NAMES)}
    verdict = Verdict(**usual | {"metrics": {"cycles": cycles}} | fields)
    job = store.jobs.enqueue(kind, verdict.task, more, runner="here:1")
    given = as_record(Candidate.of("kernel.py", code or f"# {job.id}"), proposer, parent)
    facts = {"objective": cycles, "job_seconds": 1, "files": {}}
    overturns = parent if kind == "recheck" and not verdict.correct else None
    number = store.results.record(job, given, verdict.to_dict(), **facts, overturns=overturns)
    store.jobs.end(job, JobState.FINISHED)
    return number
