"""The job that stands for a training script of one's own. The script runs it, not a worker."""

from backend.jobs.context import JobContext
from backend.jobs.errors import JobFailedError


def run(context: JobContext) -> None:
    raise JobFailedError("only the script that began this job can go on with it")
