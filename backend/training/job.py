"""The job that trains a model for one chunk, or for several."""

from concurrent.futures import wait
from contextlib import closing

from backend.runtime.context import JobContext, JobHaltedError
from backend.runtime.errors import JobFailedError
from backend.runtime.executor import LocalExecutor
from backend.training import process
from backend.training.preparation import Preparation
from backend.training.protocol import TrainerConfig
from backend.training.recorder import Recorder
from backend.training.summary import describe_gain, of_stage
from backend.training.supervisor import JobSupervisor
from storage.records import JobState, Stage

_POLL_SECONDS = 0.1
_LAST_STEP = "last_step"


def run(context: JobContext) -> None:
    prepared = Preparation(context.store, context.job.task, context.job.settings)
    options, recipe, folder, hub = prepared.options, prepared.recipe, prepared.folder, prepared.hub
    with folder.alone():
        if hub:
            context.log(hub.restore(folder, prepared.check_remote))
        saved, manifest = folder.manifest, prepared.manifest
        recorder = Recorder(context, recipe.name, saved.step if saved else None)
        config = TrainerConfig(
            recipe,
            folder,
            manifest,
            prepared.action.prompts,
            prepared.warm_start(),
            options.chunk_steps,
            _last_step(context, prepared, manifest.step),
            assesses_first=not manifest.step and not of_stage(recorder.steps, Stage.ASSESSMENT),
        )
        context.message = f"loading {recipe.model}"
        context.log(
            f"The run {recipe.name}: {recipe.model}, {recipe.action}, from step {manifest.step}."
        )
        if hub and saved:  # The last upload may have failed.
            context.log(hub.upload(folder))
        supervisor = JobSupervisor(context, options, config, recorder, hub)
        _train(context, config, supervisor)
    if supervisor.failure:
        raise JobFailedError(supervisor.failure)

    step = (folder.manifest or manifest).step
    ending = "the step total is reached" if step >= options.max_steps else "the chunk is done"
    context.message = f"{recipe.name} is at step {step}: {supervisor.ending or ending}"
    if gain := describe_gain(recorder.steps):
        context.log(gain)


def _last_step(context: JobContext, prepared: Preparation, first: int) -> int:
    """It is noted, so that a job resumed after its chunk was saved does not begin another."""
    options, journal = prepared.options, context.store.journal
    chunk_end = (first // options.chunk_steps + 1) * options.chunk_steps
    last = options.max_steps if options.auto_continue else min(chunk_end, options.max_steps)
    last = int(journal.latest_metrics(context.job.id).get(_LAST_STEP, last))
    journal.measure(context.job.id, first, {_LAST_STEP: last})
    return last


def _train(context: JobContext, config: TrainerConfig, supervisor: JobSupervisor) -> None:
    with closing(LocalExecutor(quick=True)) as trainer:
        future = trainer.submit_watched(
            lambda method, *arguments: getattr(supervisor, method)(*arguments),
            process.train,
            config,
        )
        while not wait([future], _POLL_SECONDS).done:
            if context.halted_as is JobState.STOPPED and supervisor.stage is Stage.GRPO:
                context.message = "stopping after this step"
            elif context.halted_as:
                context.executor.cancel()
                raise JobHaltedError
    if context.halted_as:
        saved = config.folder.manifest
        context.message = f"{config.recipe.name} is saved at step {saved.step if saved else 0}"
        raise JobHaltedError
    try:
        future.result()
    except ChildProcessError as error:
        raise JobFailedError(f"the trainer's process failed, perhaps for memory: {error}") from None


def resume_script(context: JobContext) -> None:
    """A training script of one's own is a job too, but the script runs it, and no worker can."""
    raise JobFailedError("only the script that began this job can go on with it")
