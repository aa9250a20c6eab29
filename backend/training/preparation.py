"""What a training job's settings come to. Whatever would make it fail is refused here."""

import random
from collections.abc import Mapping

from backend.catalog import open_task
from backend.records import DATASET_ARTIFACT
from backend.training.actions import PlanAction, action_for
from backend.training.chat_data import Chat, chats_in
from backend.training.checkpoints import Manifest, RunFolder
from backend.training.hub import Hub
from backend.training.options import OperatorOptions, TrainOptions
from backend.training.recipe import INSTALL_HINT, missing_libraries, recipe_for
from storage.records import JobState
from storage.store import Store
from verification.candidate import read_text
from verification.cuda.gpu import find_gpu
from verification.errors import InputError
from verification.options import read_options

_RANDOM_PLANS, _SEARCHED_JOBS = 512, 50


class Preparation:
    def __init__(self, store: Store, task: str, settings: Mapping[str, object]) -> None:
        self._store, self._task = store, task
        self.options, operator = (
            read_options(TrainOptions, settings),
            read_options(OperatorOptions, settings),
        )
        kit = open_task(task, settings)
        self.recipe = recipe = recipe_for(
            task, self.options, operator, has_plans=bool(kit.plans), has_gpu=bool(find_gpu())
        )
        if missing := missing_libraries(recipe.quantization):
            raise InputError(f"training needs {', '.join(missing)}. {INSTALL_HINT}")
        self.action = action_for(kit, recipe.action, knows_the_format=bool(recipe.warm_steps))
        self.folder = RunFolder(store.home / "runs" / recipe.name)
        self.hub = Hub.configured(operator, recipe.name)
        if manifest := self.folder.manifest:
            where = f"the checkpoint of the run {recipe.name}"
            manifest.check(where, recipe.model, task, recipe.action, "give another --name")
        elif any(run.card.get("is_external") for run in store.runs.newest(1, name=recipe.name)):
            raise InputError(f"the run {recipe.name} is a script's; give another --name")

    def check_remote(self, manifest: Manifest) -> None:
        recipe = self.recipe
        manifest.check(
            f"the checkpoint in {self.hub}",
            recipe.model,
            self._task,
            recipe.action,
            "give another --hub-subdir",
        )

    def warm_start(self, seed: int) -> list[Chat]:
        """Nothing for a run that has begun."""
        if self.folder.latest or not self.recipe.warm_steps:
            return []
        if data := self.options.data:
            return chats_in(read_text(data), data.name, self.recipe.action)
        if isinstance(self.action, PlanAction):
            chance, question = (
                random.Random(seed),
                {"role": "user", "content": self.action.prompts[0]},
            )
            answers = (self.action.random_answer(chance) for _ in range(_RANDOM_PLANS))
            return [[question, {"role": "assistant", "content": each}] for each in answers]
        for job in self._store.jobs.newest(_SEARCHED_JOBS, kind="dataset", task=self._task):
            if job.state is JobState.FINISHED:
                text = self._store.artifacts.read_of_job(job.id, DATASET_ARTIFACT).decode()
                return chats_in(text, f"the data set of job {job.id}", self.recipe.action)
        raise InputError(
            f"a warm start needs a data set: name one, or run `kernelforge dataset {self._task}`"
        )
