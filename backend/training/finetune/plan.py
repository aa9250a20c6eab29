"""What a `tune` job's settings come to. Whatever can be refused without a model is refused here."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from backend.catalog import TASKS, open_task, task_named, task_settings
from backend.service.request import Request
from backend.training.actions import action_for
from backend.training.chat_data import Chat, chats_in, rows_in
from backend.training.checkpoints import MANIFEST, Manifest, RunFolder
from backend.training.finetune.folder import ModelFolder, key_of, sha256_of
from backend.training.finetune.options import DEFAULT_BASE, ToolOptions, TuneOptions
from backend.training.finetune.tools import Converter, LlamaCpp, require_libraries
from backend.training.recipe import CPU_PRESET, Recipe
from storage.store import Store
from verification.core.candidate import read_text
from verification.core.errors import InputError
from verification.core.options import read_options

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")

_MOST_PROBES, _CHARACTERS_A_TOKEN = 2, 3
_ANY_QUESTION = "What can you help me with?"


@dataclass(frozen=True)
class Origin:
    """The task that the data, or the adapter, came from."""

    task: str
    action: str
    settings: Mapping[str, Any]


class Plan:
    def __init__(self, store: Store, settings: Mapping[str, object]) -> None:
        self.options = options = read_options(TuneOptions, settings)
        if not options.name or not (options.data or options.adapter):
            raise InputError(
                "tune needs a --name, and --data to train on or an --adapter to export"
            )
        self.name, self.folder = options.name, ModelFolder(store.home / "models" / options.name)
        self.chats: list[Chat] = []
        self.places: list[str] = []
        self.excluded_rows = 0
        self.origin: Origin | None = None
        self.adapter: Path | None = None
        self.base, self._questions = options.base or DEFAULT_BASE, list[Chat]()
        if options.adapter:
            self._take_adapter(store, options.adapter)
        if options.data:
            self._take_data(options.data)
        earlier = self.folder.recorded("train")
        if earlier and earlier.key != self.training_key:
            raise InputError(
                f"{self.name} was tuned with another base, data or settings; give another --name"
            )

        require_libraries()
        tools = read_options(ToolOptions, settings)
        self.llama_cpp = LlamaCpp.find(tools.llama_cpp)
        self.converter = Converter.if_wanted(options.formats, tools.converter)

    @cached_property
    def training_key(self) -> str:
        weights = sorted(Path(self.base).glob("*.safetensors")) if _is_folder(self.base) else []
        base = self.base, [*map(sha256_of, weights)]
        if self.adapter:
            return key_of(base, [sha256_of(self.adapter / name) for name in ADAPTER_FILES])
        names = "epochs", "lora_rank", "lora_alpha", "learning_rate", "accumulation", "max_length"
        return key_of(base, self.chats, [getattr(self.options, name) for name in names])

    @property
    def recipe(self) -> Recipe:
        lora = {"lora_rank": self.options.lora_rank, "lora_alpha": self.options.lora_alpha}
        return replace(CPU_PRESET, model=self.base, **lora)  # type: ignore[arg-type]

    @property
    def probes(self) -> list[Chat]:
        if self.options.probe or not self._questions:
            # With the data's own system message, without which a tuned model may not answer alike.
            system = [each for chat in self.chats[:1] for each in chat if each["role"] == "system"]
            return [[*system, {"role": "user", "content": self.options.probe or _ANY_QUESTION}]]
        questions = {json.dumps(each): each for each in self._questions}
        # One that may not fit the model is asked only for want of another.
        most = _CHARACTERS_A_TOKEN * self.options.max_length
        return [questions[x] for x in sorted(questions, key=lambda x: len(x) > most)[:_MOST_PROBES]]

    def gguf(self, kind: str) -> str:
        return f"{self.name}-{kind}.gguf"

    def _take_data(self, path: Path) -> None:
        text = read_text(path)
        self.chats, given = chats_in(text, path.name), list(rows_in(text, path.name))
        rows, self.excluded_rows = [x for x in given if x.chat], len(given) - len(self.chats)
        self.places, origins = [x.place for x in rows], [_origin_of(x.fields) for x in rows]
        # Data may mix tasks, or code and plans, which are judged differently.
        pairs = zip(self.chats, origins, strict=True)
        self._questions = [chat[:-1] for chat, origin in pairs if origin == origins[0]]
        self.origin = origins[0] or self.origin

    def _take_adapter(self, store: Store, named: str) -> None:
        is_run = Path(named).name == named and not _is_folder(named)
        given = store.home / "runs" / named if is_run else Path(named)
        self.adapter = folder = RunFolder(given).latest or given
        try:
            base = json.loads((folder / ADAPTER_FILES[0]).read_text("utf-8"))[
                "base_model_name_or_path"
            ]
            (folder / ADAPTER_FILES[1]).stat()
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{named} is neither a run of `train` nor a folder with {ADAPTER_FILES[1]}"
            ) from None
        if not isinstance(base, str) or (base.startswith(("/", ".")) and not _is_folder(base)):
            base = self.options.base  # It was trained elsewhere.
        if not base:
            raise InputError(f"{named} names no base model that is here; give one with --base")
        if self.options.base not in (None, base) and not _is_folder(self.base):
            raise InputError(f"the adapter is for {base}, not {self.options.base}")
        self.base = self.options.base or base
        if (folder / MANIFEST).exists():
            manifest, runs = (
                Manifest.read(folder / MANIFEST),
                store.runs.newest(1, name=folder.parent.name),
            )
            job = store.jobs.get(runs[0].job_id) if runs and runs[0].task == manifest.task else None
            settings = task_settings(job.task, job.settings) if job else manifest.settings
            if settings := settings or _settings_of_variant(manifest.task, manifest.workload):
                self.origin = Origin(manifest.task, manifest.action, settings)
                kit = open_task(manifest.task, settings)
                action = action_for(kit, manifest.action, knows_the_format=manifest.was_warmed)
                self._questions = [[{"role": "user", "content": action.prompts[0]}]]


def check(store: Store, request: Request) -> None:
    Plan(store, request.settings)


def _origin_of(row: Mapping[str, Any]) -> Origin | None:
    match row:
        case {"task": str(task), "action": str(action), "settings": dict(settings)}:
            return Origin(task, action, settings)
        case {"task": str(task), "action": str(action), "verdict": {"variant": str(variant)}}:
            if task in TASKS and not TASKS[task].problems:
                return Origin(task, action, _settings_of_variant(task, variant))
    return None


def _settings_of_variant(task: str, variant: str) -> dict[str, str]:
    option = task_named(task).variant_option
    return {option: variant} if option else {}


def _is_folder(name: str) -> bool:
    return os.path.isdir(name)  # noqa: PTH112  # Unlike `Path`, it takes a name of any length.
