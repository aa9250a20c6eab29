"""The one object through which everything else reaches the database."""

import logging
from functools import cache, cached_property
from pathlib import Path

from storage import location
from storage.database import Database
from storage.errors import StoreError
from storage.files.blob_store import FolderBlobStore, UrlBlobStore
from storage.files.inputs import InputFolder
from storage.migrate import migrate
from storage.queries.alerts import Alerts
from storage.queries.artifacts import ArtifactFolder
from storage.queries.deletion import Deletions
from storage.queries.jobs import JobQueue
from storage.queries.journal import Journal
from storage.queries.profiles import Profiles
from storage.queries.rankings import Rankings
from storage.queries.results import Results
from storage.queries.runs import Runs
from storage.queries.samples import Samples
from storage.queries.tallies import Tallies
from storage.queries.telemetry import Telemetry
from storage.queries.workers import Workers
from storage.read_only import is_read_only, snapshot_of

_PATIENCE_SECONDS = 300


class Store:
    def __init__(
        self, home: Path, url: str | None = None, artifacts_url: str | None = None
    ) -> None:
        """Open the store, creating or migrating it as needed."""
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot create {home}: {error.strerror}; set KERNELFORGE_HOME to a folder"
            raise StoreError(message) from None
        self.home = home
        self.database = Database(url) if url else Database.in_file(home / location.SQLITE_FILE)
        self.shared = UrlBlobStore(artifacts_url) if artifacts_url else None
        if (file := self.database.file) and is_read_only(file):
            self.database = snapshot_of(file)
        migrate(self.database)
        self.jobs = JobQueue(self.database)
        self.workers = Workers(self.database)
        self.alerts = Alerts(self.database)
        self.deletions = Deletions(self.database)
        self.journal = Journal(self.database)
        self.artifacts = ArtifactFolder(self.database, FolderBlobStore(home), self.shared)
        self.inputs = InputFolder(home, self.shared)
        self.telemetry = Telemetry(self.database)
        self.profiles = Profiles(self.database)
        self.rankings = Rankings(self.database)
        self.runs = Runs(self.database)
        self.samples = Samples(self.database)
        self.tallies = Tallies(self.database)
        self.results = Results(self.database, self.artifacts)

    @classmethod
    def from_environment(cls) -> "Store":
        """For commands and workers: it says what is amiss, and rides out a server's restart."""
        store = cls(location.home(), location.database_url(), location.artifacts_url())
        store.database.patience_seconds = _PATIENCE_SECONDS
        if store.warning:
            _warn_once(store.warning)
        return store

    @cached_property
    def warning(self) -> str | None:
        file = self.database.file
        if file and (kind := location.network_file_system(file)):
            return (
                f"The store {file} is on a network file system ({kind}), where SQLite can be "
                "corrupted. Move KERNELFORGE_HOME to a local disk, or share a store through "
                "PostgreSQL: see docs/machines.md."
            )
        if not file and not self.shared:
            return (
                "KERNELFORGE_ARTIFACTS is not set, so other hosts cannot read the files that "
                "this one stores: see docs/machines.md."
            )
        return None


@cache
def _warn_once(warning: str) -> None:
    logging.getLogger(__name__).warning("%s", warning)
