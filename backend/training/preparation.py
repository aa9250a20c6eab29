"""What a training job's settings come to. Whatever would make it fail is refused here."""

import random
import re
from collections.abc import Mapping

from backend.catalog import open_task, task_settings
from backend.runtime.modal.options import Container
from backend.runtime.records import DATASET_ARTIFACT
from backend.service.request import Request
from backend.training.actions import Action, PlanAction, action_for
from backend.training.chat_data import Chat, chats_in
from backend.training.checkpoints import Manifest, RunFolder
from backend.training.hub import Hub
from backend.training.options import AdminOptions, TrainOptions
from backend.training.recipe import INSTALL_HINT, missing_libraries, recipe_for
from storage.records import JobState
from storage.store import Store
from verification.core.candidate import read_text
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.core.task import fresh_seed
from verification.cuda.gpu import find_gpu

_RANDOM_PLANS, _SEARCHED_JOBS = 512, 50


class Preparation:
    def __init__(self, store: Store, task: str, settings: Mapping[str, object]) -> None:
        self._store, self._task = store, task
        self.options, operator = (
            read_options(TrainOptions, settings),
            read_options(AdminOptions, settings),
        )
        kit = open_task(task, settings)
        self.recipe = recipe = recipe_for(
            re.sub(r"[^\w.-]", "_", kit.subject),
            self.options,
            operator,
            has_plans=bool(kit.search.plans),
            has_gpu=bool(find_gpu()),
        )
        if missing := missing_libraries(recipe.quantization):
            raise InputError(f"training needs {', '.join(missing)}. {INSTALL_HINT}")
        self.folder = RunFolder(store.home / "runs" / recipe.name)
        self.hub = Hub.configured(operator, recipe.name)
        self._kit = kit
        self.new_manifest = Manifest(
            *(recipe.model, task, recipe.action),
            seed=fresh_seed() if self.options.seed is None else self.options.seed,
            workload=kit.task.variant.partition(" on ")[0],  # A run may move to another device.
            was_warmed=bool(recipe.warm_steps),
            settings=task_settings(task, settings),
        )
        if manifest := self.folder.manifest:
            where = f"the checkpoint of the run {recipe.name}"
            manifest.check(self.new_manifest, where, "give another --name")
        elif any(run.card.get("is_external") for run in store.runs.newest(1, name=recipe.name)):
            raise InputError(f"the run {recipe.name} is a script's; give another --name")

    @property
    def manifest(self) -> Manifest:
        return self.folder.manifest or self.new_manifest

    @property
    def action(self) -> Action:
        return action_for(self._kit, self.recipe.action, knows_the_format=self.manifest.was_warmed)

    def check_remote(self, manifest: Manifest) -> None:
        manifest.check(
            self.new_manifest, f"the checkpoint in {self.hub}", "give another --hub-subdir"
        )

    def warm_start(self) -> list[Chat]:
        """Nothing for a run that has begun."""
        if self.folder.latest or not self.recipe.warm_steps:
            return []
        if data := self.options.data:
            return chats_in(read_text(data), data.name, self.recipe.action)
        if isinstance(action := self.action, PlanAction):
            chance, question = (
                random.Random(self.manifest.seed),
                {"role": "user", "content": action.prompts[0]},
            )
            answers = (action.format_example(chance) for _ in range(_RANDOM_PLANS))
            return [[question, {"role": "assistant", "content": each}] for each in answers]
        for job in self._store.jobs.newest(_SEARCHED_JOBS, kind="dataset", task=self._task):
            is_alike = open_task(job.task, job.settings).subject == self._kit.subject
            if job.state is JobState.FINISHED and is_alike:
                text = self._store.artifacts.read_of_job(job.id, DATASET_ARTIFACT).decode()
                return chats_in(text, f"the data set of job {job.id}", self.recipe.action)
        raise InputError(
            "a warm start needs a data set: name one, or run "
            f"`kernelforge dataset {self._kit.subject}`"
        )


def check(store: Store, request: Request) -> None:
    Preparation(store, request.task, request.settings).warm_start()


def container(settings: Mapping[str, object]) -> Container:
    if settings["warm_start"] == "on" and not settings["data"] and settings["action"] != "plan":
        raise InputError("the container cannot see this store's data sets; give --warm-start FILE")
    return Container("runs", ("model",))
