"""What a `tune` job's settings come to. Whatever can be refused without a model is refused here."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backend.catalog import open_task, task_settings
from backend.training.actions import action_for
from backend.training.chat_data import Chat, chats_in, first_row
from backend.training.checkpoints import MANIFEST, Manifest, RunFolder
from backend.training.recipe import CPU_PRESET, Recipe
from backend.tuning.folder import ModelFolder, key_of, sha256_of
from backend.tuning.options import DEFAULT_BASE, Q4NX, ToolOptions, TuneOptions
from backend.tuning.tools import CONVERTER, Converter, LlamaCpp, require_libraries
from storage.store import Store
from verification.candidate import read_text
from verification.errors import InputError
from verification.options import read_options

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")

_MOST_PROBES = 2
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
                f"{self.name} was tuned with other data or settings; give another --name"
            )

        require_libraries()
        tools = read_options(ToolOptions, settings)
        self.llama_cpp = LlamaCpp.find(tools.llama_cpp)
        is_named = bool(tools.converter or os.environ.get(CONVERTER))
        wants_q4nx = Q4NX in options.formats if options.formats else is_named
        self.converter = Converter.find(tools.converter) if wants_q4nx else None

    @property
    def training_key(self) -> str:
        if self.adapter:
            return key_of(self.base, [sha256_of(self.adapter / name) for name in ADAPTER_FILES])
        names = "epochs", "lora_rank", "lora_alpha", "learning_rate", "accumulation", "max_length"
        return key_of(self.base, self.chats, [getattr(self.options, name) for name in names])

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
        return list({json.dumps(each): each for each in self._questions}.values())[:_MOST_PROBES]

    def gguf(self, kind: str) -> str:
        return f"{self.name}-{kind}.gguf"

    def _take_data(self, path: Path) -> None:
        text = read_text(path)
        self.chats, row = chats_in(text, path.name), first_row(text)
        # A task's data may mix code and plans, which are judged differently.
        alike = chats_in(text, path.name, row["action"]) if "action" in row else self.chats
        self._questions = [chat[:-1] for chat in alike]
        match row:
            case {"task": str(task), "action": str(action), "settings": dict(settings)}:
                self.origin = Origin(task, action, settings)
            case {
                "task": "vliw" | "wcc" as task,
                "action": str(action),
                "verdict": {"variant": str(shape)},
            }:
                self.origin = Origin(task, action, {"shape": shape} if task == "vliw" else {})

    def _take_adapter(self, store: Store, named: str) -> None:
        given = Path(named) if os.path.isdir(named) else store.home / "runs" / Path(named).name  # noqa: PTH112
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
        if self.options.base not in (None, base) and not os.path.isdir(self.base):  # noqa: PTH112
            raise InputError(f"the adapter is for {base}, not {self.options.base}")
        self.base = self.options.base or base
        if (folder / MANIFEST).exists():
            manifest, runs = (
                Manifest.read(folder / MANIFEST),
                store.runs.newest(1, name=folder.parent.name),
            )
            job = store.jobs.get(runs[0].job_id) if runs and runs[0].task == manifest.task else None
            if job or manifest.settings or manifest.task == "vliw":
                settings = (
                    task_settings(job.task, job.settings)
                    if job
                    else manifest.settings or {"shape": manifest.workload}
                )
                self.origin = Origin(manifest.task, manifest.action, settings)
                kit = open_task(manifest.task, settings)
                action = action_for(kit, manifest.action, knows_the_format=manifest.was_warmed)
                self._questions = [[{"role": "user", "content": action.prompts[0]}]]
