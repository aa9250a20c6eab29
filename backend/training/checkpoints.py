"""A run's folder. A checkpoint appears there whole or not at all."""

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from verification.core.errors import InputError

MANIFEST = "checkpoint.json"

_KEPT = 2


@dataclass(frozen=True)
class Manifest:
    model: str
    task: str
    action: str
    seed: int
    step: int = 0
    saved_at: float = 0
    files: tuple[str, ...] = ()
    workload: str = ""
    """Rewards on another would not compare."""
    was_warmed: bool = True
    settings: Mapping[str, object] | None = None
    """The task's, for a store that does not know the run."""

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            fields = json.loads(path.read_text("utf-8"))
            known = {
                name: fields[name]
                for name in ("model", "task", "action", "seed", "workload", "was_warmed")
            }
            when = {"step": int(fields["step"]), "saved_at": float(fields["saved_at"])}
            return cls(
                **{**known, **when}, files=tuple(fields["files"]), settings=fields.get("settings")
            )
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"{path} is no checkpoint's manifest: {error!r}") from None

    def check(self, wanted: "Manifest", where: str, fix: str) -> None:
        if self.model != wanted.model:
            raise InputError(
                f"{where} is for the base model {self.model}, not {wanted.model}; {fix}"
            )
        if (self.task, self.action, self.workload) != (wanted.task, wanted.action, wanted.workload):
            raise InputError(
                f"{where} is for {self.task} at {self.workload}, with --action {self.action}; {fix}"
            )

    def is_of_the_run_of(self, other: "Manifest") -> bool:
        return (self.model, self.task, self.seed) == (other.model, other.task, other.seed)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def unfinished(self) -> Path:
        """Where a checkpoint is written before it counts."""
        return self.path / "unfinished"

    @property
    def latest(self) -> Path | None:
        return max(self.path.glob("step-*"), default=None)

    @property
    def manifest(self) -> Manifest | None:
        return Manifest.read(self.latest / MANIFEST) if self.latest else None

    @contextmanager
    def alone(self) -> Iterator[None]:
        with locked(self.path, f"another job is training the run {self.path.name}"):
            shutil.rmtree(self.unfinished, ignore_errors=True)
            yield

    def seal(self, written: Path, manifest: Manifest) -> None:
        """Make a folder that is fully written the latest checkpoint."""
        files = sorted(
            each for each in written.rglob("*") if each.is_file() and each.name != MANIFEST
        )
        names = [each.relative_to(written).as_posix() for each in files]
        facts = asdict(manifest) | {"saved_at": manifest.saved_at or time.time(), "files": names}
        (written / MANIFEST).write_text(json.dumps(facts, indent=2), "utf-8")
        for file in (*files, written / MANIFEST):
            with file.open(
                "rb"
            ) as opened:  # Or a power cut could leave the name without the bytes.
                os.fsync(opened.fileno())
        written.rename(self.path / f"step-{manifest.step:07}")
        for old in sorted(self.path.glob("step-*"))[:-_KEPT]:
            shutil.rmtree(old)


def locked(folder: Path, refusal: str) -> AbstractContextManager[object]:
    """Keeps two jobs out of one folder. The lock goes with its process, however that ends."""
    try:
        return FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None
