"""Takes a recording into a store. Nothing in it is run, and nothing of it can be resumed."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from backend.catalog import JOB_KINDS, TASKS, task_settings
from backend.recordings.checking import check_links, checked_rows
from backend.recordings.origin import OF_AN_IMPORT, ORIGIN_ARTIFACT, Origin
from backend.recordings.writing import FORMAT, MANIFEST
from backend.runtime.runner import this_process
from backend.tasks.hardware import GPU_MODEL
from storage.earlier_settings import as_they_were_meant
from storage.errors import StoreError
from storage.files.inputs import folder_of
from storage.records import DIGEST_ARTIFACT, RECORDING, Job, JobState, recording_suffix
from storage.store import Store
from storage.transfer.exporting import RowBatch
from storage.transfer.importing import Unpacker
from verification.core.errors import InputError
from verification.core.options import Setting, check_settings

SHIPPED = Path(__file__).with_name("shipped")

_MOST_BYTES, _LARGEST_MEMBER = 8 * 2**30, 512 * 2**20
_LATEST_DATE = 1e10


def import_recording(store: Store, file: Path | IO[bytes], name: str) -> Job:
    """All of it is stored, or none. Importing it again adds nothing."""
    if store.database.read_only_file:
        raise StoreError(f"the store at {store.database} is read-only")
    with _opened(file, name) as archive, FileLock(store.home / "import.lock"):
        digest = hashlib.sha256()
        for member in sorted(archive.namelist()):
            digest.update(archive.read(member))
        known = store.artifacts.job_with(DIGEST_ARTIFACT, digest.digest())
        if known:
            _put_files(store, archive)  # Which mends any that are lost.
        return store.jobs.get(known or _unpack(store, archive, name, digest.digest()))


def _unpack(store: Store, archive: zipfile.ZipFile, name: str, digest: bytes) -> int:
    origin = _origin_in(archive, name)
    check_links(_batches_in(archive))
    settings = _settings_for(store, origin, archive)
    _put_files(store, archive)  # This keeps the transaction short, as running jobs wait for it.
    with store.database.atomic():
        job = store.jobs.enqueue(RECORDING, origin.task, settings, runner=this_process())
        suffix = recording_suffix(job.id)
        store.artifacts.attach(job, ORIGIN_ARTIFACT, origin.with_hosts_ending(suffix).to_json())
        unpacker = Unpacker(store, job, suffix)
        for batch in _batches_in(archive):
            unpacker.unpack(batch)
        message = f"imported from {name}: {unpacker.renumbered(origin.message)}"
        store.jobs.heartbeat(job, elapsed_seconds=origin.seconds, progress=1, message=message)
        store.artifacts.attach(job, DIGEST_ARTIFACT, digest)
        store.jobs.end(job, JobState(origin.state))
    return job.id


def _put_files(store: Store, archive: zipfile.ZipFile) -> None:
    for member in (each for each in archive.namelist() if each.startswith("files/")):
        store.artifacts.put(archive.read(member))


@contextmanager
def _opened(file: Path | IO[bytes], name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            sizes = [each.file_size for each in archive.infolist()]
            if sum(sizes) > _MOST_BYTES or max(sizes, default=0) > _LARGEST_MEMBER:
                raise InputError(f"{name} unpacks to more than 8 GB, or 512 MB in one part")
            yield archive
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{name} is a damaged recording: {place}: {first['msg']}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
    ) as error:
        raise InputError(f"{name} is no recording, or a damaged one: {error}") from None


def _origin_in(archive: zipfile.ZipFile, name: str) -> Origin:
    manifest = _json_in(archive, MANIFEST)
    if manifest["format"] > FORMAT:
        raise InputError(f"{name} is from a newer KernelForge; upgrade to import it")
    origin = TypeAdapter(Origin).validate_python(manifest["origin"])
    if origin.kind not in JOB_KINDS or origin.task not in ("", *TASKS):
        raise InputError(f"{name} is of a job that this version does not know: {origin.title}")
    if JobState(origin.state).active:
        raise ValueError("its job has not ended")
    spans = [(origin.created_at,) * 2, *((x.started_at, x.ended_at) for x in origin.stays)]
    if not all(0 < start <= end < _LATEST_DATE for start, end in spans):
        raise ValueError("its times are impossible")
    return origin


def _batches_in(archive: zipfile.ZipFile) -> Iterator[RowBatch]:
    for member in sorted(each for each in archive.namelist() if each.startswith("rows/")):
        data = _json_in(archive, member)
        rows = checked_rows(data["table"], data["rows"])
        if data["table"] == "artifacts" and (ours := OF_AN_IMPORT & {x["name"] for x in rows}):
            raise ValueError(f"an artifact is called {min(ours)}")
        hashes = {each["sha256"] for each in rows if data["table"] == "artifacts"}
        files = {each: archive.read(f"files/{each}") for each in hashes}
        if any(hashlib.sha256(content).hexdigest() != each for each, content in files.items()):
            raise ValueError("an artifact does not match its checksum")
        yield RowBatch(data["table"], rows, files)


def _settings_for(store: Store, origin: Origin, archive: zipfile.ZipFile) -> dict[str, Setting]:
    """Only the task's. A file that they name must be in the recording, and is kept anew."""
    if not origin.task:
        return {}
    entry, settings = (
        TASKS[origin.task],
        task_settings(origin.task, as_they_were_meant(origin.task, origin.settings)),
    )
    for option in (each for each in entry.options if each.is_file):
        if path := str(settings.get(option.name) or ""):
            name = PurePosixPath(path).name
            content = archive.read(f"{folder_of(path)}/{name}")
            settings[option.name] = str(store.inputs.keep({name: content}))
    return check_settings({**settings, GPU_MODEL: origin.settings.get(GPU_MODEL)}, *entry.models)


def _json_in(archive: zipfile.ZipFile, member: str) -> dict[str, Any]:
    def refuse(constant: str) -> None:
        raise ValueError(f"{member} holds {constant}")

    return dict(json.loads(archive.read(member), parse_constant=refuse))
