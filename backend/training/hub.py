"""Keeps a run's latest checkpoint in a Hugging Face dataset repository."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backend.runtime.errors import JobFailedError
from backend.training.checkpoints import MANIFEST, Manifest, RunFolder
from backend.training.options import AdminOptions
from verification.core.errors import InputError

_PLAIN_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


@dataclass(frozen=True)
class Hub:
    repo: str
    folder: str

    @classmethod
    def configured(cls, options: AdminOptions, run: str) -> "Hub | None":
        if not (repo := options.hub_repo or os.environ.get("ADAPTER_DATASET_REPO")):
            return None
        from huggingface_hub import get_token

        folder = (options.hub_subdir or os.environ.get("ADAPTER_DATASET_SUBDIR") or run).strip("/")
        if repo.count("/") != 1 or not all(map(_PLAIN_PATH.fullmatch, (repo, folder))):
            raise InputError(f"{repo}/{folder} is not OWNER/NAME with a plain folder in it")
        if not get_token():
            raise InputError(f"the repository {repo} needs a token: set HF_TOKEN")
        return cls(repo, folder)

    def __str__(self) -> str:
        return f"{self.repo}/{self.folder}"

    def restore(self, run: RunFolder, check: Callable[[Manifest], None]) -> str:
        """Returns what happened. A failure is an error only if training would begin anew."""
        try:
            remote, revision = self._newest()
        except Exception as error:
            return _unless_empty(run, f"Cannot look at {self}: {_said(error)}")
        if remote is None:
            return f"{self} has no checkpoint yet."
        check(remote)
        local = run.manifest
        if local and not remote.is_of_the_run_of(local):
            return f"{self} holds another run, so it is left alone."
        if local and (remote.step <= local.step or remote.saved_at <= local.saved_at):
            return f"{self} has step {remote.step}, which is no newer than the work here."
        try:
            for name in remote.files:
                self._download(name, revision, run.unfinished)
            run.seal(run.unfinished / self.folder, remote)
        except Exception as error:
            return _unless_empty(
                run, f"Cannot restore step {remote.step} from {self}: {_said(error)}"
            )
        finally:
            shutil.rmtree(run.unfinished, ignore_errors=True)
        return f"Restored step {remote.step} from {self}."

    def upload(self, run: RunFolder) -> str:
        """Upload the latest checkpoint in one commit. Returns what happened."""
        from huggingface_hub import CommitOperationAdd

        local, path = run.manifest, run.latest
        assert local is not None
        assert path is not None
        try:
            remote, revision = self._newest()
            if remote and not remote.is_of_the_run_of(local):
                return f"{self} holds another run, so nothing is uploaded."
            if remote and remote.step >= local.step:
                return f"{self} has step {remote.step} already."
            if revision is None:
                _api().create_repo(self.repo, repo_type="dataset", private=True, exist_ok=True)
            files = [
                CommitOperationAdd(f"{self.folder}/{name}", path / name)
                for name in (*local.files, MANIFEST)
            ]
            _api().create_commit(
                self.repo,
                files,
                parent_commit=revision,
                commit_message=f"Step {local.step}",
                repo_type="dataset",
            )
        except Exception as error:
            return f"Cannot upload to {self}: {_said(error)}. The checkpoint is safe in {path}."
        return f"Uploaded step {local.step} to {self}."

    def _newest(self) -> tuple[Manifest | None, str | None]:
        """The newest manifest and its commit. Files of two commits would not fit together."""
        from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError

        revision = None
        try:
            revision = _api().dataset_info(self.repo).sha
            with tempfile.TemporaryDirectory() as folder:
                return Manifest.read(self._download(MANIFEST, revision, Path(folder))), revision
        except (RepositoryNotFoundError, RemoteEntryNotFoundError):
            return None, revision

    def _download(self, name: str, revision: str | None, folder: Path) -> Path:
        if not _PLAIN_PATH.fullmatch(name):
            raise InputError(f"{name!r} is not a plain file name")
        where = {"repo_type": "dataset", "revision": revision, "local_dir": folder}
        return Path(_api().hf_hub_download(self.repo, f"{self.folder}/{name}", **where))


def _unless_empty(run: RunFolder, failure: str) -> str:
    if run.latest is None:
        raise JobFailedError(failure)
    return failure


def _api() -> Any:
    from huggingface_hub import HfApi
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    return HfApi(endpoint=os.environ.get("HF_ENDPOINT"))


def _said(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or repr(error)
