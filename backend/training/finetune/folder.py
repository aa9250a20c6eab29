"""A tuned model's folder. A stage counts only once its files are whole and it has a record."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from backend.training.checkpoints import locked
from storage.files.blob_store import write_whole

REPORT = "tune-report.json"


@dataclass(frozen=True)
class Finished:
    key: str
    """A hash of all that went into the stage."""
    seconds: float
    facts: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each file's `bytes` and `sha256`, by its path in the folder."""


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def unfinished(self) -> Path:
        """Where a stage writes."""
        return self.path / "unfinished"

    @contextmanager
    def alone(self) -> Iterator[None]:
        with locked(self.path, f"another job is tuning {self.path.name}"):
            try:
                yield
            finally:
                shutil.rmtree(self.unfinished, ignore_errors=True)

    def recorded(self, stage: str) -> Finished | None:
        try:
            return Finished(**json.loads(self._record(stage).read_text("utf-8")))
        except (OSError, ValueError, TypeError):
            return None

    def finished(self, stage: str, key: str) -> Finished | None:
        """None unless it had these inputs, and its files are still as it left them."""
        done = self.recorded(stage)
        return done if done and done.key == key and not self._damaged(done) else None

    def begin(self, stage: str) -> Path:
        earlier = self.recorded(stage)
        for outdated in (*self._damaged(earlier), self._record(stage), self.path / REPORT):
            outdated.unlink(missing_ok=True)
        shutil.rmtree(self.unfinished, ignore_errors=True)
        self.unfinished.mkdir()
        return self.unfinished

    def seal(self, stage: str, key: str, seconds: float, facts: Mapping[str, Any]) -> Finished:
        """Move what it wrote into place."""
        outputs = {}
        for file in sorted(filter(Path.is_file, self.unfinished.rglob("*"))):
            with file.open("rb") as opened:
                os.fsync(opened.fileno())  # Or a power cut could leave the name without the bytes.
            outputs[file.relative_to(self.unfinished).as_posix()] = _describe(file)
        for written in self.unfinished.iterdir():
            shutil.rmtree(self.path / written.name, ignore_errors=True)
            written.replace(self.path / written.name)
        done = Finished(key, round(seconds, 1), facts, outputs)
        write_whole(self._record(stage), json.dumps(asdict(done)).encode(), self.path)
        return done

    def _damaged(self, done: Finished | None) -> list[Path]:
        outputs = {self.path / name: known for name, known in done.outputs.items()} if done else {}
        return [path for path, known in outputs.items() if _describe(path) != known]

    def _record(self, stage: str) -> Path:
        return self.path / "stages" / f"{stage}.json"


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe(path: Path) -> dict[str, Any]:
    return {"bytes": path.stat().st_size, "sha256": sha256_of(path)} if path.is_file() else {}
